"""Which rows each fold fits, and which it holds out."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._base.messages import quoted, refuse
from .._base.types import Indices, Mask
from .._problem.data import LocalData
from .._problem.response import Response
from .arrays import as_array, check_aligned
from .labels import narrowed
from .options import whole_number


class Fold(NamedTuple):
    number: int
    train: Indices | None  # None for every row that is not in `test`
    test: Indices

    def within(self, kept: Mask) -> Fold:
        """With only those rows, numbered anew."""
        numbers = np.cumsum(kept) - 1
        train = None if self.train is None else numbers[self.train[kept[self.train]]]
        return Fold(self.number, train, numbers[self.test[kept[self.test]]])

    def training(self, response: Response) -> Response:
        """The response with no weight on the rows left out, so that X needs no copy."""
        if self.train is not None:
            return response.reweighted(np.bincount(self.train, minlength=len(response.y)))
        kept = np.ones(len(response.y), bool)
        kept[self.test] = False
        return response.reweighted(kept)


def read_folds(
    folds: Any, data: LocalData, y: Any, X: Any = None, kept: Mask | None = None
) -> list[Fold]:
    """From a count, a scikit-learn splitter or pairs of rows. `y` and `X` are the caller's.

    Given pairs number the rows as they were before any but those `kept` were dropped.
    """
    if isinstance(folds, Integral):
        return _stratified(data.response, whole_number(folds, "folds", 2))
    if hasattr(folds, "get_n_splits"):
        folds, kept = _split(folds, data, y), None
    if isinstance(folds, str) or not isinstance(folds, Iterable):
        raise TypeError(
            "folds must be a whole number, a scikit-learn splitter or (train, test) pairs, "
            f"but is {folds!r}"
        )
    n_rows = data.n_rows if kept is None else len(kept)
    result = [_read_pair(pair, number, n_rows, X=X, y=y) for number, pair in enumerate(folds)]
    if not result:
        raise ValueError("folds has no (train, test) pairs: is it a generator that was used up?")
    return result if kept is None else [fold.within(kept) for fold in result]


def refuse_missing_classes(folds: list[Fold], response: Response) -> None:
    for fold in folds:
        if len(missing := response.classes[fold.training(response).class_weights == 0]):
            raise ValueError(
                f"fold {fold.number} has no training rows of class {quoted(missing)}. "
                "Use stratified folds, and merge or drop any class that has only one row"
            )


def _split(splitter: Any, data: LocalData, y: Any) -> list[Any]:
    if data.response.y.ndim == 2:
        y = data.response.y.argmax(axis=1)
    elif data.response.y.dtype.kind != "f":  # scikit-learn knows only labels of NumPy's own types
        labels = narrowed(data.classes)
        y = data.response.y if labels.dtype.kind == "O" else labels[data.response.y]
    try:
        return list(
            splitter.split(np.empty((len(y), 0)) if data.encoding else data.design.matrix, y)
        )
    except ValueError as error:
        if "'groups'" not in str(error):
            raise
        raise ValueError(
            f"folds is a {type(splitter).__name__}, which needs groups: pass its pairs, as "
            "folds=splitter.split(X, y, groups)"
        ) from error


def _stratified(response: Response, count: int) -> list[Fold]:
    """Deal out each class in turn, after a fixed shuffle, since rows come sorted and periodic."""
    rows = np.random.default_rng(0).permutation(len(response.y))
    rows = rows[response.row_weights[rows] > 0]
    if count > len(rows):
        raise ValueError(f"folds is {count}, but only {len(rows)} rows have any weight")
    labels = response.y if response.y.ndim == 1 else response.y.argmax(axis=1)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    return [Fold(number, None, np.sort(rows[number::count])) for number in range(count)]


def _read_pair(pair: Any, number: int, n_rows: int, **indexed: Any) -> Fold:
    try:
        train, test = pair
    except TypeError, ValueError:
        raise ValueError(f"folds must hold (train, test) pairs, but fold {number} is not") from None
    train = _read_rows(train, f"the training rows of fold {number}", n_rows, indexed)
    test = _read_rows(test, f"the held-out rows of fold {number}", n_rows, indexed)
    return Fold(number, train, test)


def _read_rows(given: Any, name: str, n_rows: int, indexed: dict[str, Any]) -> Indices:
    rows = as_array(given, name)
    if rows.dtype == bool and rows.shape == (n_rows,):
        check_aligned(**indexed, mask=given)
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise ValueError(f"{name} are empty")
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise TypeError(f"{name} must be a vector of row numbers, or a mask of all {n_rows} rows")
    rule = f"must each be from 0 to {n_rows - 1}"
    refuse((rows < 0) | (rows >= n_rows), rows, name, rule, "position")
    return rows.astype(np.intp, copy=False)
