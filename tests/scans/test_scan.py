"""Each column of a scan against its own `infer`."""

import numpy as np
import pytest
from scans.studies import Study, assert_equals_infer, clean_study, dirty_study, quietly
from scipy import sparse
from scipy.stats import chi2

import logreg_fast as lf
from logreg_fast._inference.scan import columns
from logreg_fast._inference.scan.null import NullFit

TESTS = "wald", "score", "likelihood"


@pytest.fixture
def only_in_the_core(monkeypatch):
    """Forbid single fits, and give the scanners, which count their passes."""
    scanners, make = [], NullFit.scanner
    monkeypatch.setattr(columns, "fit_column", lambda *_: pytest.fail("a column left the core"))
    monkeypatch.setattr(
        NullFit, "scanner", lambda null: scanners.append(make(null)) or scanners[-1]
    )
    return scanners


@pytest.mark.parametrize("seed", range(9))
def test_dirty_columns(seed):
    assert_equals_infer(dirty_study(seed), TESTS[seed % 3])


@pytest.mark.parametrize("seed", range(3))
def test_dirty_columns_with_firth(seed):
    assert_equals_infer(dirty_study(seed, 200, 5), TESTS[seed % 2 * 2], firth=True)


@pytest.mark.parametrize(
    ("test", "n_covariates"),
    [*((test, k) for test in TESTS for k in (0, 3)), ("wald, Firth", 3), ("likelihood, Firth", 0)],
)
def test_everyday_columns_stay_in_the_core(test, n_covariates, only_in_the_core):
    study = clean_study(1500, 10, n_covariates)
    test, _, firth = test.partition(", ")
    X, cases, controls = study.X.astype(float), np.flatnonzero(study.y), np.flatnonzero(~study.y)
    X[:, 1:5], X[::37, 4:7] = 0, np.nan
    X[cases[1], 2] = X[cases[1:4], 3] = X[controls[1:3], 3] = X[controls[1:9], 4] = 1
    X[:, 7], X[:, 8] = 1e9 + X[:, 7], 1e-40 * X[:, 8]
    X[:, 9] = X[:, 9] * study.y if firth else study.y * 2 + X[:, 9] / 4
    result = assert_equals_infer(study._replace(X=X), test, bool(firth))
    assert np.flatnonzero(result.aliased).tolist() == [1]
    assert np.flatnonzero(result.separated).tolist() == ([] if firth else [2, 4, 9])
    np.testing.assert_allclose(result.p_value, chi2.sf(result.statistic, 1), 1e-9, 1e-300)


def test_a_rare_column_with_two_modes_under_firth():
    """Its carriers are far apart in risk, so the slope can suit one or the other."""
    study, offset, X = clean_study(400, 1, 1), np.zeros(400), np.zeros((400, 6))
    carriers = np.flatnonzero(study.y)[:18].reshape(6, 3)
    X[carriers, np.arange(6)[:, None]] = 1
    offset[carriers[:, 0]] = -np.linspace(3, 9, 6)
    study.y[carriers[:, 1]] = False
    assert_equals_infer(study._replace(X=X, options={"offset": offset}), firth=True)


@pytest.mark.parametrize("test", TESTS)
def test_rare_columns_without_covariates_take_no_pass(test, only_in_the_core):
    rng = np.random.default_rng(0)
    X = (rng.random((5000, 6)) < np.geomspace(2e-4, 0.03, 6)) * rng.uniform(1, 2, (5000, 6))
    X[::500, 1::2], trials = np.nan, rng.integers(0, 3, 5000)
    study = Study(X, rng.binomial(trials, 0.2), np.empty((5000, 0)), {"trials": trials})
    assert_equals_infer(study, test, X=sparse.csc_array(X))
    assert not any(scanner.n_passes for scanner in only_in_the_core)


@pytest.mark.parametrize(("test", "most"), [("wald", 2.5), ("score", 0)])
def test_passes_for_each_column(test, most, only_in_the_core):
    X, y, Z, _ = clean_study(4000, 50, 8)
    lf.scan(X, y, covariates=Z, test=test)
    assert sum(scanner.n_passes for scanner in only_in_the_core) <= most * 50


def test_rows_that_the_covariates_separate_leave_the_columns_in_the_core(only_in_the_core):
    study = clean_study(p=3)
    site = study.y & (np.arange(600) < 20)
    study = study._replace(covariates=np.c_[study.covariates, site, study.covariates[:, 0]])
    for test in TESTS:
        assert not assert_equals_infer(study, test).separated.any()
    with pytest.warns(lf.AliasingWarning), pytest.warns(lf.SeparationWarning, match="column 3"):
        lf.scan(study.X, study.y, covariates=study.covariates)


@pytest.mark.parametrize("intercept", [True, False])
def test_without_covariates(intercept):
    X, y, Z, _ = clean_study(p=3)
    result = assert_equals_infer(
        clean_study(p=3)._replace(covariates=Z[:, :0], options={"intercept": intercept})
    )
    assert np.array_equal(lf.scan(X, y, intercept=intercept).estimate, result.estimate)


def test_the_score_test_of_a_table_is_pearsons():
    x, y, counts = [0, 0, 1, 1], [0, 1, 0, 1], [30, 10, 20, 40]
    pearson = 100 * (30 * 40 - 10 * 20) ** 2 / (40 * 60 * 50 * 50)
    result = lf.scan(x, y, weights=counts, test="score")
    assert result.statistic == pytest.approx([pearson], rel=1e-12)
    assert np.isnan([result.estimate, result.std_error]).all()
    assert lf.scan(x, y, weights=counts).estimate == pytest.approx([np.log(6)])


def test_huge_weights_and_proportions():
    study = clean_study(p=3)
    assert_equals_infer(study._replace(options={"weights": np.full(600, 1e9)}))
    trials = np.arange(600) % 5 + 1
    shares = np.random.default_rng(1).binomial(trials, 0.3) / trials
    assert_equals_infer(study._replace(y=shares, options={"weights": trials}), "likelihood")


@pytest.mark.parametrize("firth", [False, True])
def test_a_bad_column_spoils_no_other(firth):
    X, y, Z, _ = clean_study(p=7)
    dirty = X.astype(float)
    dirty[:, 1], dirty[y, 2], dirty[:, 3], dirty[:, 4] = np.nan, np.nan, X[:, 3] * 1e200, Z[:, 1]
    with pytest.warns(lf.ConvergenceWarning, match="not be fitted.*2 of 7 columns are constant"):
        result = lf.scan(dirty, y, covariates=Z, firth=firth)
    sound = lf.scan(X[:, [0, 5, 6]], y, covariates=Z, firth=firth)
    np.testing.assert_allclose(result.estimate[[0, 5, 6]], sound.estimate, 1e-9)
    assert np.isnan(result.p_value[1:5]).all()
    assert result.n_observations[:3].tolist() == [600, 0, (~y).sum()]
    assert np.flatnonzero(result.aliased).tolist() == [1, 4]
    assert np.flatnonzero(result.separated).tolist() == [2]
    assert "overflows" in result.errors[3]
    assert np.flatnonzero(~result.converged).tolist() == [3]


def test_covariates_that_separate_every_row():
    X, y, _, _ = clean_study(p=3)
    for test in TESTS:
        result = quietly(lf.scan, X, y, covariates=y, test=test)
        assert result.separated.all() and np.isnan(result.p_value).all()


def test_threads_change_nothing():
    X, y, Z, _ = clean_study(300, 70)
    one, three = (lf.scan(X, y, covariates=Z, n_threads=n).to_frame() for n in (1, 3))
    assert one.equals(three)
