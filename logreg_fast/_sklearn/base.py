"""What both estimators do around a fit: reading, routing, callbacks, pickling and export."""

from copy import deepcopy
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn import exceptions, get_config
from sklearn.base import ClassifierMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._base import warnings
from .._base.libraries import is_dask, unwrapped
from .._base.types import Array
from .._inputs.data import read_data
from .._problem.data import LocalData
from .._results.order import order_for
from .._results.saved_terms import encoding_record, read_encoding
from .parameters import with_defaults_unset
from .predictor import Predictor
from .screening import VALIDATION, is_plain, screened, screened_labels
from .tables import is_table

PICKLE_VERSION = 2  # pickles of the first have no such entry
SHARED_PARAMETERS = ("fit_intercept", "class_weight", "tol", "max_iter", "random_state", "verbose")


class ConvergenceWarning(warnings.ConvergenceWarning, exceptions.ConvergenceWarning):  # type: ignore[misc]
    """A filter on either library's class catches it."""


class Classifier(Predictor):
    """A subclass defines `_fit`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {}  # a fit checks each as it reads it
    set_callbacks = CallbackSupportMixin.set_callbacks  # which every `solver` supports

    def __sklearn_tags__(self) -> Any:
        """Past those of scikit-learn's class, which depend on `solver`."""
        tags = ClassifierMixin.__sklearn_tags__(self)
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        record = {"_encoding": encoding_record(self._encoding)} if self._encoding else {}
        return {**super().__getstate__(), **record, "_version": PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state) if "_version" in state else with_defaults_unset(state)
        state.pop("_version", None)
        record = state.get("_encoding")
        super().__setstate__(state | {"_encoding": read_encoding(record)} if record else state)

    def _fit(self, X: Any, y: Any, sample_weight: Any, routed: Any) -> None:
        raise NotImplementedError

    def _run_fit(self, X: Any, y: Any, sample_weight: Any, params: dict[str, Any]) -> Self:
        routed = self._route("fit", sample_weight, params)
        with warnings.convergence_category.set(ConvergenceWarning):
            fit = self._fit_as_task if hasattr(self, "_skl_callbacks") else self._fit
            fit(X, y, sample_weight, routed)
        return self

    @with_callbacks  # type: ignore[untyped-decorator]
    def _fit_as_task(self, X: Any, y: Any, sample_weight: Any, routed: Any) -> None:
        """Callbacks see the whole fit as one task, since its steps are taken in the core."""
        task, given = self._init_callback_context(), {"estimator": self, "X": X, "y": y}
        metadata = routed["callback"] if routed else self._get_manual_callback_params(sample_weight)
        task.call_on_fit_task_begin(**given, metadata=metadata["on_fit_task_begin"])
        self._fit(X, y, sample_weight, routed)
        task.call_on_fit_task_end(
            **given, metadata=metadata["on_fit_task_end"], reconstruction_attributes={}
        )

    def _route(self, method: str, sample_weight: Any, params: dict[str, Any]) -> Any:
        """The keywords for each object that asked for some; None if none are routed."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if (weights or params) and get_config()["enable_metadata_routing"]:
            return process_routing(self, method, **weights, **params)
        if params:
            raise ValueError(
                f"passing {sorted(params)} to {method} is only supported if "
                "enable_metadata_routing=True, which sklearn.set_config sets"
            )
        return None

    def _exported(self, kind: type, **own_parameters: Any) -> Any:
        """A new one of scikit-learn's estimators, with copies of the fitted attributes."""
        check_is_fitted(self, "coef_")
        if self._encoding:
            raise ValueError(
                "the fit has factors or vectors, which scikit-learn's estimator cannot read: "
                "encode X first, as OneHotEncoder does in a Pipeline, and fit again"
            )
        shared = {name: getattr(self, name) for name in SHARED_PARAMETERS}
        exported = kind(**deepcopy(shared | own_parameters))
        fitted = {k: v for k, v in vars(self).items() if k.endswith("_") and k != "coef_names_"}
        for name, value in deepcopy(fitted).items():  # `C_` and `Cs_` are properties there
            setattr(exported, f"_{name}" if name in ("C_", "Cs_") else name, value)
        return exported

    def _read(
        self, X: Any, y: Any, intercept: bool, penalised: bool
    ) -> tuple[Any, Array, LocalData]:
        """X and y as `validate_data` gives them, which would cost more than a small fit."""
        if is_plain(X) and type(y) is np.ndarray and y.shape == X.shape[:1]:
            self.n_features_in_ = X.shape[1]
            if hasattr(self, "feature_names_in_"):
                del self.feature_names_in_
        elif is_dask(X):  # scikit-learn would compute X and y apart, and their rows might not match
            raise TypeError(f"{type(self).__name__} needs X in memory: for Dask, use lf.fit")
        elif is_table(X):
            X, y = validate_data(self, unwrapped(X), screened_labels(y), skip_check_array=True)
            y = column_or_1d(y, warn=True)
        else:
            X, y = validate_data(self, screened(X), screened_labels(y), **VALIDATION)
        if y.dtype.kind not in "biufU" or (y.dtype.kind == "f" and (np.floor(y) < y).any()):
            check_classification_targets(y)
        data = cast(LocalData, read_data(X, y, intercept=intercept, penalty_factor=int(penalised)))
        if not data.encoding and hasattr(self, "feature_names_in_"):
            data.names = tuple(self.feature_names_in_)
        return X, y, data

    def _store_fit(self, w: Array, data: LocalData) -> None:
        """With what predictions need to read an X like the one that was fitted."""
        for name in ("_encoding", "coef_names_"):
            self.__dict__.pop(name, None)
        if data.encoding:
            self._encoding = data.encoding
        if data.names or data.encoding:
            self.coef_names_ = np.array(data.names or (), object)
        self._store(w, data)

    def _store(self, w: Array, data: LocalData) -> Self:
        layout, self.classes_ = data.layout, data.classes
        self.coef_ = layout.slopes(w).copy(order_for(w))
        self.intercept_ = layout.intercepts(w).copy()
        return self
