"""The estimator that chooses its own penalty."""

from copy import copy
from functools import partial
from inspect import signature
from itertools import chain, product
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._base.public import public
from .._base.types import Array, Floats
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
from .classifier import Classifier, LogisticRegression
from .parameters import DEFAULT_COUNT, read_limits, weigh, with_every_class

REMEDIES = Remedies(penalty="alphas above 0 or finite Cs")


@public
class LogisticRegressionCV(Classifier):
    """scikit-learn's `LogisticRegressionCV`, with log-loss scoring and non-legacy attributes.

    Args:
        alphas: The values of `alpha` to try, or how many to spread from 1e4 to 1e-4.
        Cs: The same for `C`, from 1e-4 to 1e4. Change only one of the two from its default.
        l1_ratios: The values of `l1_ratio` to try.
        cv: A count, a splitter or (train, test) pairs. By default, 5 stratified folds.
        scoring: A name or a scorer, which `score` uses too. None is accuracy.
        refit: Fit all the rows at the best values, rather than average each fold's best fit.
        use_legacy_attributes: Must be False. The others are as for `LogisticRegression`.
    """

    alphas: Any = DEFAULT_COUNT  # for a model that 0.1.0 pickled

    def __init__(
        self,
        *,
        alphas: Any = DEFAULT_COUNT,
        Cs: Any = DEFAULT_COUNT,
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
        if flag(self.use_legacy_attributes, "use_legacy_attributes"):
            raise ValueError("use_legacy_attributes must be False: there are no legacy attributes")
        settings, refit = read_limits(self.tol, self.max_iter), flag(self.refit, "refit")
        self._scorer()  # so that a wrong name is refused before any fit
        split_params, score_params = self._route("fit", sample_weight, params)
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
        return self._store_fit(best, data)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **score_params: Any) -> float:
        """The value of `scoring`: by default, minus the log loss."""
        routed = self._route("score", sample_weight, score_params)[1]
        return float(self._scorer()(self, X, y, **routed))

    def get_metadata_routing(self) -> Any:
        """Route metadata to `cv` and `scoring`."""
        splitting = MethodMapping().add(caller="fit", callee="split")
        scoring = MethodMapping().add(caller="fit", callee="score")
        scoring.add(caller="score", callee="score")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(splitter=self.cv, method_mapping=splitting)
        return router.add(scorer=self._scorer(), method_mapping=scoring)

    def _scorer(self) -> Any:
        return get_scorer("accuracy" if self.scoring is None else self.scoring)

    def _route(self, method: str, sample_weight: Any, params: dict[str, Any]) -> tuple[Any, Any]:
        """The keywords for the splitter, and those for the scorer."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, method, **weights, **params)
            return routed.splitter.split if method == "fit" else {}, routed.scorer.score
        if params:
            remedy = "sklearn.set_config(enable_metadata_routing=True)"
            raise ValueError(f"{method} takes {sorted(params)} only after {remedy}")
        return {}, weights

    def _score_fold(self, w: Floats, rows: LocalData, fold: Fold, params: dict[str, Any]) -> Any:
        """The usual scores take one pass for all the fits. Any other scorer sees each in turn."""
        if self.scoring in ("neg_log_loss", "accuracy", None):
            held_out = weigh(rows, params.get("sample_weight")), fold.test, fold.number, chain(*w)
            if self.scoring == "neg_log_loss":
                return -judge(*held_out, log_loss)
            return 1 - judge(*held_out, error_rate)
        test, scorer, scores = rows.take_rows(fold.test), _told(self._scorer(), rows.classes), []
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


def _told(scorer: Any, classes: Array) -> Any:
    """Name the event and every class to a metric with `labels`: held-out rows may lack a class.

    A scorer has no public way to show its metric, or to take another keyword.
    """
    accepted = signature(scorer._score_func).parameters if hasattr(scorer, "_score_func") else ()
    if "labels" not in accepted:
        return scorer
    event = {"pos_label": classes[1]} if len(classes) == 2 and "pos_label" in accepted else {}
    told = copy(scorer)
    told._kwargs = {"labels": classes} | event | scorer._kwargs
    return told
