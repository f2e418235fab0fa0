"""Set up the environments of the peers, most of which have no build for our Python.

Run ``python -m bench.environments``. It needs micromamba on the PATH.
"""

import os
import subprocess
import sys
from pathlib import Path

HOME = Path(os.environ.get("LOGREG_FAST_RACE", "~/.cache/logreg_fast-race")).expanduser()
OURS = "ours"  # the name of the environment that runs the race

_WORKER = "numpy scipy threadpoolctl"
_PEERS = (
    "scikit-learn liblinear-multicore glum glmstar skglm fastlr statsmodels "
    "firthmodels numba>=0.63 dask-ml edi-kernels xlogit fereg pyfixest"
)
_FRAMES = "pandas polars pyarrow"
# For each environment, its packages from conda-forge and from PyPI.
PACKAGES = {
    "python": ("python=3.13", f"{_WORKER} {_PEERS} {_FRAMES} scipy<1.18"),  # for glum's L-BFGS
    "adelie": ("python=3.12", f"{_WORKER} adelie"),  # it needs NumPy 1
    "intelex": ("python=3.13", f"{_WORKER} scikit-learn-intelex scikit-learn<1.10 {_FRAMES}"),
    "r": ("python=3.13 rpy2 r-glmnet", _WORKER),
}


def interpreter(environment: str) -> Path:
    """Return the path of an environment's Python."""
    return Path(sys.executable) if environment == OURS else HOME / environment / "bin" / "python"


def main() -> None:
    """Create the environments named on the command line, or all of them."""
    for name in sys.argv[1:] or PACKAGES:
        conda, pypi = (packages.split() for packages in PACKAGES[name])
        create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", HOME / name, "uv", *conda], check=True)
        install = [HOME / name / "bin" / "uv", "pip", "install", "--quiet"]
        subprocess.run([*install, "--python", interpreter(name), *pypi], check=True)


if __name__ == "__main__":
    main()
