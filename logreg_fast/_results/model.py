"""A fitted model and its predictions."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base.libraries import is_dask
from .._base.messages import quoted
from .._base.public import public
from .._base.types import Array, Floats, Mask, Names
from .._estimating.estimate import Estimate
from .._inputs.arrays import check_aligned
from .._inputs.features import read_fitted
from .._inputs.response import read_offset
from .._native import core
from .._problem.data import Data
from .._problem.family import LINEAR_PREDICTORS, LOG_PROBABILITIES, PROBABILITIES, Family
from .._problem.layout import Layout
from .storage import from_record, read_record, to_record, write_record


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """Parameters `_w`, in a `Layout`: those of one fit, or of many along a first axis."""

    _family: Family
    feature_names: Names
    has_offset: bool
    _w: Floats

    @property
    def classes(self) -> Array:
        return read_only(self._family.classes)

    @property
    def coef(self) -> Floats:
        return self._like_coef(self._w)

    @property
    def intercept(self) -> Any:
        shown = self._family.shown(self._layout.intercepts(self._w), -1)
        return read_only(shown) if shown.ndim else float(shown)

    @cached_property
    def _layout(self) -> Layout:
        return Layout.of(self._w)

    def _like_coef(self, array: Array | None) -> Array:
        """None is a mask with no marks."""
        array = np.zeros(self._w.shape, bool) if array is None else array
        return read_only(self._family.shown(self._layout.slopes(array), -2))


@public
@dataclass(frozen=True, eq=False, repr=False)
class Model(Fitted):
    """A fitted logistic regression. It is immutable, and holds no training data.

    Get one from `fit` or `load`. Predictions take any X that `fit` takes, with the fitted columns.

    Attributes
    ----------
    coef : array, shape (p,) or, for K > 2 classes, (K, p)
        The classes' rows sum to zero where nothing else fixes them.
    intercept : float, or array of shape (K,)
    classes : array
        The labels, in the order of `predict_proba`'s columns.
    feature_names : tuple of str, or None
    has_offset : bool
        Whether it was fitted with an offset. If so, predictions need one; 0 says none.
    log_likelihood : float
        Without penalties; with `trials`, including the binomial coefficients.
    n_iter : int
    converged : bool
        Whether the objective is within `tol` of its least value.
    """

    log_likelihood: float
    n_iter: int
    converged: bool
    _aliased: Mask | None = None
    _separated: Mask | None = None

    @property
    def aliased(self) -> Mask:
        """The coefficients fixed at 0 because their columns depend on earlier ones."""
        return self._like_coef(self._aliased)

    @property
    def separated(self) -> Mask:
        """Coefficients with no finite estimate. Their values only take predictions to a limit."""
        return self._like_coef(self._separated)

    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """The linear predictors: log-odds of shape (n,) for two classes, or else shape (n, K)."""
        return self._predict_anywhere(X, offset, LINEAR_PREDICTORS)

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Each class's probability, shape (n, K)."""
        return self._predict_anywhere(X, offset, PROBABILITIES)

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Each class's log-probability, shape (n, K), accurate however small."""
        return self._predict_anywhere(X, offset, LOG_PROBABILITIES)

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """The most probable label for each row."""
        eta: Any = self._predict_anywhere(X, offset, LINEAR_PREDICTORS)
        if type(eta) is np.ndarray:
            return self._family.label(eta)
        return eta.map_blocks(  # type: ignore[no-any-return]
            self._family.label, drop_axis=list(range(1, eta.ndim)), meta=self.classes[:0]
        )

    def relative_to(self, label: Any) -> Model:
        """The same model, with that class's coefficients and intercept at zero.

        A model of two classes is already relative to the first.
        """
        if label not in (classes := list(self.classes)):
            raise ValueError(f"label {label!r} is not a class: {quoted(classes)}")
        family, w, separated = self._family.relative_to(
            classes.index(label), self._w, self._separated
        )
        if self.has_offset and family is not self._family:
            raise ValueError(
                "the model's offset is added to the log-odds of its event, so the classes cannot "
                f"change places: fit again with classes=[{quoted(family.classes)}] and -offset"
            )
        return replace(self, _family=family, _w=w, _separated=separated)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `load` reads in this and every later version."""
        write_record(to_record(self), path)

    def __getstate__(self) -> dict[str, Any]:
        return to_record(self)

    def __setstate__(self, record: dict[str, Any]) -> None:
        vars(self).update(from_record(record))

    def __repr__(self) -> str:
        return (
            f"<Model: {self._layout.n_columns} features, {len(self.classes)} classes, "
            f"log-likelihood {self.log_likelihood:.6g}{', not converged' * (not self.converged)}>"
        )

    def _require_offset(self, offset: Any) -> None:
        if offset is None and self.has_offset:
            raise ValueError(
                "the model was fitted with an offset, so needs one for these rows: "
                "pass offset=..., or offset=0 for none"
            )

    def _predict_anywhere(self, X: Any, offset: Any, output: core.Output) -> Floats:
        if offset is not None or self.has_offset:
            self._require_offset(offset)
            check_aligned(X=X, offset=offset)
        if type(X) is not np.ndarray and is_dask(X):
            from .._inputs.dask.predict import predict_lazily

            return predict_lazily(self, X, offset, output)
        return self._predict(X, offset, output)

    def _predict(self, X: Any, offset: Any, output: core.Output, n_threads: int = 0) -> Floats:
        design, names = read_fitted(X, self._layout.n_columns, self.feature_names)
        if offset is not None:
            offset = read_offset(offset, design.n_rows, self._family)
        return self._family.predict(design, self._w, offset, output, n_threads, names)


@public
def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote."""
    return Model(**read_record(path))


def model_of(data: Data, result: Estimate) -> Model:
    """It fills the fields at once, since `Model(...)` would add a twentieth to a small fit."""
    model, solution = object.__new__(Model), result.solution
    vars(model).update(
        _family=data.family,
        feature_names=data.names,
        has_offset=data.has_offset,
        _w=solution.w,
        log_likelihood=data.log_constant() - solution.loss,
        n_iter=solution.n_iter,
        converged=solution.converged,
        _aliased=result.aliased,
        _separated=result.separated,
    )
    return model


def read_only(array: Array) -> Array:
    view = array.view()
    view.setflags(write=False)
    return view
