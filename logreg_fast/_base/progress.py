"""Progress bars."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm.auto import tqdm


@contextmanager
def progress_bar(total: int, title: str, show: bool) -> Iterator[Callable[..., object]]:
    """Yield a function that moves the bar on, by one or by a given count."""
    if not show:
        yield lambda count=1: None
        return
    with tqdm(total=total, desc=title) as bar:
        yield bar.update


@contextmanager
def convergence_bar() -> Iterator[Callable[[float], None]]:
    """A bar for one fit: the share it has crossed of the orders of magnitude down to `tol`."""
    most, shown = 0.0, 0

    def on_step(excess: float) -> None:
        nonlocal most, shown
        left = math.log(excess) if 1 < excess < math.inf else 0.0
        most = max(most, left)
        percent = max(shown, int(100 * (1 - left / most)) if most else 0)
        tick(percent - shown)
        shown = percent

    with progress_bar(100, "fit", True) as tick:
        yield on_step
        tick(100 - shown)
