"""The estimator that chooses its own penalty."""

from copy import copy
from functools import partial
from inspect import signature
from itertools import chain, product
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegressionCV as SklearnSearch
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted

from .._base.public import public
from .._base.types import Array, Floats
from .._base.warnings import convergence_category
from .._calls.path import fit_path
from .._estimating.pipeline import Remedies, fit_data
from .._inputs.folds import Fold, read_folds
from .._inputs.options import flag
from .._inputs.penalty import read_penalty
from .._problem.data import LocalData
from .._results.stacks import Path
from .._selection.scoring import error_rate, judge, log_loss
from .._solving.continuation import Grid
from .._solving.jobs import run_jobs
from .._solving.newton import Settings
from . import parameters
from .base import Classifier, ConvergenceWarning
from .classifier import LogisticRegression
from .parameters import is_unset, read_limits, weigh, with_every_class

REMEDIES = Remedies(penalty="alphas above 0 or finite Cs")


class Fitted:
    """An ordinary fitted attribute, where scikit-learn's class has a deprecated property."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, estimator: Any, owner: type) -> Any:
        raise AttributeError(f"{owner.__name__!r} object has no attribute {self.name!r}")


@public
class LogisticRegressionCV(Classifier, SklearnSearch):  # type: ignore[misc]
    """scikit-learn's `LogisticRegressionCV`, which scores by log loss unless told otherwise.

    Args:
        alphas: The values of `alpha` to try, or how many to spread from 1e4 to 1e-4.
        Cs: The same for `C`, from 1e-4 to 1e4. To give both is an error; neither means 10.
        l1_ratios: The values of `l1_ratio` to try.
        cv: A count, a splitter or (train, test) pairs. By default, 5 stratified folds.
        scoring: A name or a scorer, which `score` uses too. None is accuracy.
        refit: Fit all the rows at the best values, rather than average each fold's best fit.
        use_legacy_attributes: Give the fitted attributes the shapes of scikit-learn 1.9, with
            an entry for each class. The others are as for `LogisticRegression`.
    """

    scores_: Any  # an array, or else the legacy dictionary
    coefs_paths_: Any
    C_: Any = Fitted()
    Cs_: Any = Fitted()

    def __init__(
        self,
        *,
        alphas: Any = None,
        Cs: Any = None,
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
        self.penalty, self.alphas, self.Cs, self.l1_ratios = penalty, alphas, Cs, l1_ratios
        self.fit_intercept, self.class_weight = fit_intercept, class_weight
        self.tol, self.max_iter, self.use_legacy_attributes = tol, max_iter, use_legacy_attributes
        self.cv, self.scoring, self.refit = cv, scoring, refit
        self.dual, self.intercept_scaling, self.solver = dual, intercept_scaling, solver
        self.random_state, self.verbose, self.n_jobs = random_state, verbose, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose the penalty, and fit. Routing takes `params` to `cv` and `scoring`."""
        return self._run_fit(X, y, sample_weight, params)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **score_params: Any) -> float:
        """The value of `scoring`: by default, minus the log loss."""
        params = _for_scorer(self._route("score", sample_weight, score_params), sample_weight)
        check_is_fitted(self, "coef_")
        return float(_told(self._get_scorer(), **_event(self.classes_))(self, X, y, **params))

    def to_sklearn(self) -> SklearnSearch:
        """scikit-learn's own estimator with a copy of this fit, for tools that go by exact type."""
        check_is_fitted(self, "coef_")
        own = {name: getattr(self, name) for name in ("cv", "scoring", "refit", "n_jobs")}
        own |= {"alphas": self.alphas_, "l1_ratios": self.l1_ratios_}
        own |= {"use_legacy_attributes": True} if self._is_legacy() else {}
        return self._exported(SklearnSearch, **own)

    def get_metadata_routing(self) -> Any:
        """Route metadata to `cv`, `scoring` and callbacks."""
        return self._add_callback_routing(super().get_metadata_routing())

    def _fit(self, X: Any, y: Any, sample_weight: Any, routed: Any) -> None:
        settings, refit = read_limits(self.tol, self.max_iter), flag(self.refit, "refit")
        legacy = self._is_legacy()
        self._get_scorer()  # so that a wrong name is refused before any fit
        split_params = routed.splitter.split if routed else {}
        score_params = _for_scorer(routed, sample_weight)
        self.alphas_, self.Cs_ = parameters.read_strengths(self.alphas, self.Cs)
        self.l1_ratios_ = parameters.read_l1_ratios(self.penalty, self.l1_ratios)
        intercept = flag(self.fit_intercept, "fit_intercept")
        X, y, rows = self._read(X, y, intercept, bool(self.alphas_.any()))
        data = with_every_class(weigh(rows, sample_weight, self.class_weight))
        unit = read_penalty(data, intercept)
        pairs = check_cv(self.cv, y, classifier=True).split(X, y, **split_params)
        folds = read_folds(pairs, rows, y)

        def fit_fold(fold: Fold, grid: Grid, data: LocalData, settings: Settings) -> Path:
            training = with_every_class(data.with_response(fold.training(data.response)))
            with convergence_category.set(ConvergenceWarning):  # a thread has its own context
                return fit_path(training, unit, grid, settings, remedies=REMEDIES)

        grids = [Grid(self.alphas_, ratio) for ratio in self.l1_ratios_.tolist()]
        jobs = [partial(fit_fold, fold, grid) for fold in folds for grid in grids]
        paths, shape = run_jobs(jobs, data, settings), (len(folds), len(grids), len(self.alphas_))
        w = np.reshape([path._w for path in paths], shape + data.layout.shape)
        self.n_iter_ = np.reshape([path.n_iter for path in paths], shape).astype(np.int32)
        slopes, intercepts = data.layout.slopes(w), data.layout.intercepts(w)[..., None]
        self.coefs_paths_ = np.append(slopes, intercepts, -1) if unit.intercept else slopes
        scores = [self._score_fold(w[fold.number], rows, fold, score_params) for fold in folds]
        self.scores_ = np.reshape(scores, shape)
        best = self._choose(w, self.scores_.sum(axis=0, keepdims=True) if refit else self.scores_)
        if refit:
            penalty = unit.at(self.alpha_, self.l1_ratio_)
            best = fit_data(data, penalty, settings, best, remedies=REMEDIES).solution.w
        self._store_fit(best, data)
        if legacy:
            self._use_legacy_shapes()

    def _is_legacy(self) -> bool:
        legacy = self.use_legacy_attributes
        return not is_unset(legacy) and flag(legacy, "use_legacy_attributes")

    def _get_scorer(self) -> Any:
        return get_scorer("accuracy" if is_unset(self.scoring) else self.scoring)

    def _score_fold(self, w: Floats, rows: LocalData, fold: Fold, params: dict[str, Any]) -> Any:
        """The usual scores take one pass for all the fits. Any other scorer sees each in turn."""
        if self.scoring in ("neg_log_loss", "accuracy", None):
            held_out = weigh(rows, params.get("sample_weight")), fold.test, fold.number, chain(*w)
            if self.scoring == "neg_log_loss":
                return -judge(*held_out, log_loss)
            return 1 - judge(*held_out, error_rate)
        scorer = _told(self._get_scorer(), labels=rows.classes, **_event(rows.classes))
        test, scores = rows.take_rows(fold.test), []
        X, y = test.design.matrix, test.classes[test.response.y.astype(np.intp)]
        by_row = [key for key, value in params.items() if np.shape(value)[:1] == (rows.n_rows,)]
        params = params | {key: np.asarray(params[key])[fold.test] for key in by_row}
        grid = product(self.l1_ratios_, zip(self.alphas_, self.Cs_, strict=True))
        for (l1_ratio, (alpha, C)), fit in zip(grid, chain(*w), strict=True):
            model = LogisticRegression(alpha=alpha, C=C, l1_ratio=l1_ratio)._store(fit, rows)
            scores.append(scorer(model, X, y, **params))
        return scores

    def _choose(self, w: Floats, scores: Floats) -> Floats:
        """Set `alpha_`, `C_` and `l1_ratio_`, and return the mean of the folds' fits at them."""
        best = scores.swapaxes(1, 2).reshape(len(scores), -1).argmax(axis=1)  # ties: first alpha
        strengths, ratios = np.divmod(best, len(self.l1_ratios_))
        self.alpha_ = float(self.alphas_[strengths].mean())
        self.C_ = float(self.Cs_[strengths].mean())
        self.l1_ratio_ = float(self.l1_ratios_[ratios].mean())
        return np.asarray(w[np.arange(len(w)), ratios, strengths].mean(axis=0))

    def _use_legacy_shapes(self) -> None:
        """An entry for each class, or for the event of two, with `l1_ratios` after `alphas`."""
        classes = self.classes_[-len(self.coef_) :]
        ratios = 0 if is_unset(self.l1_ratios) else slice(None)  # None gives them no axis

        def legacy(array: Array) -> Array:
            return array.swapaxes(1, 2)[:, :, ratios]

        paths = np.moveaxis(self.coefs_paths_, -2, 0)
        self.coefs_paths_ = dict(zip(classes, map(legacy, paths), strict=True))
        self.scores_ = {label: legacy(self.scores_).copy() for label in classes}
        self.n_iter_ = legacy(self.n_iter_)[None]
        for name in ("alpha_", "C_", "l1_ratio_"):
            setattr(self, name, np.full(len(classes), getattr(self, name)))


def _for_scorer(routed: Any, sample_weight: Any) -> dict[str, Any]:
    """Without routing, the weights go to the scorer unasked."""
    if routed:
        return dict(routed.scorer.score)
    return {} if sample_weight is None else {"sample_weight": sample_weight}


def _event(classes: Array) -> dict[str, Any]:
    return {"pos_label": classes[1]} if len(classes) == 2 else {}


def _told(scorer: Any, **facts: Any) -> Any:
    """Give a metric those that it takes and lacks: the event, and classes that its rows may lack.

    A scorer has no public way to show its metric, or to take another keyword.
    """
    if not hasattr(scorer, "_score_func"):
        return scorer
    told, accepted = copy(scorer), signature(scorer._score_func).parameters
    told._kwargs = {name: fact for name, fact in facts.items() if name in accepted} | scorer._kwargs
    return told
