"""`fit_many` gives what single fits give."""

import _thread
import gc
import pickle
import signal
import warnings

import numpy as np
import pandas as pd
import pytest
from checks import assert_same_fit
from datasets import dense_and_sparse, each_dtype, each_family, family_problem, synthetic
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf
from logreg_fast._calls import fit_many as _many

OPTIONS = [
    {},
    {"l2": 2.0},
    {"l1": 1.5, "l2": 0.5},
    {"intercept": False},
    {"l2": 3.0, "penalty_factor": [0, 1, 2]},
    {"l2": 3.0, "standardize": True},
    {"bounds": (-0.2, 0.3)},
]


def stack(n_problems=6, n=120, p=3, n_classes=2):
    problems = [synthetic(n, p, n_classes, seed=seed) for seed in range(n_problems)]
    return map(np.array, zip(*problems, strict=True))


def assert_is_single_fit(fits, i, X, y, **options):
    with warnings.catch_warnings(action="ignore"):
        single = lf.fit(X, y, **options)
    assert_same_fit(fits[i], single)
    assert fits.converged[i]
    assert_array_equal(fits[i].classes, single.classes)
    assert_allclose(fits.log_likelihood[i], single.log_likelihood, rtol=1e-7)
    if len(single.classes) == len(fits.classes):
        assert_array_equal(fits.coef[i], fits[i].coef)
        assert_array_equal(fits.intercept[i], fits[i].intercept)
        assert_array_equal(fits.aliased[i], single.aliased)
        assert_array_equal(fits.separated[i], single.separated)


@each_family
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_every_array_batched(family, options):
    problems = [family_problem(family, 150, 3, seed=seed) for seed in range(4)]
    X, y, extras = zip(*problems, strict=True)
    stacked = {name: np.array([each[name] for each in extras]) for name in extras[0]}
    fits = lf.fit_many(np.array(X), np.array(y), **stacked, **options)
    assert len(fits) == 4
    for i in range(4):
        assert_is_single_fit(fits, i, X[i], y[i], **extras[i], **options)


@each_family
@dense_and_sparse
def test_bootstrap(family, store):
    X, y, options = family_problem(family, 150, 3)
    weights = options.pop("weights") * np.random.default_rng(0).poisson(1, (5, 150))
    fits = lf.fit_many(store(X), y, weights=weights, **options)
    for i in range(5):
        assert_is_single_fit(fits, i, X, y, weights=weights[i], **options)


@each_dtype
@pytest.mark.parametrize("shape", [(120, 3), (3000, 9), (4000, 20), (20, 50)])
def test_shared_x_or_y(dtype, shape):
    X, y = stack(3, *shape)
    X = np.asfortranarray(X, dtype)
    targets, designs = lf.fit_many(X[0], y, l2=1), lf.fit_many(X, y[0], l2=1)
    for i in range(3):
        assert_allclose(targets.coef[i], lf.fit(X[0], y[i], l2=1).coef, atol=1e-4)
        assert_allclose(designs.coef[i], lf.fit(X[i], y[0], l2=1).coef, atol=1e-4)


@each_family
@dense_and_sparse
@pytest.mark.parametrize("dtype", [str, object])
def test_ragged_groups(family, store, dtype):
    X, y, options = family_problem(family, 900, 3)
    groups = np.random.default_rng(0).choice(["c", "a", "b"], 900, p=[0.6, 0.1, 0.3]).astype(dtype)
    fits = lf.fit_many(store(X), y, groups=groups, **options)
    assert fits.groups.tolist() == ["a", "b", "c"]
    for i, rows in enumerate(groups == fits.groups[:, None]):
        assert_is_single_fit(fits, i, X[rows], y[rows], **{k: v[rows] for k, v in options.items()})


def test_frames_keep_names_and_labels():
    X, y = synthetic(200, 2)
    frame = pd.DataFrame(X, columns=["age", "dose"])
    labels = pd.Series(np.where(y, "yes", "no"))
    fits = pickle.loads(pickle.dumps(lf.fit_many(frame, labels, groups=frame.index % 2)))
    assert [model.feature_names for model in fits] == [("age", "dose")] * 2
    assert_array_equal(fits[-1].predict(frame), lf.fit(frame[1::2], labels[1::2]).predict(frame))
    with pytest.raises(IndexError):
        fits[2]


def test_sound_problems_take_the_fast_path_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(_many, "ENTRIES_PER_SHARE", 2000)
    monkeypatch.setattr(_many, "fit_data", None)
    X, y = stack(40)
    one, three = (lf.fit_many(X, y, n_threads=n) for n in (1, 3))
    assert one.converged.all()
    assert_array_equal(one.coef, three.coef)
    assert_array_equal(one.coef, lf.fit_many(X[::-1], y[::-1]).coef[::-1])


def test_large_problems_share_the_threads(monkeypatch):
    fit_data, threads = _many.fit_data, []

    def recording(data, *args):
        threads.append(data.n_threads)
        return fit_data(data, *args)

    monkeypatch.setattr(_many, "fit_data", recording)
    X, y = stack(4, 4000, 20)
    fits = lf.fit_many(X, y, n_threads=2)
    assert threads == [1] * 4
    for i in range(4):
        assert_is_single_fit(fits, i, X[i], y[i], n_threads=1)


