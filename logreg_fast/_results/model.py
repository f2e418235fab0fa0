"""A fitted model and its predictions."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from .._base.libraries import is_dask, is_sparse
from .._base.messages import counted, quoted
from .._base.public import public
from .._base.types import Array, Floats, Mask, Names
from .._estimating.estimate import Estimate
from .._inputs.arrays import as_finite, as_real, check_aligned
from .._inputs.features import read_fitted
from .._inputs.response import read_offset
from .._native import core
from .._problem.data import Data
from .._problem.family import Family, family_for
from .._problem.layout import Layout
from .fitted import Fitted
from .order import order_for
lazy from .._inputs.dask.predict import predict_lazily
lazy from .._inputs.matched import labels_in, read_sets
lazy from .._problem.matched import Conditional, against_rivals, favourites
lazy from .absorbed import Lookup, at_limits, kept_of, negated
lazy from .storage import from_record, to_record, write_record


@public
@dataclass(frozen=True, eq=False, repr=False)
class Model(Fitted[float, int, bool]):
    """A fitted logistic regression, from `fit` or `load`. It is immutable, and holds no data.

    Predictions take any X that `fit` takes, with the fitted columns (`feature_names`, if they had
    names). If the model `has_offset` they need one too; 0 says none. If it has `absorbed` effects
    they need `absorb`, or the columns that the fit named. A matched model likewise needs `matched`,
    and gives each row's chance of being its set's one event.

    Attributes:
        coef: Shape (p,) for two classes; (K, p) for more.
        intercept: A float for two classes; shape (K,) for more. It is 0 if none was fitted.
        classes: The labels, in the order of `predict_proba`'s columns; [0, 1] for proportions and
            counts.
        feature_names: A name for each coefficient, such as ``region[T.west]``; None if X had none.
        has_offset: Whether it was fitted with an offset that is not all 0.
        log_likelihood: Without penalties. With `trials`, it includes the binomial coefficients.
        n_iter: The steps taken.
        converged: Whether the objective is within `tol` of its least value, or of its limit if the
            rows are separated.
    """

    _aliased: Mask | None = None
    _separated: Mask | None = None
    _absorbed: list[Any] | None = None  # of `Kept`

    @property
    def absorbed(self) -> Mapping[str, Mapping[Any, float]]:
        """By the name of each absorbed factor, its levels' effects on the log-odds.

        A level that was left out has -inf or inf. Of several factors, the one with the most levels
        takes the place of the intercept, and each other is relative to its first level.
        """
        return self._lookup.shown if self._absorbed else {}

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self._absorbed or [])

    @property
    def aliased(self) -> Mask:
        """The coefficients fixed at 0 because their columns depend on earlier ones."""
        return self._like_coef(self._aliased)

    @property
    def separated(self) -> Mask:
        """Coefficients with no finite estimate. Their values only take predictions to a limit."""
        return self._like_coef(self._separated)

    def decision_function(
        self, X: Any, *, offset: Any = None, matched: Any = None, absorb: Any = None
    ) -> Floats:
        """The linear predictors: log-odds of shape (n,) for two classes, or else shape (n, K).

        For an ordinal or a matched model they are ``X @ coef + offset``, whatever the sets.
        """
        if not self._family.name:
            return self._output(X, offset, matched, absorb, core.Output.PREDICTORS)
        self._labels(X, absorb)
        return self._predict(X, offset, core.Output.PREDICTORS) - self._layout.intercepts(self._w)

    def predict_proba(
        self, X: Any, *, offset: Any = None, matched: Any = None, absorb: Any = None
    ) -> Floats:
        """Each class's probability, shape (n, K)."""
        return self._output(X, offset, matched, absorb, core.Output.PROBABILITIES)

    def predict_log_proba(
        self, X: Any, *, offset: Any = None, matched: Any = None, absorb: Any = None
    ) -> Floats:
        """Each class's log-probability, shape (n, K), accurate however small."""
        return self._output(X, offset, matched, absorb, core.Output.LOG_PROBABILITIES)

    def predict(
        self, X: Any, *, offset: Any = None, matched: Any = None, absorb: Any = None
    ) -> Array:
        """The most probable label for each row; if matched, the event for each set's likeliest."""
        if self._family.name == "matched":
            sets, z = (
                self._sets(X, matched),
                self.decision_function(X, offset=offset, absorb=absorb),
            )
            return self.classes.take(favourites(z, read_sets(sets, len(z))[1]))
        eta: Any = self._output(X, offset, matched, absorb, core.Output.PREDICTORS)
        if type(eta) is np.ndarray:
            return self._family.label(eta)
        options = {"drop_axis": list(range(1, eta.ndim)), "meta": self.classes[:0]}
        return cast(Array, eta.map_blocks(self._family.label, **options))

    def relative_to(self, label: Any) -> Model:
        """The same model, with that class's parameters at zero, as the first of two already is."""
        if label not in (classes := list(self.classes)):
            raise ValueError(f"label {label!r} is not a class: {quoted(classes)}")
        family, w, marks = self._family.relative_to(classes.index(label), self._w, self._separated)
        if self.has_offset and family is not self._family:
            raise ValueError(
                "the model's offset is added to the log-odds of its event, so the classes cannot "
                f"change places: fit again with classes=[{quoted(family.classes)}] and -offset"
            )
        effects = self._absorbed
        if effects and family is not self._family:
            effects = negated(effects)
        return replace(self, _family=family, _w=w, _separated=marks, _absorbed=effects)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `load` reads in this and every later version."""
        write_record(to_record(vars(self)), path)

    def __getstate__(self) -> dict[str, Any]:
        return to_record(vars(self))

    def __setstate__(self, record: dict[str, Any]) -> None:
        vars(self).update(from_record(record))

    def __repr__(self) -> str:
        return (
            f"<Model: {self._layout.n_columns} features, {len(self.classes)} classes, "
            f"log-likelihood {self.log_likelihood:.6g}{', not converged' * (not self.converged)}>"
        )

    def _predict(self, X: Any, offset: Any, output: core.Output, n_threads: int = 0) -> Floats:
        if offset is not None or self.has_offset:
            check_aligned(X=X, offset=self._offset(offset))
        elif self._encoding is None and not self._family.n_own:
            result = core.predict_few(X, self._w, output, self._family.link)
            if result is not None:
                return result
        if type(X) is not np.ndarray and is_dask(X):
            return predict_lazily(self, X, offset, output)
        design, names = read_fitted(X, self._layout.n_columns, self.feature_names, self._encoding)
        if offset is not None:
            offset = read_offset(offset, design.n_rows, self._family)
        return self._family.predict(design, self._w, offset, output, n_threads, names)

    def _output(
        self, X: Any, offset: Any, matched: Any, absorb: Any, output: core.Output
    ) -> Floats:
        if matched is not None or self._family.name == "matched":
            sets = self._sets(X, matched)
            eta = self.decision_function(X, offset=offset, absorb=absorb)
            log_odds = against_rivals(eta, read_sets(sets, len(eta))[1])
            return self._family.inverse_link(log_odds[:, None], output)
        if absorb is None and not self._absorbed:
            return self._predict(X, offset, output)
        labels = self._labels(X, absorb)
        if not self._layout.n_columns and not self._encoding:  # a frame has only the labels
            X = np.empty((len(next(iter(labels.values()))), 0))
        eta = self._predict(X, offset, core.Output.PREDICTORS)
        eta += self._lookup.effects(self._lookup.find(labels, len(eta)))
        return eta if output is core.Output.PREDICTORS else at_limits(self._family, eta, output)

    def _sets(self, X: Any, matched: Any) -> Any:
        """The label of each row's set; by default, from the column that the fit named."""
        if not isinstance(self._family, Conditional):
            raise ValueError("matched is given, but the model was not fitted to matched sets")
        if matched is None and (matched := self._family.column) is None:
            raise ValueError(
                "the model was fitted to matched sets, so needs matched=... for these rows"
            )
        check_aligned(X=X, matched=matched)
        return labels_in(X, matched)

    def _labels(self, X: Any, absorb: Any) -> dict[str, Any]:
        """Of each absorbed factor, for X's rows."""
        if absorb is not None and not self._absorbed:
            raise ValueError("absorb is given, but the model has no absorbed effects")
        return self._lookup.labels(X, absorb) if self._absorbed else {}

    def _for_columns_of(self, data: Data) -> Floats:
        """Its parameters, matched by name if either came from a table. A new level's are 0."""
        if (self._family.name, self._family.n_own) != (data.family.name, data.family.n_own):
            raise ValueError("start is a model of another kind, or with other classes")
        if not ((self._encoding or data.encoding) and self.feature_names and data.names):
            return self._w
        known = {name: j for j, name in enumerate(self.feature_names)}
        columns = np.array([known.get(name, -1) for name in data.names])
        slopes = np.where(columns < 0, 0, self._layout.slopes(self._w)[:, columns])
        return self._layout.with_slopes(self._w, slopes)

    def _offset(self, given: Any) -> Any:
        if given is None and self.has_offset:
            raise ValueError(
                "the model was fitted with an offset, so needs one for these rows: "
                "pass offset=..., or offset=0 for none"
            )
        return 0.0 if given is None else given

    def _one_offset(self, given: Any) -> Floats:
        """That of a curve or a boundary, which has no rows: a number, or one for each class."""
        if self._absorbed:
            raise ValueError("the model has absorbed effects, so has no one curve or boundary")
        self._family.require_softmax("a curve or a boundary")
        values, shape = as_real(self._offset(given), "offset"), self._family.row_shape
        if values.shape not in ((), shape):
            raise ValueError(
                f"offset must be one number{' for each class' * len(shape)} here, since no rows go "
                f"with it, but has shape {values.shape}"
            )
        return as_finite(values, "offset", shape, "class")

    def _require_one_column(self, what: str) -> None:
        if self.coef.shape != (1,):
            raise ValueError(
                f"{what} needs two classes and one column, but the fit has {len(self.classes)} "
                f"classes and {counted(self._layout.n_columns, 'column')}"
            )


