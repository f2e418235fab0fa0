"""The CPU time that Linux's control groups allow this process, as Docker's --cpus sets it.

joblib and loky read this too, but take longer to import than most fits take to run.
"""

from collections.abc import Iterator
from contextlib import suppress
from math import ceil


def cpu_quota(root: str = "") -> int | None:
    """The least quota, in CPUs rounded up, of the process's group and of those that hold it."""
    quotas = []
    for files in _quota_files(root):
        with suppress(ValueError):  # a file is absent, or the quota is "max"
            quota, period = map(int, " ".join(map(_read, files)).split())
            if quota > 0:
                quotas.append(ceil(quota / period))
    return min(quotas, default=None)


def _quota_files(root: str) -> Iterator[list[str]]:
    """For each group, what holds its quota and period: one file in version 2, two in version 1."""
    for line in _read(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        names = path.rstrip("/").split("/")
        for depth in range(len(names)):
            group = "/".join(names[: depth + 1])
            if not controllers:
                yield [f"{root}/sys/fs/cgroup{group}/cpu.max"]
            elif "cpu" in controllers.split(","):
                folder = f"{root}/sys/fs/cgroup/cpu{group}"
                yield [f"{folder}/cpu.cfs_quota_us", f"{folder}/cpu.cfs_period_us"]


def _read(path: str) -> str:
    with suppress(OSError), open(path, errors="surrogateescape") as file:
        return file.read()
    return ""
