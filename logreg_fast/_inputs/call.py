"""From the data arguments that fit, infer, path and cross_validate share, to rows and a family."""

from typing import Any, NamedTuple

from .._base.types import Mask
from .._problem.data import Data, LocalData
from .data import read_data
from .options import flag
lazy from .._base.libraries import is_dask
lazy from .absorbed import read_absorbing, with_absorbed
lazy from .matched import split_off, with_sets
lazy from .sampling import with_sampling_weights

type Rows = dict[str, Any]  # the other arguments that have a value for each row


class Call(NamedTuple):
    data: Data
    intercept: bool  # whether one is fitted; the first threshold counts
    whole: Data  # before any factor was absorbed
    given: Any = None  # the `Arguments`, if a formula or the missing values had to be read

    @property
    def kept(self) -> Mask | None:
        """The complete rows, if others were dropped."""
        return None if self.given is None else self.given.kept


def read_call(
    X: Any,
    y: Any,
    rows: Rows,
    ordinal: bool,
    matched: Any,
    absorb: Any,
    classes: Any,
    intercept: bool,
    missing: str,
    n_threads: int | None,
    penalty_factor: Any = 0,
) -> Call:
    """`rows` begins with weights, trials and offset."""
    given, column = None, matched if isinstance(matched, str) else None
    if ordinal is not False or matched is not None:
        _refuse_combination(flag(ordinal, "ordinal"), matched, absorb, rows)
    if matched is not None:
        X, matched = split_off(X, y, matched)
        rows = rows | {"matched": matched}
    if type(X) is str or missing != "raise" or absorb is not None:
        given, absorb = read_absorbing(X, y, missing, absorb, **rows)
        X, y, rows = given.X, given.y, dict(zip(rows, given.others, strict=True))
        intercept = given.intercept and intercept
    # Thresholds, sets and absorbed effects each stand in for an intercept, wanted or not.
    constant = True if ordinal or absorb or matched is not None else intercept
    weights, sampled = rows["weights"], rows.get("sampling_weights")
    if sampled is not None and is_dask(X):
        weights = sampled
    trials, offset = rows["trials"], rows["offset"]
    data = read_data(
        X, y, weights, trials, offset, n_threads, classes, constant, penalty_factor, ordinal
    )
    if sampled is not None and isinstance(data, LocalData):
        data = with_sampling_weights(data, sampled)
    if absorb:
        return Call(with_absorbed(data, absorb), False, data, given)
    if matched is not None:
        data, constant = with_sets(data, rows["matched"], column), False
    return Call(data, constant, data, given)


def _refuse_combination(ordinal: bool, matched: Any, absorb: Any, rows: Rows) -> None:
    if matched is not None and ordinal:
        raise ValueError("matched cannot be combined with ordinal=True: its y is events")
    if matched is not None and rows.get("sampling_weights") is not None:
        raise ValueError("matched is not built for sampling_weights: use weights and groups")
    if absorb is not None and (ordinal or matched is not None):
        name = "ordinal=True" if ordinal else "matched"
        raise ValueError(f"absorb is not built for {name}: give the factor to X as a column")
