"""Many labels on one X: a sparse y, fits in step, Firth, and one product and one file for all."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from datasets import each_family, family_problem, synthetic
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import binom

import logreg_fast as lf
from logreg_fast._calls import fit_many as _many


def text(n=400, p=900, n_labels=12, seed=0):
    """Rows of unit length with Zipf's words, and labels from common to rare."""
    rng = np.random.default_rng(seed)
    counts = rng.random((n, p)) < 3 / np.arange(3, p + 3)
    X = counts / np.linalg.norm(counts, axis=1, keepdims=True)
    scores = rng.normal(size=(n_labels, p)) @ X.T + rng.normal(0, 0.5, (n_labels, n))
    n_events = np.geomspace(n / 3, 1, n_labels)[:, None]
    return sparse.csr_array(X), (-scores).argsort().argsort() < n_events


X, Y = text()
WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, Y.shape)


def assert_at_optima(fits, X, Y, **options):
    for i, y in enumerate(Y):
        own = {k: v[i] if np.ndim(v) == 2 else v for k, v in options.items()}
        best = lf.fit(X, y, tol=1e-14, **own)
        ridge = own["l2"] * own.get("penalty_factor", 1) / 2
        ours, least = (np.sum(ridge * m.coef**2) - m.log_likelihood for m in (fits[i], best))
        assert ours == pytest.approx(least, rel=1e-9)
        assert_allclose(fits.coef[i], best.coef, atol=2e-3)
        events = y == (fits.classes[1] == 1)
        chances = fits[i].predict_proba(X, offset=own.get("offset"))[:, 1]
        likelihoods = binom.logpmf(events, own.get("trials", 1), chances) * own.get("weights", 1)
        assert fits.log_likelihood[i] == pytest.approx(likelihoods.sum(), rel=1e-12)
    assert fits.converged.all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l2": 0.1},
        {"intercept": False},
        {"weights": WEIGHTS[0], "offset": np.log(WEIGHTS[1]) - 2},
        {"weights": WEIGHTS},
        {"trials": 2},
        {"classes": [True, False]},
        {"penalty_factor": np.linspace(0.5, 3, 900)},
    ],
    ids=lambda options: " ".join(options),
)
def test_labels_in_step_reach_their_optima(options, monkeypatch):
    monkeypatch.setattr(_many, "fit_data", None)
    fits = lf.fit_many(X, sparse.csr_array(Y), n_threads=2, **{"l2": 1.0} | options)
    assert_at_optima(fits, X, Y, **{"l2": 1.0} | options)


def test_rare_labels_take_few_steps():
    assert lf.fit_many(X, Y, l2=1, n_threads=1).n_iter[6:].max() <= 6


@pytest.mark.parametrize("kind", ["dense", "float32", "timestamp", "units", "weak"])
def test_other_designs_are_fitted_in_step_or_handed_back(kind):
    Z, l2 = X.toarray()[:, :250], 1e-5 if kind == "weak" else 1.0
    if kind == "timestamp":
        Z[:, 0] += 1.7e9
    if kind == "units":
        Z *= np.geomspace(1e-3, 1e5, 250)
    Z = Z.astype(np.float32) if kind == "float32" else Z
    fits = lf.fit_many(Z, Y[::3], l2=l2, n_threads=1)
    for i, y in enumerate(Y[::3]):
        objective, best = lf.Objective(Z, y, l2=l2), lf.fit(Z, y, l2=l2, tol=1e-14)
        ours, least = (
            objective.loss_gradient(np.r_[m.intercept, m.coef])[0] for m in (fits[i], best)
        )
        assert ours == pytest.approx(least, rel=1e-6 if kind == "timestamp" else 1e-9)


def test_a_label_that_never_occurs_spoils_no_other():
    labels = sparse.csr_array(Y * (np.arange(12) != 4)[:, None])
    with pytest.warns(lf.ConvergenceWarning, match="1 of 12 fits failed .*one class"):
        fits = lf.fit_many(X, labels, l2=1, n_threads=2)
    probabilities = fits.predict_proba(X)
    assert_array_equal(np.isnan(probabilities).any(axis=0), np.arange(12) == 4)
    assert_allclose(probabilities[:, 5], lf.fit(X, Y[5], l2=1).predict_proba(X)[:, 1], 1e-3)


def test_nan_in_x_and_running_out_of_steps():
    bad = X.copy()
    bad.data[7] = np.nan
    with pytest.warns(lf.ConvergenceWarning, match=r"12 of 12 fits failed \(X has NaN"):
        assert np.isnan(lf.fit_many(bad, Y, l2=1, n_threads=1).coef).all()
    with pytest.warns(lf.ConvergenceWarning, match="did not converge"):
        assert lf.fit_many(X, Y, l2=0.01, max_iter=1, n_threads=1).n_iter.max() == 1


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("values", [bool, np.int64, np.float32, 0.5, 3])
def test_a_sparse_y_is_its_dense_form(form, values):
    labels = Y[:4].astype(values) if isinstance(values, type) else Y[:4] * values
    small = X[:, :3].toarray()
    dense, kept = (lf.fit_many(small, y, l2=1, weights=WEIGHTS[0]) for y in (labels, form(labels)))
    assert_array_equal(kept.coef, dense.coef)
    assert_array_equal(kept.classes, dense.classes, strict=True)


