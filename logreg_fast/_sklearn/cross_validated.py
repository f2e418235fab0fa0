"""The estimator that chooses its own penalty."""

from copy import copy
from functools import partial
from inspect import signature
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._checks import Floats, flag, whole_number
from .._data import LocalData
from .._folds import Fold, read_folds
from .._jobs import run_jobs
from .._path import Grid, Path, fit_path
from .._scoring import HeldOut, error_rate, log_loss
from .._solve import Settings
from .base import Classifier
from .parameters import (
    read_l1_ratio,
    read_limits,
    read_strength,
    with_class_weight,
    with_every_class,
    with_sample_weight,
)
from .plain import LogisticRegression


class LogisticRegressionCV(Classifier):
    """scikit-learn's `LogisticRegressionCV`, with log-loss scoring and non-legacy attributes.

    Other parameters and attributes are as for `LogisticRegression`.

    Parameters
    ----------
    Cs : int or array
        The values of `C` to try, or how many to spread from 1e-4 to 1e4.
    l1_ratios : array
        The values of `l1_ratio` to try.
    cv : int, splitter or iterable of (train, test), optional
        By default, 5 stratified folds.
    scoring : str, scorer or None
        Higher is better. None is accuracy. `score` uses it too.
    refit : bool
        Fit all the rows at the best values, rather than average each fold's best fit.
    use_legacy_attributes : False

    Attributes
    ----------
    C_, l1_ratio_ : float
    Cs_, l1_ratios_ : array
    scores_, n_iter_ : array, shape (folds, l1_ratios, Cs)
    coefs_paths_ : array, shape (folds, l1_ratios, Cs, 1 or K, p + fit_intercept)
        Any intercept comes last.
    """

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = (0.0,),
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = "neg_log_loss",
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = False,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose `C_` and `l1_ratio_`, and fit. Routing takes `params` to `cv` and `scoring`."""
        if flag(self.use_legacy_attributes, "use_legacy_attributes"):
            raise ValueError("use_legacy_attributes must be False: there are no legacy attributes")
        settings, scorer = read_limits(self.tol, self.max_iter), self._scorer()
        split_params, score_params = self._route("fit", sample_weight, params)
        grids = self._read_grids()
        X, y = self._validate(X, y)
        rows = self._read_data(X, y)
        weighted = with_sample_weight(rows.response, sample_weight)
        data = rows.with_response(with_every_class(with_class_weight(weighted, self.class_weight)))
        pairs = check_cv(self.cv, y, classifier=True).split(X, y, **split_params)
        folds = read_folds(pairs, rows, y)

        jobs = [partial(self._fit_fold, fold, grid) for fold in folds for grid in grids]
        paths = run_jobs(jobs, data, settings)
        shape = len(folds), len(grids), len(self.Cs_)
        w = np.reshape([path._w for path in paths], (*shape, data.n_scores, -1))
        self.n_iter_ = np.reshape([path.n_iter for path in paths], shape).astype(np.int32)
        self.coefs_paths_ = np.roll(w, -1, axis=-1) if self.fit_intercept else w[..., 1:]
        self.scores_ = np.empty(shape)
        for number, fold in enumerate(folds):
            fits = w[number].reshape(-1, *w.shape[3:])
            if self.scoring in ("neg_log_loss", "accuracy", None):
                scores = self._score_quickly(rows, fold, number, fits, score_params)
            else:
                scores = _score_each(scorer, rows, y, fold, fits, score_params)
            self.scores_[number] = scores.reshape(shape[1:])
        self._store(self._choose(data, w, settings), data.classes)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, **score_params: Any) -> float:
        """The value of `scoring`: by default, minus the log loss."""
        routed = self._route("score", sample_weight, score_params)[1]
        return float(self._scorer()(self, X, y, **routed))

    def get_metadata_routing(self) -> Any:
        """Route metadata to `cv` and `scoring`."""
        splitting = MethodMapping().add(caller="fit", callee="split")
        scoring = MethodMapping().add(caller="fit", callee="score")
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(splitter=self.cv, method_mapping=splitting)
            .add(scorer=self._scorer(), method_mapping=scoring.add(caller="score", callee="score"))
        )

    def _scorer(self) -> Any:
        return get_scorer("accuracy" if self.scoring is None else self.scoring)

    def _route(
        self, method: str, sample_weight: Any, params: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The keywords for the splitter, and those for the scorer."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, method, **weights, **params)
            return routed.splitter.split if method == "fit" else {}, routed.scorer.score
        if params:
            raise ValueError(
                f"{method} takes {sorted(params)} only after "
                "sklearn.set_config(enable_metadata_routing=True)"
            )
        return {}, weights

    def _read_grids(self) -> list[Grid]:
        """Set `Cs_` and `l1_ratios_`, and return a grid for each ratio."""
        if isinstance(self.Cs, Integral):
            Cs = np.logspace(-4, 4, whole_number(self.Cs, "Cs", 1))
        else:
            Cs = _read_list(self.Cs, "Cs")
        strengths = np.array([read_strength(C, "Cs") for C in Cs])
        if self.penalty is None:
            raise ValueError("penalty=None leaves nothing to choose: use LogisticRegression")
        unused = self.l1_ratios is None or self.penalty in ("l1", "l2")
        given = [None] if unused else _read_list(self.l1_ratios, "l1_ratios")
        ratios = [read_l1_ratio(self.penalty, ratio, "l1_ratios") for ratio in given]
        self.Cs_, self.l1_ratios_ = Cs.astype(np.float64), np.array(ratios)
        return [Grid(strengths, ratio) for ratio in ratios]

    def _fit_fold(self, fold: Fold, grid: Grid, data: LocalData, settings: Settings) -> Path:
        training = data.with_response(with_every_class(fold.training(data.response)))
        return fit_path(training, self._penalty_shape(), grid, settings, lambda: None)

    def _score_quickly(
        self, rows: LocalData, fold: Fold, number: int, fits: Floats, params: dict[str, Any]
    ) -> Floats:
        weighted = with_sample_weight(rows.response, params.get("sample_weight"))
        held_out = HeldOut(rows.with_response(weighted), fold.test, number)
        if self.scoring == "neg_log_loss":
            return -held_out.losses(fits, log_loss)
        return 1 - held_out.losses(fits, error_rate)

    def _choose(self, data: LocalData, w: Floats, settings: Settings) -> Floats:
        """Set `C_` and `l1_ratio_`, and return the final parameters."""
        refit = flag(self.refit, "refit")
        scores = self.scores_.sum(axis=0, keepdims=True) if refit else self.scores_
        best = scores.swapaxes(1, 2).reshape(len(scores), -1).argmax(axis=1)  # ties: the first C
        Cs, ratios = np.divmod(best, len(self.l1_ratios_))
        self.C_, self.l1_ratio_ = float(self.Cs_[Cs].mean()), float(self.l1_ratios_[ratios].mean())
        mean: Floats = w[np.arange(len(w)), ratios, Cs].mean(axis=0)
        return self._solve(data, 1 / self.C_, self.l1_ratio_, settings, mean).w if refit else mean


def _read_list(values: Any, name: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.ndim != 1 or not len(array):
        raise ValueError(f"{name} must be a list of one or more numbers, but is {values!r}")
    return array


def _score_each(
    scorer: Any, rows: LocalData, y: NDArray[Any], fold: Fold, fits: Floats, params: dict[str, Any]
) -> Floats:
    """Give a scikit-learn scorer each fit in turn, as an estimator."""
    held_out = rows.X[fold.test], y[fold.test]
    params = {
        key: _safe_indexing(value, fold.test) if np.shape(value)[:1] == y.shape else value
        for key, value in params.items()
    }
    scorer, model, scores = _told_of(scorer, rows.classes), LogisticRegression(), []
    for w in fits:
        model._store(w, rows.classes)
        scores.append(scorer(model, *held_out, **params))
    return np.array(scores)


def _told_of(scorer: Any, classes: NDArray[Any]) -> Any:
    """Name the event and every class to a metric with `labels`: held-out rows may lack a class."""
    accepted = signature(scorer._score_func).parameters if hasattr(scorer, "_score_func") else ()
    if "labels" not in accepted:
        return scorer
    event = {"pos_label": classes[1]} if len(classes) == 2 and "pos_label" in accepted else {}
    told = copy(scorer)
    told._kwargs = {"labels": classes} | event | scorer._kwargs
    return told
