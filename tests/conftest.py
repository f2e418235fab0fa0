import gc
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

pytest.register_assert_rewrite("checks", "textbook", "estimators.comparison")


def pytest_collection_finish():
    """Spare each later `gc.collect` a search of all the modules that the tests import."""
    gc.freeze()


@pytest.fixture
def python(tmp_path):
    """Run a script in a new interpreter with extra environment variables; return its output."""

    def run(script, *arguments, **variables):
        path = filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
        result = subprocess.run(
            [sys.executable, "-P", "-c", textwrap.dedent(script), *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(path)} | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    return run