def test_a_sparse_y_is_not_written_out():
    labels = sparse.csr_array(sparse.random_array((600, 5000), density=0.004, rng=0) > 0)
    column = np.random.default_rng(0).normal(size=(5000, 1))
    tracemalloc.start()
    lf.fit_many(column, labels.astype(np.int64), l2=1, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * 5000


def test_a_sparse_y_with_a_column_for_each_label():
    with pytest.raises(ValueError, match=r"each of the 400 rows of X: pass y\.T"):
        lf.fit_many(X, sparse.csr_array(Y.T))


def test_firth():
    Z = np.c_[X[:, :2].toarray(), Y[5], Y[5]]
    with pytest.warns(lf.AliasingWarning):
        fits = lf.fit_many(Z, sparse.csr_array(Y[4:7]), firth=True)
    for i in range(3):
        assert_allclose(fits.coef[i, :3], lf.fit(Z[:, :3], Y[4 + i], firth=True).coef, 1e-6)
    assert fits.aliased[:, 3].all() and not fits.separated.any()
    with pytest.raises(ValueError, match="firth=True cannot be combined"):
        lf.fit_many(Z, Y, firth=True, l2=1)
    with pytest.raises(ValueError, match="two classes, but y has 3"):
        lf.fit_many(Z, Y[:2] + 1 * Y[2:4], firth=True)


@each_family
def test_predictions_are_each_models_own(family):
    Z, y, options = family_problem(family, 150, 3)
    options["weights"] = options["weights"] * WEIGHTS[:4, :150]
    fits = lf.fit_many(Z, y, **options)
    shared = options["offset"]
    for offset in 0, shared, np.array([shared * k for k in range(4)]):
        each = [offset[i] if np.ndim(offset) > shared.ndim else offset for i in range(4)]
        own = np.stack([fits[i].predict_proba(Z, offset=each[i]) for i in range(4)], axis=1)
        assert_allclose(
            fits.predict_proba(Z, offset=offset), own[..., 1] if shared.ndim == 1 else own
        )
    with pytest.raises(ValueError, match="offset=0 for none"):
        fits.predict_proba(Z)


def test_predictions_from_sparse_rows():
    fits = lf.fit_many(X, Y, l2=1)
    for rows in X, X[:1], X[:0], X[:3].toarray():
        assert_allclose(fits.decision_function(rows), rows @ fits.coef.T + fits.intercept, 1e-12)
    with pytest.raises(ValueError, match="NaN"):
        fits.predict_proba(np.full((1, 900), np.nan))
    with pytest.raises(ValueError, match="5 columns, but the model has 900"):
        fits.predict_proba(X[:, :5])


@pytest.fixture(scope="module")
def untidy():
    """Groups that lack a class, lack a level, are aliased, and fail; and their frame."""
    Z, y = synthetic(500, 2, 3)
    groups, site = np.arange(500) % 5, np.array(["a", "b", "c"])[np.arange(500) % 3]
    y[(groups == 0) & (y == 1)], y[groups == 3] = 0, 2
    site[(groups == 1) & (site == "a")], Z[groups == 2, 1] = "b", 7
    frame = pd.DataFrame({"u": Z[:, 0], "v": Z[:, 1], "site": site})
    with pytest.warns(lf.ConvergenceWarning):
        fits = lf.fit_many(
            frame, np.array(["x", "y", "z"])[y], groups=(18300 + groups).astype("M8[D]")
        )
    return fits, frame


def test_predictions_where_a_problem_lacks_a_class_or_a_level(untidy):
    fits, frame = untidy
    with pytest.raises(ValueError, match=r"In group .*2020.*'a'"):
        fits.predict_proba(frame)
    found = fits.predict_proba(seen := frame[frame.site != "a"])
    assert_allclose(found[:, 0], np.insert(fits[0].predict_proba(seen), 1, 0, axis=1))
    assert_allclose(found[:, 1], fits[1].predict_proba(seen))
    assert np.isnan(found[:, 3]).all()


def test_saving(untidy, tmp_path):
    for fits, rows in (untidy[0], untidy[1].assign(site="b")), (lf.fit_many(X, Y, l2=1), X):
        fits.save(tmp_path / "fits.json")
        loaded = lf.load(tmp_path / "fits.json")
        for name in "coef", "intercept", "log_likelihood", "n_iter", "converged", "aliased":
            assert_array_equal(getattr(loaded, name), getattr(fits, name), strict=True)
        assert_array_equal(loaded.groups, fits.groups, strict=True)
        assert_array_equal(loaded.classes, fits.classes, strict=True)
        assert (loaded.errors, loaded[1].feature_names) == (fits.errors, fits[1].feature_names)
        assert_array_equal(loaded.predict_proba(rows), fits.predict_proba(rows))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda record: record.update(version=2), "upgrade"),
        (lambda record: record.pop("errors"), "lacks the field 'errors'"),
        (lambda record: record.update(errors=[]), "errors are not"),
        (lambda record: record["groups"].pop(), "entry for each problem"),
        (lambda record: record["arrays"].update(w="AAAAAAAAAAA="), "cannot load"),
        (lambda record: record["arrays"].update(n_iter="?"), "cannot load"),
        (lambda record: record["models"][1].__setitem__(0, 99), "'models' is damaged"),
        (lambda record: record["models"].pop(0), "not finite"),
    ],
)
def test_a_damaged_file(untidy, damage, message, tmp_path):
    untidy[0].save(path := tmp_path / "fits.json")
    damage(record := json.loads(path.read_text()))
    path.write_text(json.dumps(record))
    with pytest.raises(ValueError, match=message):
        lf.load(path)
