"""A y with a column for each class is the fit of the repeated, weighted rows."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import dense_and_sparse, synthetic
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import logreg_fast as lf

X, LABELS = synthetic(200, 3, 4, density=0.7)
COUNTS = np.eye(4, dtype=int)[LABELS] * 2 + np.random.default_rng(0).poisson(0.4, (200, 4))
ROWS, CLASSES = np.divmod(np.arange(800), 4)
FRAME = pd.DataFrame(np.hstack([X, COUNTS]), columns=[*"uvw", *"dcba"])


def repeated(call, y=COUNTS, **options):
    return call(X[ROWS], CLASSES, weights=y.ravel(), **options)


@dense_and_sparse
@pytest.mark.parametrize(
    "penalty", [{}, {"l2": 2}, {"l1": 3}, {"l1": 3, "l1_groups": [0, 0, 1]}], ids=str
)
@pytest.mark.parametrize("y", [COUNTS, COUNTS / COUNTS.sum(axis=1, keepdims=True)])
def test_fit(store, penalty, y):
    weights, offset = np.arange(200) % 3, np.cos(COUNTS)
    model = lf.fit(store(X), y, weights=weights, offset=offset, **penalty)
    expected = repeated(lf.fit, y * weights[:, None], offset=offset[ROWS], **penalty)
    assert_allclose(
        model.predict_proba(X, offset=0), expected.predict_proba(X, offset=0), atol=1e-6
    )
    assert model.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-7)


def test_infer():
    result, expected = lf.infer("d + c + b + a ~ u + v + w", FRAME), repeated(lf.infer)
    assert result.classes == tuple("cba")
    assert_allclose(result.covariance, expected.covariance, rtol=1e-9)
    ratios = expected.test_terms(X[ROWS], CLASSES, weights=COUNTS.ravel())
    assert_allclose(result.test_terms(FRAME).statistic, ratios.statistic)
    assert_allclose(result.marginal_effects(FRAME).estimate, expected.marginal_effects(X).estimate)
    assert result.deviance == pytest.approx(
        np.sum(result.diagnostics(FRAME).deviance_residual ** 2)
    )


def test_a_sandwich_takes_each_row_as_one_unit():
    expected = repeated(lf.infer, covariance="HC0", groups=ROWS)
    assert_allclose(
        lf.infer(X, COUNTS, covariance="HC0").covariance, expected.covariance, rtol=1e-8
    )


@pytest.mark.parametrize("scoring", ["log_loss", "error", "auc"])
def test_cross_validation(scoring):
    held = np.arange(200) % 4 == 0
    options = {"scoring": scoring, "n_strengths": 5, "min_ratio": 0.01}
    result = lf.cross_validate(X, COUNTS, folds=[(~held, held)], **options)
    expected = repeated(lf.cross_validate, folds=[(~held[ROWS], held[ROWS])], **options)
    assert_allclose(result.strengths, expected.strengths)
    assert_allclose(result.scores, expected.scores, rtol=1e-5)
    assert lf.cross_validate(X, COUNTS, **options).best_index > 0


@pytest.mark.parametrize(
    "hold", [np.ndarray.tolist, np.asfortranarray, np.float32, sparse.csr_array, pl.DataFrame]
)
def test_containers(hold):
    assert_allclose(lf.fit(X, hold(COUNTS)).coef, lf.fit(X, COUNTS).coef, atol=1e-12)


def test_classes_name_or_order_the_columns():
    plain, ordered = (
        lf.fit(X, COUNTS, classes=[*"dcba"]),
        lf.fit(X, FRAME[[*"dcba"]], classes=[*"abcd"]),
    )
    assert_array_equal(plain.classes, ordered.classes[::-1])
    assert_allclose(plain.coef, ordered.coef[::-1], atol=1e-12)


@pytest.mark.parametrize("present", [[1, 0, 1, 1], [0, 1, 0, 1]])
def test_an_empty_class_is_dropped(present):
    model, expected = lf.fit(X, COUNTS * present), repeated(lf.fit, COUNTS * present)
    assert_array_equal(model.classes, np.flatnonzero(present))
    assert_allclose(model.coef, expected.coef, atol=1e-8)


def test_separation():
    marked = np.column_stack([X, (COUNTS[:, 1] == 0) & (np.arange(200) < 40)])
    with pytest.warns(lf.SeparationWarning, match="class 1 .*column 3"):
        model = lf.fit(marked, COUNTS)
    assert np.argwhere(model.separated).tolist() == [[1, 3]]


def test_dask():
    expected = lf.infer(X, COUNTS)
    by_array = lf.infer(da.from_array(X, (70, -1)), da.from_array(COUNTS, (70, -1)))
    by_formula = lf.infer("d + c + b + a ~ u + v + w", dd.from_pandas(FRAME, 3))
    assert by_formula.classes == tuple("cba")
    for result in (by_array, by_formula):
        assert_allclose(
            [result.estimate, result.std_error], [expected.estimate, expected.std_error]
        )


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (COUNTS[:, :2], {}, "two columns.*trials"),
        (COUNTS - 1, {}, "negative"),
        (COUNTS * np.nan, {}, "finite"),
        (COUNTS[:9], {}, "length 9"),
        (COUNTS, {"trials": 9}, "takes no trials"),
        (COUNTS, {"ordinal": True}, "ordinal=True is not built"),
        (COUNTS, {"classes": [1, 2, 3]}, "3 labels, but y has 4 columns"),
        (COUNTS * [0, 1, 0, 0], {}, "only one class"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(ValueError, match=message):
        lf.fit(X, y, **options)
