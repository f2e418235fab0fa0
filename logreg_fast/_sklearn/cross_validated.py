"""The estimator that chooses its own penalty."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._base.public import public
from .._base.types import Array, Floats
from .._calls.path import fit_path
from .._estimating.pipeline import Remedies
from .._inputs.folds import Fold, read_folds
from .._inputs.options import flag
from .._problem.data import LocalData
from .._results.stacks import Path
from .._solving.continuation import Grid
from .._solving.jobs import run_jobs
from .._solving.newton import Settings
from .base import Classifier
from .parameters import DEFAULT_COUNT, read_l1_ratios, read_limits, read_strengths
from .plain import LogisticRegression
from .scoring import SCORED_AT_ONCE, score_at_once, score_in_turn
from .weights import weigh, with_every_class


@public
class LogisticRegressionCV(Classifier):
    """scikit-learn's `LogisticRegressionCV`, with log-loss scoring and non-legacy attributes.

    Other parameters and attributes are as for `LogisticRegression`.

    Parameters
    ----------
    alphas : int or array
        The values of `alpha` to try, or how many to spread from 1e4 to 1e-4.
    Cs : int or array
        The same for `C`, from 1e-4 to 1e4. Change only one of the two from its default.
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
    alpha_, C_, l1_ratio_ : float
        Without `refit`, each is the mean of the folds' best values.
    alphas_, Cs_, l1_ratios_ : array
    scores_, n_iter_ : array, shape (folds, l1_ratios, alphas)
    coefs_paths_ : array, shape (folds, l1_ratios, alphas, 1 or K, p + fit_intercept)
        Any intercept comes last.
    """

    alphas: Any = DEFAULT_COUNT  # for a model that 0.1.0 pickled
    _remedies = Remedies(penalty="alphas above 0 or finite Cs")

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
        self.alphas = alphas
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
        """Choose the penalty, and fit. Routing takes `params` to `cv` and `scoring`."""
        if flag(self.use_legacy_attributes, "use_legacy_attributes"):
            raise ValueError("use_legacy_attributes must be False: there are no legacy attributes")
        settings = read_limits(self.tol, self.max_iter)
        self._scorer()  # so that a wrong name is refused before any fit
        split_params, score_params = self._route("fit", sample_weight, params)
        self.alphas_, self.Cs_ = read_strengths(self.alphas, self.Cs)
        self.l1_ratios_ = read_l1_ratios(self.penalty, self.l1_ratios)
        X, y = self._validate(X, y)
        rows = self._read_data(X, y)
        data = weigh(rows, sample_weight, self.class_weight)
        pairs = check_cv(self.cv, y, classifier=True).split(X, y, **split_params)
        folds = read_folds(pairs, rows, y)

        grids = [Grid(self.alphas_, ratio) for ratio in self.l1_ratios_.tolist()]
        jobs = [partial(self._fit_fold, fold, grid) for fold in folds for grid in grids]
        paths = run_jobs(jobs, data, settings)
        shape = len(folds), len(grids), len(self.alphas_)
        w = np.reshape([path._w for path in paths], (*shape, *data.layout.shape))
        self.n_iter_ = np.reshape([path.n_iter for path in paths], shape).astype(np.int32)
        slopes, intercepts = data.layout.slopes(w), data.layout.intercepts(w)[..., None]
        self.coefs_paths_ = np.append(slopes, intercepts, -1) if self.fit_intercept else slopes
        scores = [self._score_fold(w[fold.number], rows, fold, score_params) for fold in folds]
        self.scores_ = np.reshape(scores, shape)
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

    def _fit_fold(self, fold: Fold, grid: Grid, data: LocalData, settings: Settings) -> Path:
        training = data.with_response(with_every_class(fold.training(data.response)))
        return fit_path(training, self._unit_penalty(), grid, settings, remedies=self._remedies)

    def _score_fold(self, w: Floats, rows: LocalData, fold: Fold, params: dict[str, Any]) -> Floats:
        if self.scoring in SCORED_AT_ONCE:
            return score_at_once(self.scoring, chain(*w), rows, fold, params.get("sample_weight"))
        models = self._as_estimators(w, rows.classes)
        return score_in_turn(self._scorer(), models, rows, fold, params)

    def _as_estimators(self, w: Floats, classes: Array) -> Iterator[LogisticRegression]:
        """A fold's fits, for a scorer, which may read the penalty by either name."""
        for l1_ratio, path in zip(self.l1_ratios_, w, strict=True):
            for alpha, C, fit in zip(self.alphas_, self.Cs_, path, strict=True):
                model = LogisticRegression(alpha=alpha, C=C, l1_ratio=l1_ratio)
                model._store(fit, classes)
                yield model

    def _choose(self, data: LocalData, w: Floats, settings: Settings) -> Floats:
        """Set `alpha_`, `C_` and `l1_ratio_`, and return the final parameters."""
        refit = flag(self.refit, "refit")
        scores = self.scores_.sum(axis=0, keepdims=True) if refit else self.scores_
        best = scores.swapaxes(1, 2).reshape(len(scores), -1).argmax(axis=1)  # ties: first alpha
        strengths, ratios = np.divmod(best, len(self.l1_ratios_))
        self.alpha_ = float(self.alphas_[strengths].mean())
        self.C_ = float(self.Cs_[strengths].mean())
        self.l1_ratio_ = float(self.l1_ratios_[ratios].mean())
        mean: Floats = w[np.arange(len(w)), ratios, strengths].mean(axis=0)
        penalty = self._unit_penalty().at(self.alpha_, self.l1_ratio_)
        return self._solve(data, penalty, settings, mean).w if refit else mean
