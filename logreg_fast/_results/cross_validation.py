"""Held-out scores along a path."""

from dataclasses import dataclass

import numpy as np

from .._base.public import public
from .._base.types import Floats
from .model import Model
from .path import Path
from .stack import ReadOnly


@public
@dataclass(frozen=True, eq=False)
class CrossValidation(ReadOnly):
    """Held-out scores along a path.

    Attributes
    ----------
    path : Path
        The fits to all the rows.
    scores : array, shape (folds, S)
    mean, std_error : array, shape (S,)
        Over the folds, each counted by its held-out weight. One fold gives a `std_error` of 0.
    scoring : str
        The name of the score.
    higher_is_better : bool
        Which way the score points.
    """

    path: Path
    scores: Floats
    mean: Floats
    std_error: Floats
    scoring: str
    higher_is_better: bool

    @property
    def strengths(self) -> Floats:
        """Those of `path`."""
        return self.path.strengths

    @property
    def best_index(self) -> int:
        """The position of the best `mean`. A tie goes to the greater strength."""
        return self._strongest_within(0)

    @property
    def one_se_index(self) -> int:
        """The position of the greatest strength within one standard error of the best."""
        return self._strongest_within(self.std_error[self.best_index])

    @property
    def best(self) -> Model:
        """The fit to all the rows at `best_index`."""
        return self.path[self.best_index]

    @property
    def one_se(self) -> Model:
        """The fit to all the rows at `one_se_index`."""
        return self.path[self.one_se_index]

    def __repr__(self) -> str:
        best, one_se = self.strengths[[self.best_index, self.one_se_index]]
        return (
            f"<CrossValidation: {len(self.scores)} folds, {self.scoring} "
            f"{self.mean[self.best_index]:.4g} at strength {best:.4g}, "
            f"within one standard error at {one_se:.4g}>"
        )

    @property
    def _losses(self) -> Floats:
        return -self.mean if self.higher_is_better else self.mean

    def _strongest_within(self, margin: float) -> int:
        return int(
            np.where(self._losses <= self._losses.min() + margin, self.strengths, -1).argmax()
        )
