"""Many problems, as ranges of the rows of one X and one response."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import sparse

from .._base.libraries import is_dask, is_sparse, row_index
from .._base.messages import counted
from .._base.types import Array, Indices, Names
from .._problem.data import LocalData, refuse_too_large
from .._problem.design import Design
from .._problem.layout import Layout
from .._problem.response import Response, drop_absent_classes
from .._problem.terms import Encoding
from .arrays import as_finite, as_real, check_aligned
from .features import read_features, read_fitted
from .frames import column_names
from .labels import Order, as_labels, read_groups, read_order
from .response import check_offset_columns, encode_response, read_offset, refuse_implausible
lazy from .pooling import pool, with_own_levels

Columns = dict[str, Any]  # y, weights, trials, offset and X's gaps: each a number or an array
Coding = tuple[bool, Any]  # intercept and penalty_factor, which decide on reference levels
Ranges = NDArray[np.int64]  # for each problem: its first row in X, its first in y, and its count


class Stacked(NamedTuple):
    """X, with the problems' rows end to end."""

    design: Design
    names: Names
    shape: tuple[int, int] | None  # the problems' number and length, if X has a batch axis
    encoding: Encoding | None = None
    gaps: Array | None = None  # as in `Pooled`


class Batch(NamedTuple):
    design: Design
    names: Names
    encoding: Encoding | None  # its levels are those of all the problems together
    response: Response  # its classes are those of all the problems together
    ranges: Ranges
    groups: Array | None
    errors: dict[int, str]  # of the problems that could not be read, whose count is 0
    events: Any = None  # a sparse y of zeros and ones; `response` is then one problem's, from 0, 1

    @property
    def counts(self) -> Array:
        return self.ranges[:, 2]

    def only(self, problems: Indices) -> Batch:
        """Those problems, with their y written out."""
        if self.events is None:
            return self._replace(ranges=self.ranges[problems])
        n_rows, ranges = self.design.n_rows, self.ranges[problems]
        response = self.response.take(np.tile(np.arange(n_rows), len(problems)))
        response.y = self.response.y[:2][self.events[problems].toarray().ravel()]
        ranges[:, 1] = n_rows * np.arange(len(problems))
        return self._replace(response=response, ranges=ranges, events=None)

    def response_of(self, problem: int) -> Response:
        if self.events is not None:
            y, (first, end) = (
                np.full_like(self.response.y, self.response.y[0]),
                self.events.indptr[problem : problem + 2],
            )
            y[self.events.indices[first:end]] = self.response.y[1]
            return replace(self.response, y=y)
        _, first, count = self.ranges[problem]
        return self.response.take(slice(first, first + count))

    def log_constant(self, problem: int) -> float:
        return 0.0 if self.response.trials is None else self.response_of(problem).log_constant()

    def room_for(self, problems: Indices, n_threads: int) -> LocalData:
        """The first rows, as many as the largest of `problems` has."""
        rows = slice(self.counts[problems].max())
        return LocalData(self.design.take_rows(rows), self.response.take(rows), None, n_threads)

    def data_of(self, problem: int, n_threads: int) -> LocalData:
        """As a single fit would read it, with only its own classes and unpenalised levels."""
        first, _, count = self.ranges[problem]
        design, response = self.design, self.response_of(problem)
        if count < design.n_rows:
            design = design.take_rows(slice(first, first + count))
        response = drop_absent_classes(response, response.weights is not None)
        data = LocalData(design, response, self.names, n_threads, self.encoding)
        return with_own_levels(data) if self.encoding else data


def read_batch(X: Any, y: Any, groups: Any, classes: Any, coding: Coding, **optional: Any) -> Batch:
    """`optional` is weights, trials and offset."""
    if is_dask(X):
        raise TypeError("fit_many needs X in memory, so does not take Dask collections")
    if is_sparse(y):
        return _read_sparse_y(X, y, groups, classes, coding, optional)
    _check_indexes(X, groups, {"y": y, **optional})
    order = read_order(y, classes, optional["trials"])
    columns: Columns = {k: as_real(v, k) for k, v in optional.items() if v is not None}
    columns["y"] = as_labels(y, "y")
    design, names, stack, encoding, gaps = _read_stack(X, coding)
    if gaps is not None:
        columns["X"] = gaps
    if stack and groups is not None:
        shape = (*stack, design.n_columns)
        raise ValueError(f"with groups, X must have 2 dimensions, but has shape {shape}")
    if design.n_rows == 0:
        raise ValueError("X has no rows")
    if groups is None:
        columns, ranges = _stacked(columns, stack, design.n_rows)
    else:
        design, columns, ranges, groups = _grouped(design, columns, groups)
    response, errors = _encode(columns, ranges, order)
    check_offset_columns(optional["offset"], response.classes)
    refuse_implausible(len(response.classes), len(response.y), response.signs())
    refuse_too_large(0, Layout(response.family.n_predictors, design.n_columns))
    return Batch(design, names, encoding, response, ranges, groups, errors)


