"""What Python sees of the compiled core. Each group of modules knows only those above it."""

from logreg_fast._core.runtime.team import default_threads, note_fork

from logreg_fast._core.linalg.cholesky import cholesky
from logreg_fast._core.linalg.elementwise import elementwise

from logreg_fast._core.inputs.indices import survey_indices
from logreg_fast._core.inputs.labels import code_binary

from logreg_fast._core.layout import Layout

from logreg_fast._core.design.blocks import BlocksDesign
from logreg_fast._core.design.buffers import is_convertible
from logreg_fast._core.design.columns import ColumnsDesign
from logreg_fast._core.design.csr import CsrDesign
from logreg_fast._core.design.dense import DenseDesign, reads_in_place, select_dense_columns
from logreg_fast._core.design.design import SMALL_SIZE, Design, column_extremes, extremes_by_group
from logreg_fast._core.design.factor import FactorDesign, used_levels
from logreg_fast._core.design.presolve import dominated_singletons, merge_singletons, select_columns

from logreg_fast._core.penalty.elastic_net import ElasticNet
from logreg_fast._core.penalty.penalty import Penalty

from logreg_fast._core.family.binomial import Binomial, Logit, log_binomial_coefficients
from logreg_fast._core.family.family import Family, Link
from logreg_fast._core.family.multinomial import Multinomial, Softmax

from logreg_fast._core.objective.clusters import cluster_sums
from logreg_fast._core.objective.curvature import gram
from logreg_fast._core.objective.firth import FirthObjective
from logreg_fast._core.objective.local import LocalObjective
from logreg_fast._core.objective.objective import MAX_FACTORED, Objective, Structure
from logreg_fast._core.objective.predict import Output, predict
from logreg_fast._core.objective.remote import RemoteObjective
from logreg_fast._core.objective.row_sums import column_sums, predictor_covariances

from logreg_fast._core.solver.batch import minimise_each
from logreg_fast._core.solver.loop import Solver
from logreg_fast._core.solver.stopping import Verdict, is_beneath_audit, verdict_on

__all__ = [
    "Binomial", "BlocksDesign", "ColumnsDesign", "CsrDesign", "DenseDesign", "Design", "ElasticNet",
    "FactorDesign", "Family", "FirthObjective", "Layout", "Link", "LocalObjective", "Logit",
    "MAX_FACTORED", "Multinomial", "Objective", "Output", "Penalty", "RemoteObjective",
    "SMALL_SIZE", "Softmax", "Solver", "Structure", "Verdict", "cholesky", "cluster_sums",
    "code_binary", "column_extremes", "column_sums", "default_threads", "dominated_singletons",
    "elementwise", "extremes_by_group", "gram", "is_beneath_audit", "is_convertible",
    "log_binomial_coefficients", "merge_singletons", "minimise_each", "note_fork", "predict",
    "predictor_covariances", "reads_in_place", "select_columns", "select_dense_columns",
    "survey_indices", "used_levels", "verdict_on",
]
