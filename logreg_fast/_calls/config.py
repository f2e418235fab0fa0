"""What this installation runs on."""

import numpy as np

from .._base.public import __version__, public
from .._native import core, supported, variant


@public
def show_config() -> None:
    """Print the version, the kernel variant in use, the default thread count and NumPy's BLAS."""
    blas = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    print(f"logreg_fast {__version__}")
    print(f"kernels: {variant} (this CPU runs {', '.join(supported)})")
    print(f"threads: {core.default_threads()}")
    print(f"BLAS:    {blas['name']} {blas.get('version', '')} (NumPy {np.__version__})")