def _read_sparse_y(
    X: Any, y: Any, groups: Any, classes: Any, coding: Coding, optional: Columns
) -> Batch:
    """Zeros and ones stay sparse, if all else is shared. One problem's y then stands for them."""
    y = sparse.csr_array(y, copy=True)
    y.check_format(full_check=True)
    y.sum_duplicates()
    y.eliminate_zeros()
    shape: tuple[int, ...] = getattr(X, "shape", ())
    shared = groups is optional["trials"] is None
    if len(shape) == 2 and groups is None and y.shape[-1] != shape[0]:
        raise ValueError(
            f"y has shape {y.shape}, but needs a row for each problem and a column for each of "
            f"the {shape[0]} rows of X" + ": pass y.T" * (y.shape[0] == shape[0])
        )
    shared &= len(shape) == y.ndim == 2 and all(np.ndim(v) < 2 for v in optional.values())
    if not (shared and y.nnz and y.shape[1] > 1 and (y.data == 1).all()):
        return read_batch(X, y.toarray(), groups, classes, coding, **optional)
    example = (np.arange(y.shape[1]) == 1).astype(y.dtype)
    batch = read_batch(X, example[None], None, classes, coding, **optional)
    return batch._replace(ranges=batch.ranges.repeat(y.shape[0], axis=0), events=y.astype(np.uint8))


def _check_indexes(X: Any, groups: Any, arguments: Columns) -> None:
    """Compare the indexes of each problem's rows, and those of the batch axes."""
    lists, shared, batched = {}, {}, {}
    for name, values in {"X": X, **arguments, "groups": groups}.items():
        row_axes = 2 if name in ("X", "offset", "groups") or groups is not None else 1
        if isinstance(values, list | tuple) and values and row_index(values[0]) is not None:
            lists[name] = values
        elif getattr(values, "ndim", 0) <= row_axes:
            shared[name] = values
        else:
            batched[name] = values
            shared[name] = None if (index := row_index(values, 1)) is None else index.to_series()
    check_aligned(**batched)
    for i, parts in enumerate(list(zip(*lists.values(), strict=False)) or [()]):
        check_aligned(**{f"{k}[{i}]": v for k, v in zip(lists, parts, strict=True)}, **shared)


def _read_stack(X: Any, coding: Coding) -> Stacked:
    if isinstance(X, list | tuple) and any(is_sparse(part) or column_names(part) for part in X):
        return _read_frames(X, coding)
    X = as_real(X, "X") if isinstance(X, list | tuple) else X
    if getattr(X, "ndim", 2) == 3 and not is_sparse(X):
        rows = as_real(X, "X").reshape(X.shape[0] * X.shape[1], X.shape[2])
        return Stacked(read_features(rows)[0], column_names(X), X.shape[:2])
    if type(X) is np.ndarray or not (pooled := pool([X], X, *coding)):
        return Stacked(*read_features(X), None)
    [design], names, encoding, gaps = pooled
    return Stacked(design, names, None, encoding, gaps[0] if gaps else None)


def _read_frames(frames: Any, coding: Coding) -> Stacked:
    """A frame or a matrix for each problem. Those with names are matched by them."""
    known = [column_names(frame) for frame in frames]
    model = frames[next((i for i, own in enumerate(known) if own), 0)]
    if pooled := pool(frames, model, *coding):
        designs, names, encoding, gaps = pooled
    else:
        (first, names), encoding, gaps = read_features(model), None, None
        designs = [read_fitted(frame, first.n_columns, names)[0] for frame in frames]
    if len({len(own) for own in known if own}) > 1:
        raise ValueError("the problems in X must all have the same columns")
    parts = [design.with_row_windows().matrix for design in designs]
    if len({part.shape for part in parts}) > 1:
        raise ValueError("the problems in X differ in length: join them, and pass groups=...")
    if any(map(is_sparse, parts)):
        joined = sparse.vstack(list(map(sparse.csr_array, parts)))
    else:
        joined = np.concatenate(parts)
    shape = len(designs), designs[0].n_rows
    return Stacked(
        read_features(joined)[0], names, shape, encoding, np.array(gaps) if gaps else None
    )


