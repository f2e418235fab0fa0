"""What Python sees of the compiled core. Each group of modules knows only those above it."""

from logreg_fast._core.runtime.team import default_threads, note_cpu_quota, note_fork

from logreg_fast._core.linalg.cholesky import cholesky
from logreg_fast._core.linalg.elementwise import elementwise

from logreg_fast._core.inputs.indices import survey_indices
from logreg_fast._core.inputs.labels import code_binary, code_whole_numbers
from logreg_fast._core.inputs.sets import log_odds_within_sets, order_sets, within_sets

from logreg_fast._core.layout import Layout

from logreg_fast._core.design.blocks import BlocksDesign
from logreg_fast._core.design.buffers import is_convertible
from logreg_fast._core.design.candidate import Shape, by_columns
from logreg_fast._core.design.columns import ColumnsDesign
from logreg_fast._core.design.csr import CsrDesign
from logreg_fast._core.design.dense import DenseDesign, reads_in_place, select_dense_columns
from logreg_fast._core.design.design import SMALL_SIZE, Design, column_extremes, extremes_by_group
from logreg_fast._core.design.factor import FactorDesign, used_levels
from logreg_fast._core.design.levels import Levels
from logreg_fast._core.design.presolve import dominated_singletons, merge_singletons, select_columns

from logreg_fast._core.penalty.elastic_net import ElasticNet
from logreg_fast._core.penalty.group import GroupLasso
from logreg_fast._core.penalty.penalty import Penalty

from logreg_fast._core.family.binomial import Binomial, Logit, log_binomial_coefficients
from logreg_fast._core.family.conditional import Conditional
from logreg_fast._core.family.family import Family, Link
from logreg_fast._core.family.multinomial import Multinomial, Softmax
from logreg_fast._core.family.ordinal import CumulativeLogit, Ordinal

from logreg_fast._core.objective.clusters import cluster_sums
from logreg_fast._core.objective.conditional import ConditionalObjective
from logreg_fast._core.objective.curvature import gram
from logreg_fast._core.objective.firth import FirthObjective
from logreg_fast._core.objective.local import LocalObjective
from logreg_fast._core.objective.objective import MAX_FACTORED, Objective, Structure
from logreg_fast._core.objective.ordinal import OrdinalObjective
from logreg_fast._core.objective.predict import Output, predict, predict_few
from logreg_fast._core.objective.remote import RemoteObjective
from logreg_fast._core.objective.row_sums import column_sums, predictor_covariances
from logreg_fast._core.objective.scan import Covariates

from logreg_fast._core.hessian.elimination import Elimination

from logreg_fast._core.solver.batch import minimise_each
from logreg_fast._core.solver.eliminating import ReducedModel, eliminating_solver
from logreg_fast._core.solver.lockstep import MOST_IN_STEP, Lockstep
from logreg_fast._core.solver.loop import Solver
from logreg_fast._core.solver.scan import Goal, Scanner
from logreg_fast._core.solver.stopping import Verdict, is_beneath_audit, verdict_on

__all__ = [
    "Binomial", "BlocksDesign", "ColumnsDesign", "Conditional", "ConditionalObjective",
    "Covariates", "CsrDesign", "CumulativeLogit", "DenseDesign", "Design", "ElasticNet",
    "Elimination", "FactorDesign", "Family", "FirthObjective", "Goal", "GroupLasso", "Layout",
    "Levels", "Link", "LocalObjective", "Lockstep", "Logit", "MAX_FACTORED", "MOST_IN_STEP",
    "Multinomial", "Objective", "Ordinal", "OrdinalObjective", "Output", "Penalty", "ReducedModel",
    "RemoteObjective", "SMALL_SIZE", "Scanner", "Shape", "Softmax", "Solver", "Structure",
    "Verdict", "by_columns", "cholesky", "cluster_sums", "code_binary", "code_whole_numbers",
    "column_extremes", "column_sums", "default_threads", "dominated_singletons", "elementwise",
    "eliminating_solver", "extremes_by_group", "gram", "is_beneath_audit", "is_convertible",
    "log_binomial_coefficients", "log_odds_within_sets", "merge_singletons", "minimise_each",
    "note_cpu_quota", "note_fork", "order_sets", "predict", "predict_few", "predictor_covariances",
    "reads_in_place", "select_columns", "select_dense_columns", "survey_indices", "used_levels",
    "verdict_on", "within_sets",
]
