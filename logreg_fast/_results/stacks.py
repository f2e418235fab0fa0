"""Results that hold many fits: a path, its held-out scores, and independent problems."""

import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple, overload

import numpy as np
lazy from scipy.special import softmax

from .._base.libraries import is_dask
from .._base.public import public
from .._base.types import Array, Floats, Indices, Mask, Names
from .._inputs.arrays import as_finite, as_real, check_aligned
from .._inputs.features import read_fitted
from .._inputs.labels import places
from .._native import core
from .._problem.design import OVERFLOW
from .._problem.families import family_record, read_family
from .._problem.layout import Layout
from .fitted import Fitted, ReadOnly, read_only
from .migration import upgraded
from .model import Model
from .order import order_for
from .saved_terms import encoding_record, read_encoding
lazy from .saved_fits import to_record
lazy from .storage import write_record


class Fits(NamedTuple):
    """The arrays of a `Stack`, while they are being filled."""

    w: Floats
    log_likelihood: Floats
    n_iter: Array
    converged: Mask

    @staticmethod
    def empty(count: int, layout: Layout) -> Fits:
        w, log_likelihood = layout.zeros(count), np.full(count, np.nan)
        return Fits(w, log_likelihood, np.zeros(count, np.int64), np.zeros(count, bool))

    def put(self, i: Any, *values: Any) -> None:
        self.w[i], self.log_likelihood[i], self.n_iter[i], self.converged[i] = values