def _stacked(
    columns: Columns, stack: tuple[int, int] | None, n_rows: int
) -> tuple[Columns, Ranges]:
    """Give every array the batch axis, and lay the problems end to end."""
    n_rows = stack[1] if stack else n_rows
    sizes = {"X": stack[0]} if stack else {}
    shapes = {}
    for name, values in columns.items():
        by_class = name == "offset" and values.ndim > 1 and values.shape[1:] != (n_rows,)
        shapes[name] = (n_rows, values.shape[-1]) if by_class else (n_rows,)
        if values.shape[1:] == shapes[name]:
            sizes[name] = len(values)
        elif values.shape != shapes[name] and (values.ndim or name == "y"):
            raise ValueError(
                f"{name} has shape {values.shape}, but must have shape {shapes[name]} to match "
                "the rows of X, with or without a batch axis before it"
            )
    if not sizes:
        raise ValueError("there is only one problem: give X, y or weights a batch axis, or groups")
    n_problems = max(sizes.values())
    if min(sizes.values()) != n_problems or n_problems == 0:
        lengths = ", ".join(f"{name} has {size}" for name, size in sizes.items())
        raise ValueError(f"batch axes must have the same length, of at least 1, but {lengths}")
    columns = {
        name: np.broadcast_to(columns[name], (n_problems, *shape)).reshape(-1, *shape[1:])
        for name, shape in shapes.items()
    }
    starts = np.arange(n_problems, dtype=np.int64) * n_rows
    return columns, np.column_stack([starts * bool(stack), starts, np.full_like(starts, n_rows)])


def _grouped(
    design: Design, columns: Columns, groups: Any
) -> tuple[Design, Columns, Ranges, Array]:
    """Bring each group's rows together. Also return the groups' labels, sorted."""
    n_rows = design.n_rows
    columns = {k: v[:, 0] if np.shape(v) == (n_rows, 1) else v for k, v in columns.items()}
    for name, values in columns.items():
        shape = values.shape[: 1 if name == "offset" else None]
        if shape != (n_rows,) and (shape or name == "y"):
            raise ValueError(f"{name} has shape {values.shape}, but X has {n_rows} rows")
    groups, codes = read_groups(groups, n_rows)
    if (codes[1:] < codes[:-1]).any():
        order = np.argsort(codes, kind="stable")
        design, columns = design.take_rows(order), _take(columns, order)
    counts = np.bincount(codes).astype(np.int64)
    starts = np.cumsum(counts) - counts
    return design, columns, np.column_stack([starts, starts, counts]), groups


def _take(columns: Columns, rows: Any) -> Columns:
    return {k: v[rows] if v.ndim else v for k, v in columns.items()}


def _encode(
    columns: Columns, ranges: Ranges, order: Order | None
) -> tuple[Response, dict[int, str]]:
    """Encode all the problems at once. Those with a bad value are taken out of `ranges`."""
    try:
        return _encode_together(order, **columns), {}
    except ValueError:
        errors = _find_errors(columns, ranges, order)
        if not errors:
            raise
    if len(errors) == len(ranges):
        raise ValueError(f"In every problem there is a bad value. In the first: {errors[0]}")
    sound = np.ones(len(ranges), bool)
    sound[list(errors)] = False
    columns = _take(columns, np.repeat(sound, ranges[:, 2]))
    ranges[:, 2] *= sound
    ranges[:, 1] = np.cumsum(ranges[:, 2]) - ranges[:, 2]
    return _encode_together(order, **columns), errors


def _encode_together(
    order: Order | None,
    y: Array,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    X: Any = (),
) -> Response:
    """`X` is its gaps."""
    if len(X) and X[row := X.astype(bool).argmax()]:
        raise ValueError(f"X has NaN (a missing value) at row {row}, {X[row]}")
    response = encode_response(y, len(y), weights, trials, order)
    refuse_implausible(len(response.classes), len(y))
    if offset is not None:
        needed = response.family.n_predictors
        if offset.ndim and offset[0].size != needed:
            raise ValueError(
                f"offset has {counted(offset[0].size, 'number')} for each row, but the "
                f"{len(response.classes)} classes of all the problems need {needed}"
            )
        response.offset = read_offset(offset, len(y), response.family)
    return response


def _find_errors(columns: Columns, ranges: Ranges, order: Order | None) -> dict[int, str]:
    errors = {}
    for problem, (_, first, count) in enumerate(ranges.tolist()):
        own = _take(columns, slice(first, first + count))
        offset = own.pop("offset", None)  # whose shape depends on the other problems' classes
        try:
            _encode_together(order, **own)
            if offset is not None:
                as_finite(offset, "offset", offset.shape or (count,))
        except ValueError as error:
            errors[problem] = str(error)
    return errors
