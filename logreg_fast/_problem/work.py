"""Counts that bound a fit's time without a clock."""

from typing import NamedTuple


class Work(NamedTuple):
    passes: float = 0.0
    products: float = 0.0  # of the Hessian and a vector
    hessians: float = 0.0

    def plus(self, other: Work, share: float = 1.0) -> Work:
        """With that on a problem whose size is `share` of this one's."""
        return Work(*(own + share * more for own, more in zip(self, other, strict=True)))