class Stack(Fitted[Floats, Array, Mask], ReadOnly):
    def __len__(self) -> int:
        return len(self._w)

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        encoding = encoding_record(state.pop("_encoding"))
        family = state.pop("_family")
        return {"classes": family.classes, "encoding": encoding, **family_record(family), **state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded(state)
        family, encoding = (
            read_family(state.pop("classes"), state),
            read_encoding(state.pop("encoding")),
        )
        state = {name: value for name, value in state.items() if name not in family_record(family)}
        super().__setstate__({"_family": family, "_encoding": encoding, **state})

    def _model(self, i: int, *marks: Any) -> Model:
        summary = float(self.log_likelihood[i]), int(self.n_iter[i]), bool(self.converged[i])
        w = self._w[i].copy(order_for(self._w[i]))
        return Model(
            self._family.at(w),
            self.feature_names,
            self.has_offset,
            w,
            *summary,
            *marks,
            _encoding=self._encoding,
        )


@public
@dataclass(frozen=True, eq=False, repr=False)
class Path(Stack, Sequence[Model]):
    """A fit for each of `strengths`: ``path[i]`` is a `Model`.

    Their `coef`, `intercept`, `log_likelihood`, `n_iter` and `converged` are stacked here.

    Attributes:
        strengths: Shape (S,).
        l1_ratio, classes, feature_names, terms, has_offset: Shared by all the models.
    """

    strengths: Floats
    l1_ratio: float
    _masks: list[tuple[Mask | None, Mask | None]]  # of the aliased and the separated

    @overload
    def __getitem__(self, i: int) -> Model: ...
    @overload
    def __getitem__(self, i: slice) -> list[Model]: ...
    def __getitem__(self, i: int | slice) -> Model | list[Model]:
        if isinstance(i, slice):
            return [self[k] for k in range(len(self))[i]]
        return self._model(i, *self._masks[i])

    def __repr__(self) -> str:
        first, last = self.strengths[[0, -1]]
        return f"<Path: {len(self)} strengths, {first:.4g} to {last:.4g}, l1_ratio {self.l1_ratio}>"

    def _followed_by(self, other: Path) -> Path:
        arrays = (name for name, value in vars(self).items() if isinstance(value, np.ndarray))
        joined: Any = {k: np.concatenate([getattr(self, k), getattr(other, k)]) for k in arrays}
        return replace(self, **joined, _masks=self._masks + other._masks)


@public
@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(ReadOnly):
    """The `path` fitted to all the rows, and held-out `scores` of shape (folds, strengths).

    Their `mean` and its `std_error` count each fold by its held-out weight. With `absorb`,
    `n_omitted` counts the held-out rows that were not scored, since their level had only one
    outcome, or no row, in the fold's training rows.

    Attributes:
        best, one_se: The models at `best_index` and `one_se_index`.
        strengths: Those of `path`.
        scoring, higher_is_better: The score's name, and which way it points. `scores` and `mean`
            keep its sign.
    """

    path: Path
    scores: Floats
    mean: Floats
    std_error: Floats
    scoring: str
    higher_is_better: bool
    n_omitted: int = 0

    @property
    def strengths(self) -> Floats:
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
        return self.path[self.best_index]

    @property
    def one_se(self) -> Model:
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
        within = self._losses <= self._losses.min() + margin
        return int(np.where(within, self.strengths, -1).argmax())


@public
@dataclass(frozen=True, eq=False, repr=False)
class ManyFits(Stack):
    """The attributes of `fit_many`'s models, stacked. ``fits[i]`` is problem i's `Model`.

    `groups` has each problem's label, and `classes` those of all the problems' `y` together. A
    class that a problem lacks has coefficients of 0 and an intercept of -inf. So too a level
    that it lacks has a coefficient of 0; if that is unpenalised, its own `Model` leaves it out.

    Attributes:
        coef, intercept, log_likelihood, n_iter, converged, aliased, separated: Those of the models,
            stacked along a first axis.
        groups: Sorted or, if they cannot be, in the order of their first rows; None with a batch
            axis.
        feature_names, has_offset: As in a `Model`.
    """

    groups: Array | None
    _models: dict[int, Model]  # of the problems that have marks, or lack a class, level or offset
    _errors: dict[int, str]

    @cached_property
    def aliased(self) -> Mask:
        return self._marked("aliased")

    @cached_property
    def separated(self) -> Mask:
        return self._marked("separated")

    @property
    def failed(self) -> Mask:
        """The problems that could not be fitted, whose parameters are NaN."""
        return read_only(np.isnan(self.log_likelihood))

    @property
    def errors(self) -> Mapping[int, str]:
        """From the number of each problem that failed to the reason."""
        return MappingProxyType(dict(sorted(self._errors.items())))

    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """Every problem's linear predictors for X's n rows, from one product.

        The shape is (n, B) for two classes, or else (n, B, K). A problem that failed has NaN.

        Args:
            X: As a `Model` takes it, but in memory.
            offset: As in the fit: one that the problems share, or with a batch axis before it.
        """
        if is_dask(X):
            raise TypeError("ManyFits does not take Dask collections: use X.map_blocks")
        check_aligned(X=X, offset=offset if np.ndim(offset) < 2 else None)
        design, names = read_fitted(X, self._layout.n_columns, self.feature_names, self._encoding)
        self._refuse_unseen_levels(X)
        w, offsets = self._w.reshape(-1, self._w.shape[-1]), self._offsets(offset, design.n_rows)
        eta, finite = core.predict(design.compile(), w, offsets, core.Output.PREDICTORS, 0)
        eta = eta.reshape(design.n_rows, len(w))
        if not (finite or np.isfinite(eta).all(axis=0)[np.isfinite(w[:, 0])].all()):
            design.refuse_huge(names)
            raise ValueError(OVERFLOW)
        return np.asarray(eta.reshape(design.n_rows, len(self), *self._family.row_shape))

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Each problem's probability of the event, shape (n, B); for K > 2 classes, (n, B, K).

        Args:
            X, offset: As for `decision_function`.
        """
        eta = self.decision_function(X, offset=offset)
        if self._family.row_shape:
            return np.asarray(softmax(eta, axis=2))
        core.elementwise(eta, eta, False, 0)
        return eta

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all the fits to one JSON file, which `load` reads."""
        write_record(to_record(vars(self)), path)

    def __iter__(self) -> Iterator[Model]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, problem: int) -> Model:
        if not -len(self) <= operator.index(problem) < len(self):
            raise IndexError(f"there is no problem {problem} among {len(self)}")
        if (i := int(problem) % len(self)) in self._errors:
            raise ValueError(f"The fit of {self._label(i)} failed: {self._errors[i]}")
        return self._models.get(i) or self._model(i)

    def __repr__(self) -> str:
        return f"<ManyFits: {len(self):,} problems, {self.converged.sum():,} converged>"

    def _refuse_unseen_levels(self, X: Any) -> None:
        """As each problem's own model would."""
        for names, i in {model.feature_names: i for i, model in self._models.items()}.items():
            if names and names != self.feature_names:
                try:
                    read_fitted(X, len(names), names, self._models[i]._encoding)
                except ValueError as error:
                    raise ValueError(f"In {self._label(i)}, {error}") from None

    def _offsets(self, given: Any, n_rows: int) -> Floats | None:
        """By row, problem and linear predictor."""
        if given is None and self.has_offset:
            raise ValueError(
                "the fits had an offset: pass one for these rows, or offset=0 for none"
            )
        if given is None:
            return None
        values, own = as_real(given, "offset"), (n_rows, *self._family.row_shape)
        shape = own if values.ndim <= len(own) else (len(self), *own)
        batched = np.broadcast_to(as_finite(values, "offset", shape), (len(self), *own))
        return np.ascontiguousarray(batched.swapaxes(0, 1))

    def _label(self, i: int) -> str:
        return f"problem {i}" if self.groups is None else f"group {self.groups.item(i)!r}"

    def _marked(self, kind: str) -> Mask:
        """Only a problem with its own model has marks. It may lack classes or levels."""
        marks = np.zeros(self.coef.shape, bool)
        for i, model in self._models.items():
            own = getattr(model, kind)
            if model.feature_names != self.feature_names:
                own = np.zeros((*own.shape[:-1], self._layout.n_columns), bool)
                own[..., columns_among(model.feature_names, self.feature_names)] = getattr(
                    model, kind
                )
            whole = len(model.classes) == len(self.classes)
            marks[i, ... if whole else places(model.classes, self.classes)] = own
        return read_only(marks)


def columns_among(own: Names, names: Names) -> Indices:
    """The positions in `names` of `own`, which has some of them in the same order."""
    return np.flatnonzero(np.isin(names or (), own or ()))
