"""The default number of threads follows a container's CPU quota."""

import pytest

from logreg_fast._quota import cpu_quota

V1 = "5:cpuset:/\n4:cpu,cpuacct:/docker/a\n0::/docker/a"
CASES = {
    "no control groups": (None, {}, None),
    "no quota": ("0::/", {"cpu.max": "max 100000"}, None),
    "a container": ("0::/", {"cpu.max": "400000 100000"}, 4),
    "a fraction": ("0::/", {"cpu.max": "150000 100000"}, 2),
    "less than one": ("0::/", {"cpu.max": "1000 100000"}, 1),
    "an outer group is tighter": (
        "0::/pod/job/step",
        {"pod/cpu.max": "3000 1000", "pod/job/cpu.max": "8000 1000", "other/cpu.max": "1000 1000"},
        3,
    ),
    "an inner group is tighter": ("0::/job", {"cpu.max": "8000 1000", "job/cpu.max": "2 1"}, 2),
    "version 1": (V1, {"cpu/cpu.cfs_quota_us": "3000", "cpu/cpu.cfs_period_us": "1000"}, 3),
    "version 1, no quota": (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "9"}, None),
}


@pytest.mark.parametrize(("groups", "settings", "expected"), CASES.values(), ids=CASES)
def test_reading_the_quota(groups, settings, expected, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in settings.items()}
    if groups:
        files["proc/self/cgroup"] = groups
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(str(tmp_path)) == expected


def test_the_quota_limits_the_default(python):
    script = """
        import sys, types
        sys.modules["logreg_fast._quota"] = types.SimpleNamespace(cpu_quota=lambda: 1)
        import logreg_fast
        logreg_fast.show_config()
    """
    assert "threads: 1" in python(script, OMP_NUM_THREADS="2").splitlines()
