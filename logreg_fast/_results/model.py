"""A fitted model and its predictions."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.messages import listing
from .._base.types import Floats, Mask, Names
from .._estimating.estimate import Estimate
from .._inputs.arrays import check_aligned
from .._inputs.features import is_dask, read_fitted
from .._inputs.response import read_offset
from .._native import core
from .._problem.data import Data
from .._problem.design import design_of, refuse_overflow
from .._solving.newton import CONVERGED

SCORES, PROBABILITIES, LOG_PROBABILITIES = core.Output


class Model:
    """A fitted logistic regression. It is immutable, and holds no training data.

    Get one from `fit` or `load`. Predictions take any X that `fit` takes, with the fitted columns.
    """

    __slots__ = (
        "_aliased",
        "_classes",
        "_converged",
        "_feature_names",
        "_has_offset",
        "_log_likelihood",
        "_n_iter",
        "_separated",
        "_w",
    )

    def __init__(
        self,
        w: Floats,
        classes: NDArray[Any],
        feature_names: Names,
        log_likelihood: float,
        n_iter: int,
        converged: bool,
        aliased: Mask | None = None,
        separated: Mask | None = None,
        *,
        has_offset: bool = False,
    ) -> None:
        # `w` and the masks have a row for each score, with the intercept first.
        self._w, self._classes, self._feature_names = w, classes, feature_names
        self._log_likelihood, self._n_iter, self._converged = log_likelihood, n_iter, converged
        self._aliased, self._separated, self._has_offset = aliased, separated, has_offset

    @property
    def coef(self) -> Floats:
        """Shape (p,) for two classes; (K, p) for more, summing to zero where nothing fixes it."""
        return self._like_coef(self._w)

    @property
    def intercept(self) -> Any:
        """A float for two classes; shape (K,) for more."""
        return float(self._w[0, 0]) if len(self._w) == 1 else read_only(self._w[:, 0])

    @property
    def classes(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        return read_only(self._classes)

    @property
    def feature_names(self) -> Names:
        """The column names, if X had any."""
        return self._feature_names

    @property
    def has_offset(self) -> bool:
        """Whether it was fitted with an offset. If so, predictions need one; 0 says none."""
        return self._has_offset

    @property
    def log_likelihood(self) -> float:
        """Without penalties; with `trials`, including the binomial coefficients."""
        return self._log_likelihood

    @property
    def n_iter(self) -> int:
        """The number of steps taken."""
        return self._n_iter

    @property
    def converged(self) -> bool:
        """Whether the objective is within `tol` of its least value."""
        return self._converged

    @property
    def aliased(self) -> Mask:
        """The coefficients fixed at 0 because their columns depend on earlier ones."""
        return self._like_coef(self._filled(self._aliased))

    @property
    def separated(self) -> Mask:
        """Coefficients with no finite estimate. Their values only take predictions to a limit."""
        return self._like_coef(self._filled(self._separated))

    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """The scores: log-odds of shape (n,) for two classes, or shape (n, K) for more."""
        return self._predict_anywhere(X, offset, SCORES)

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Each class's probability, shape (n, K)."""
        return self._predict_anywhere(X, offset, PROBABILITIES)

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Each class's log-probability, shape (n, K), accurate however small."""
        return self._predict_anywhere(X, offset, LOG_PROBABILITIES)

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """The most probable label for each row."""
        scores: Any = self._predict_anywhere(X, offset, SCORES)
        if type(scores) is np.ndarray:
            return self._label(scores)
        return scores.map_blocks(  # type: ignore[no-any-return]
            self._label, drop_axis=list(range(1, scores.ndim)), meta=self._classes[:0]
        )

    def relative_to(self, label: Any) -> "Model":
        """The same model, with that class's coefficients and intercept at zero.

        A model of two classes is already relative to the first.
        """
        w, classes, separated = self._w, self._classes, self._separated
        if label not in list(classes):
            known = listing(list(map(repr, classes.tolist())))
            raise ValueError(f"label {label!r} is not a class: {known}")
        k = list(classes).index(label)
        if len(classes) > 2:
            w = w - w[k]
            if separated is not None:
                separated = (separated | separated[k]) & (np.arange(len(w)) != k)[:, None]
        elif k == 1:
            w, classes = -w, classes[::-1]
        summary = self._log_likelihood, self._n_iter, self._converged, self._aliased, separated
        return Model(w, classes, self._feature_names, *summary, has_offset=self._has_offset)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `load` reads in this and every later version."""
        from .storage import save

        save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        from .storage import from_record, to_record

        return from_record, (to_record(self),)

    def __repr__(self) -> str:
        caveat = "" if self._converged else ", not converged"
        return (
            f"<Model: {self._w.shape[1] - 1} features, {len(self._classes)} classes, "
            f"log-likelihood {self._log_likelihood:.6g}{caveat}>"
        )

    def _filled(self, mask: Mask | None) -> Mask:
        return np.zeros(self._w.shape, bool) if mask is None else mask

    def _like_coef(self, array: NDArray[Any]) -> NDArray[Any]:
        return read_only(array[0, 1:] if len(array) == 1 else array[:, 1:])

    def _label(self, scores: Floats) -> NDArray[Any]:
        return self._classes.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def _require_offset(self, offset: Any) -> None:
        if offset is None and self._has_offset:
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
        matrix, names = read_fitted(X, self._w.shape[1] - 1, self._feature_names)
        if offset is not None:
            offset = read_offset(offset, matrix.shape[0], self._classes)
        result, finite = core.predict(design_of(matrix), self._w, offset, output, n_threads)
        if not finite:
            refuse_overflow(matrix, names)
        return result


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


def model_of(data: Data, result: Estimate) -> Model:
    solution = result.solution
    return Model(
        solution.w,
        data.classes,
        data.names,
        data.log_constant() - solution.loss,
        solution.n_iter,
        solution.status == CONVERGED,
        result.aliased,
        result.separated,
        has_offset=data.has_offset,
    )
