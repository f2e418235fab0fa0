"""Flags that would give wrong numbers stop the build."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PARTS = ["-ffinite-math-only", "-funsafe-math-optimizations", "-fassociative-math"]


def run(*command, **variables):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", *PARTS])
def test_cmake_refuses_fast_math(flag, tmp_path):
    result = run("cmake", "-S", ROOT, "-B", tmp_path, CFLAGS=f"-g {flag}")
    assert result.returncode
    assert f"{flag} would give wrong numbers" in result.stderr


def test_the_compiler_refuses_it_too():
    check = "cc", "-fsyntax-only", ROOT / "src" / "platform.h"
    assert run(*check).returncode == 0
    assert "wrong numbers" in run(*check, "-ffast-math").stderr
