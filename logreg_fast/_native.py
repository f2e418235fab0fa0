"""Load the fastest variant of the core that this CPU runs, and tell it of forks and quotas."""

import os
import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from types import ModuleType
from typing import TYPE_CHECKING

from ._quota import cpu_quota

try:
    from ._cpu import supported as _supported
except ModuleNotFoundError as error:
    raise ImportError(
        f"logreg_fast was imported from {os.path.dirname(__file__)}, which has no compiled core. "
        "In a checkout, run `pip install -e .`, or start Python from another directory."
    ) from error

FORKED_WITHOUT_EXEC = 0x40  # among the flags that Linux keeps for a process

supported = _supported()
variant = os.environ.get("LOGREG_FAST_KERNELS") or supported[-1]
if variant not in supported:
    raise ImportError(f"LOGREG_FAST_KERNELS is {variant!r}, but this CPU runs only {supported}")


def _openmp_of_a_fork() -> set[bytes]:
    """The copies of GNU OpenMP that this process has loaded, if it is a fork."""
    if not os.path.exists("/proc/self/stat"):
        return set()
    with open("/proc/self/stat", "rb") as stat, open("/proc/self/maps", "rb") as file:
        flags = int(stat.read().rpartition(b")")[2].split()[6])
        maps = file.read() if flags & FORKED_WITHOUT_EXEC else b""
    return {word for word in maps.split() if b"libgomp" in word}


def _load() -> ModuleType:
    """Every variant is the package `_core`, in a folder named for its instruction set."""
    file = find_spec(f"{__package__}._core_{variant}")
    spec = file and spec_from_file_location(f"{__package__}._core", file.origin)
    if not spec or not spec.loader:
        raise ImportError(f"this build of logreg_fast has no {variant} variant")
    inherited = _openmp_of_a_fork()
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    if inherited and inherited == _openmp_of_a_fork():  # ours too, so the parent may have used it
        module.note_fork()
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=module.note_fork)
    if n_cpus := cpu_quota():
        module.note_cpu_quota(n_cpus)
    return module


if TYPE_CHECKING:
    from . import _core as core
else:
    core = _load()

__all__ = ["core", "supported", "variant"]
