# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: auto_pickle=False, binding=False, embedsignature=True, embedsignature.format=clinic
"""The compiled core. Each group of files below knows only those above it."""

cimport numpy as cnp

cnp.import_array()

ctypedef Py_ssize_t Index

include "base/memory.pxi"
include "base/team.pxi"
include "base/vectors.pxi"
include "base/elementary.pxi"
include "base/products.pxi"
include "base/cholesky.pxi"

include "design/design.pxi"
include "design/dense.pxi"
include "design/excerpt.pxi"
include "design/sparse.pxi"
include "design/compressed.pxi"
include "design/extremes.pxi"

include "family/family.pxi"
include "family/binomial.pxi"
include "family/multinomial.pxi"

include "objective/objective.pxi"
include "objective/passes.pxi"
include "objective/curvature.pxi"
include "objective/local.pxi"
include "objective/remote.pxi"
include "objective/firth.pxi"
include "objective/predict.pxi"

include "newton/penalty.pxi"
include "newton/planner.pxi"
include "newton/factoriser.pxi"
include "newton/metric.pxi"
include "newton/damper.pxi"
include "newton/stopping.pxi"
include "newton/step.pxi"
include "newton/quasi_newton.pxi"
include "newton/conjugate_gradient.pxi"
include "newton/quadratic.pxi"
include "newton/gram_quadratic.pxi"
include "newton/row_quadratic.pxi"
include "newton/proximal.pxi"
include "newton/line_search.pxi"
include "newton/loop.pxi"
include "newton/batch.pxi"