def test_degenerate_problems_spoil_no_other():
    X, y = stack(10)
    y, weights = y.astype(float), np.ones(y.shape)
    y[0] = 1
    X[2, 7, 1] = np.nan
    y[3, 5] = np.nan
    weights[4, 9] = -1
    X[5, :, 2] = X[5, :, 0]
    X[6, :, 1] = (y[6] == 1) & (np.arange(120) < 20)
    X[7, 3, 0] = 1e200
    with pytest.warns(lf.ConvergenceWarning, match="5 of 10 fits failed.*separated.*alias") as seen:
        fits = lf.fit_many(X, y, weights=weights)
    assert len(seen) == 1
    reasons = {0: "one class", 2: "NaN", 3: "row 5", 4: "negative", 7: "overflow"}
    assert list(fits.errors) == list(reasons) == np.flatnonzero(fits.failed).tolist()
    for i, reason in reasons.items():
        assert np.isnan(fits.coef[i]).all() and not fits.converged[i]
        with pytest.raises(ValueError, match=f"problem {i} failed.*{reason}"):
            fits[i]
    for i in (1, 5, 6, 8, 9):
        assert_is_single_fit(fits, i, X[i], y[i])
    assert fits.aliased[5, 2] and fits.separated[6, 1]


@pytest.mark.parametrize("n_classes", [3, 4])
def test_a_class_missing_from_one_problem(n_classes):
    X, y = stack(3, n_classes=n_classes)
    y[1, y[1] == 1] = 0
    fits = lf.fit_many(X, y, l2=1)
    assert_is_single_fit(fits, 1, X[1], y[1], l2=1)
    odds = np.exp(X[1] @ fits.coef[1].T + fits.intercept[1])
    expected = np.insert(fits[1].predict_proba(X[1]), 1, 0, axis=1)
    assert_allclose(odds / odds.sum(axis=1, keepdims=True), expected)


def test_nan_in_a_list_of_strings_is_not_a_class():
    X, y = stack(2)
    labels = np.where(y, "yes", "no").tolist()
    labels[1][7] = np.nan
    with pytest.warns(lf.ConvergenceWarning, match="missing, but is nan at row 7"):
        fits = lf.fit_many(X, labels)
    assert fits.classes.tolist() == ["no", "yes"]
    assert fits.failed.tolist() == [False, True]


def test_a_list_of_masked_arrays_keeps_its_masks():
    X, y = stack(2)
    hidden = [np.ma.masked_equal(each, X[1, 7, 2]) for each in X]
    with pytest.raises(ValueError, match=r"X has a masked value at index \(1, 7, 2\)"):
        lf.fit_many(hidden, y)


def test_running_out_of_iterations():
    with pytest.warns(lf.ConvergenceWarning, match="6 of 6 fits did not converge"):
        fits = lf.fit_many(*stack(), max_iter=1)
    assert not fits.converged.any() and not fits.failed.any()


@pytest.mark.parametrize("n_threads", [1, 2])
def test_ctrl_c_abandons_the_remaining_shares(monkeypatch, request, n_threads):
    minimise_each, calls = _many.core.minimise_each, []

    def interrupted(*args):
        calls.append(args)
        if len(calls) == 3:
            _thread.interrupt_main()
        minimise_each(*args)

    monkeypatch.setattr(_many, "ENTRIES_PER_SHARE", 1)
    monkeypatch.setattr(_many.core, "minimise_each", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    gc.disable()  # Python discards an interrupt that lands in a finaliser
    request.addfinalizer(gc.enable)
    X, y = synthetic(2000, 3)
    with pytest.raises(KeyboardInterrupt):
        lf.fit_many(X, np.tile(y, (1000, 1)), n_threads=n_threads)
    assert len(calls) < 1000


@pytest.mark.parametrize(
    ("x_shape", "y_shape", "options", "message"),
    [
        ((9, 2), (9,), {}, "only one problem"),
        ((3, 9, 2), (4, 9), {}, "X has 3, y has 4"),
        ((3, 9, 2), (9, 3), {}, r"y has shape \(9, 3\)"),
        ((0, 9, 2), (0, 9), {}, "no rows"),
        ((3, 9, 2), (3, 9), {"weights": np.ones(8)}, "weights has shape"),
        ((3, 9, 2), (3, 9), {"weights": -1}, "every problem.*weights"),
        ((3, 9, 2), (3, 9), {"offset": np.ones((9, 2))}, "offset has 2 numbers .* need 1$"),
        ((3, 9, 2), (3, 9), {"l2": -1}, "l2"),
        ((3, 9, 2), (3, 9), {"penalty_factor": [1]}, "penalty_factor"),
        ((3, 9, 2), (3, 9), {"groups": np.zeros(9)}, "with groups"),
        ((9, 2), (9,), {"groups": np.zeros(8)}, "groups has shape"),
        ((2, 2), (2,), {"groups": [1, np.nan]}, "groups must not be missing"),
        ((2, 2), (2,), {"groups": ["a", None]}, "groups must not be missing"),
        ((2, 2), (2,), {"groups": ["a", np.nan]}, "groups must not be missing"),
    ],
)
def test_bad_arguments(x_shape, y_shape, options, message):
    with pytest.raises(ValueError, match=message):
        lf.fit_many(np.ones(x_shape), np.resize([0, 1], y_shape), **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": None}, "y must be an array .* but is None$"),
        ({"y": iter([[0, 1], [1, 0]])}, "y must be an array .* of type list_iterator$"),
        ({"groups": "clinic"}, "groups must be an array .* but is the text 'clinic'$"),
    ],
)
def test_a_wrong_type_is_named(arguments, message):
    with pytest.raises(TypeError, match=message):
        lf.fit_many(**{"X": np.eye(2), "y": [0, 1]} | arguments)


def test_the_warnings_remedy_allows_for_unpenalised_columns():
    x, y = np.arange(6.0), [[0, 0, 0, 1, 1, 1], [0, 1, 0, 1, 0, 1]]
    with pytest.warns(lf.SeparationWarning, match="with every penalty_factor above 0"):
        lf.fit_many(x, y, l2=1, penalty_factor=[0])
    assert not lf.fit_many(x, y, l2=1, penalty_factor=[1]).separated.any()