def model_of(data: Data, result: Estimate) -> Model:
    """Past `__init__`, which in a frozen class would add a tenth to a small fit."""
    model, solution = object.__new__(Model), result.solution
    vars(model).update(
        _family=data.family.at(solution.w),
        feature_names=data.names,
        has_offset=data.has_offset,
        _w=np.asarray(solution.w, order=order_for(solution.w)),
        log_likelihood=data.log_constant() - solution.loss,
        n_iter=solution.n_iter,
        converged=solution.converged,
        _encoding=data.encoding,
        _aliased=result.aliased,
        _separated=result.separated,
        _absorbed=result.effects and kept_of(result.effects),
    )
    return model


def read_attributes(estimator: Any) -> tuple[Family, Names, Layout, Floats]:
    """The model in any scikit-learn classifier now: users assign to its `coef_`, or sparsify it."""
    coef, family = estimator.coef_, family_for(np.asarray(estimator.classes_))
    if type(coef) is not np.ndarray or coef.ndim != 2:
        coef = np.atleast_2d(coef.toarray() if is_sparse(coef) else coef)
    if len(coef) != family.n_predictors:
        raise ValueError(f"coef_ has shape {coef.shape}, for {len(family.classes)} classes_")
    attribute = "coef_names_" if getattr(estimator, "_encoding", None) else "feature_names_in_"
    names, layout = tuple(getattr(estimator, attribute, ())) or None, Layout(*coef.shape)
    return family, names, layout, layout.join(estimator.intercept_, coef)
