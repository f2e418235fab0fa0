"""The result of a scan."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from .._base.messages import counted
from .._base.public import public
from .._base.types import Floats, Mask
from .table import MOST_ROWS, Table

TESTS = {"wald": "Wald", "score": "score", "likelihood": "likelihood-ratio"}
BEST_SHOWN = 10  # of a scan that is too long to print
NUMBERS = "estimate", "std_error", "statistic", "p_value"
FACTS = "n_observations", "aliased", "separated", "converged"


@public
class Scan(Table):
    """A `Table` with a row for each column of X. Its `names` are theirs, or else their positions.

    `estimate` and `std_error` are those of the column's slope, and NaN for a score test. The
    `statistic` is chi-squared on one degree of freedom, and still ranks columns where `p_value`
    underflows. `n_observations` counts those that have a value in the column.

    An `aliased` column is constant, or a combination of the covariates, and has only NaN. A
    `separated` one has an infinite estimate, or NaN if its sign is open, and no Wald test. A
    column whose fit stopped short is not `converged`, nor is one of the `errors`.
    """

    estimate: Floats
    std_error: Floats
    statistic: Floats
    p_value: Floats
    n_observations: Floats
    aliased: Mask
    separated: Mask
    converged: Mask
    test: str
    firth: bool
    n_dropped: int  # rows, for a missing value in y, the covariates or the like
    _errors: dict[int, str]
    classes, level, _unit = None, 0.95, "column"

    @property
    def errors(self) -> Mapping[int, str]:
        """From the position of each column that could not be fitted to the reason."""
        return MappingProxyType(self._errors)

    def __len__(self) -> int:
        return len(self.names)

    def to_frame(self) -> Any:
        """A pandas frame of all the arrays, indexed by name."""
        arrays = {name: getattr(self, name) for name in (*NUMBERS, *FACTS)}
        return super().to_frame()[[]].assign(**arrays)

    @property
    def _arrays(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in NUMBERS[2 * (self.test == "score") :]}

    def _captions(self) -> list[str]:
        title = f"Scan of {counted(len(self), 'column')}: {TESTS[self.test]} tests"
        marks = {"aliased": self.aliased, "separated": self.separated}
        marks["not converged"] = ~self.converged
        notes = [f"{marked.sum():,} {what}" for what, marked in marks.items() if marked.any()]
        notes += [f"{counted(self.n_dropped, 'row')} dropped for missing values"] * bool(
            self.n_dropped
        )
        notes += [f"The {BEST_SHOWN} least p-values are shown"] * (len(self) > MOST_ROWS)
        return [title + ", with Firth's penalty" * self.firth, *["; ".join(notes)] * bool(notes)]

    def _reason(self, index: tuple[int, ...]) -> str:
        return (
            "aliased" if self.aliased[index] else "separated" if self.separated[index] else "failed"
        )

    def _rows(self) -> Iterator[list[str]]:
        rows = super()._rows()
        if len(self) <= MOST_ROWS:
            return rows
        best = np.argsort(-self.statistic, kind="stable")[:BEST_SHOWN]
        return iter([next(rows), *(self._row((j,)) for j in best)])
