"""A fitted model and its predictions."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.libraries import is_dask
from .._base.messages import quoted
from .._base.public import public
from .._base.types import Floats, Mask, Names
from .._estimating.estimate import Estimate
from .._inputs.arrays import check_aligned
from .._inputs.features import read_fitted
from .._inputs.response import read_offset
from .._native import core
from .._problem.data import Data
from .._problem.family import LINEAR_PREDICTORS, LOG_PROBABILITIES, PROBABILITIES
from .._problem.layout import Layout
from .storage import Fit, from_record, read, to_record, write


@public
class Model:
    """A fitted logistic regression. It is immutable, and holds no training data.

    Get one from `fit` or `load`. Predictions take any X that `fit` takes, with the fitted columns.
    """

    __slots__ = ("_fit",)

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    @property
    def coef(self) -> Floats:
        """Shape (p,) for two classes; (K, p) for more, summing to zero where nothing fixes it."""
        return self._like_coef(self._fit.w)

    @property
    def intercept(self) -> Any:
        """A float for two classes; shape (K,) for more."""
        shown = self._fit.family.shown(self._layout.intercepts(self._fit.w))
        return read_only(shown) if shown.ndim else float(shown)

    @property
    def classes(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        return read_only(self._fit.family.classes)

    @property
    def feature_names(self) -> Names:
        """The column names, if X had any."""
        return self._fit.names

    @property
    def has_offset(self) -> bool:
        """Whether it was fitted with an offset. If so, predictions need one; 0 says none."""
        return self._fit.has_offset

    @property
    def log_likelihood(self) -> float:
        """Without penalties; with `trials`, including the binomial coefficients."""
        return self._fit.log_likelihood

    @property
    def n_iter(self) -> int:
        """The number of steps taken."""
        return self._fit.n_iter

    @property
    def converged(self) -> bool:
        """Whether the objective is within `tol` of its least value."""
        return self._fit.converged

    @property
    def aliased(self) -> Mask:
        """The coefficients fixed at 0 because their columns depend on earlier ones."""
        return self._like_coef(self._fit.aliased)

    @property
    def separated(self) -> Mask:
        """Coefficients with no finite estimate. Their values only take predictions to a limit."""
        return self._like_coef(self._fit.separated)

    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """The linear predictors: log-odds of shape (n,) for two classes, or else shape (n, K)."""
        return self._predict_anywhere(X, offset, LINEAR_PREDICTORS)

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Each class's probability, shape (n, K)."""
        return self._predict_anywhere(X, offset, PROBABILITIES)

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Each class's log-probability, shape (n, K), accurate however small."""
        return self._predict_anywhere(X, offset, LOG_PROBABILITIES)

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """The most probable label for each row."""
        eta: Any = self._predict_anywhere(X, offset, LINEAR_PREDICTORS)
        if type(eta) is np.ndarray:
            return self._fit.family.label(eta)
        return eta.map_blocks(  # type: ignore[no-any-return]
            self._fit.family.label, drop_axis=list(range(1, eta.ndim)), meta=self.classes[:0]
        )

    def relative_to(self, label: Any) -> "Model":
        """The same model, with that class's coefficients and intercept at zero.

        A model of two classes is already relative to the first.
        """
        fit, classes = self._fit, list(self.classes)
        if label not in classes:
            raise ValueError(f"label {label!r} is not a class: {quoted(classes)}")
        family, w, separated = fit.family.relative_to(classes.index(label), fit.w, fit.separated)
        if fit.has_offset and family is not fit.family:
            raise ValueError(
                "the model's offset is added to the log-odds of its event, so the classes cannot "
                f"change places: fit again with classes=[{quoted(family.classes)}] and -offset"
            )
        return Model(fit._replace(family=family, w=w, separated=separated))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `load` reads in this and every later version."""
        write(self._fit, path)

    def __getstate__(self) -> dict[str, Any]:
        return to_record(self._fit)

    def __setstate__(self, record: dict[str, Any]) -> None:
        self._fit = from_record(record)

    def __repr__(self) -> str:
        caveat = "" if self.converged else ", not converged"
        return (
            f"<Model: {self._layout.n_columns} features, {len(self.classes)} classes, "
            f"log-likelihood {self.log_likelihood:.6g}{caveat}>"
        )

    @property
    def _layout(self) -> Layout:
        return Layout.of(self._fit.w)

    def _like_coef(self, array: NDArray[Any] | None) -> NDArray[Any]:
        """None is a mask with no marks."""
        layout = self._layout
        slopes = layout.slopes(layout.zeros(dtype=bool) if array is None else array)
        return read_only(self._fit.family.shown(slopes))

    def _require_offset(self, offset: Any) -> None:
        if offset is None and self._fit.has_offset:
            raise ValueError(
                "the model was fitted with an offset, so needs one for these rows: "
                "pass offset=..., or offset=0 for none"
            )

    def _predict_anywhere(self, X: Any, offset: Any, output: "core.Output") -> Floats:
        self._require_offset(offset)
        if offset is not None:
            check_aligned(X=X, offset=offset)
        if type(X) is not np.ndarray and is_dask(X):
            from .._inputs.dask.predict import predict_lazily

            return predict_lazily(self, X, offset, output)
        return self._predict(X, offset, output)

    def _predict(self, X: Any, offset: Any, output: "core.Output", n_threads: int = 0) -> Floats:
        fit = self._fit
        design, names = read_fitted(X, self._layout.n_columns, fit.names)
        if offset is not None:
            offset = read_offset(offset, design.n_rows, fit.family)
        return fit.family.predict(design, fit.w, offset, output, n_threads, names)


@public
def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote."""
    return Model(read(path))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


def model_of(data: Data, result: Estimate) -> Model:
    solution, problem = result.solution, (data.family, data.names, data.has_offset)
    summary = data.log_constant() - solution.loss, solution.n_iter, solution.converged
    return Model(Fit(*problem, solution.w, *summary, result.aliased, result.separated))
