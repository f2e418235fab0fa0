"""Cross-validation, against fits to copies of each fold's rows."""

import os
import pickle
import tracemalloc

import numpy as np
import pytest
import reference
from checks import assert_same_fit
from datasets import (
    binary_and_multinomial,
    data_b,
    dense_and_sparse,
    each_family,
    family_problem,
    sparse_text,
    synthetic,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.model_selection import GroupKFold, KFold

import logreg_fast as lf

ROWS = np.arange(500)


@each_family
@dense_and_sparse
@pytest.mark.parametrize("standardize", [False, True])
def test_scores_are_those_of_separate_fits(family, store, standardize):
    X, y, by_row = family_problem(family, 160, 4)
    pairs, strengths = list(KFold(3).split(X)), [1.0, 12.0, 4.0]
    penalty = {"l1_ratio": 0.5, "strengths": strengths, "standardize": standardize}
    cv = lf.cross_validate(store(X), y, folds=pairs, **penalty, **by_row)
    weights = by_row["weights"] * by_row.get("trials", 1)
    for scores, (train, test) in zip(cv.scores, pairs, strict=True):
        fitted, held = ({key: v[rows] for key, v in by_row.items()} for rows in (train, test))
        for score, strength in zip(scores, strengths, strict=True):
            half = strength / 2 * weights[train].sum() / weights.sum()
            options = {"l1": half, "l2": half, "standardize": standardize}
            model = reference.fit(X[train], y[train], **options, **fitted)
            loss = reference.penalised_objective(model, X[test], y[test], **held)
            assert score == pytest.approx(loss / weights[test].sum(), rel=1e-6)
    shares = np.array([weights[test].sum() for _, test in pairs]) / weights.sum()
    assert_allclose(cv.mean, shares @ cv.scores)
    assert_allclose(cv.std_error, np.sqrt(shares @ (cv.scores - cv.mean) ** 2 / 2))


def test_best_and_one_se():
    X, y = data_b()
    X = np.column_stack([X, np.random.default_rng(1).normal(size=(500, 20))])
    cv = pickle.loads(pickle.dumps(lf.cross_validate(X, y, n_strengths=40)))
    best = cv.mean.argmin()
    one_se = np.flatnonzero(cv.mean <= cv.mean[best] + cv.std_error[best])[0]
    assert cv.scores.shape == (5, 40)
    assert not any(array.flags.writeable for array in (cv.scores, cv.mean, cv.std_error))
    assert 0 < one_se < best < 39
    assert_same_fit(cv.best, reference.fit(X, y, l1=cv.strengths[best]))
    assert_same_fit(cv.one_se, reference.fit(X, y, l1=cv.strengths[one_se]))
    assert "5 folds, log_loss" in repr(cv)


def test_ties_go_to_the_greatest_strength():
    cv = lf.cross_validate(*data_b(), strengths=[1e4, 1e6, 1e5], scoring="error")
    assert cv.best_index == cv.one_se_index == 1


def test_default_folds_are_stratified_and_skip_rows_without_weight():
    X, y = load_iris(return_X_y=True)
    counts = []

    def count(labels, probabilities, sample_weight):
        counts.append(np.bincount(labels).tolist())
        return 0.0

    lf.cross_validate(X, y, strengths=[1], scoring=count, weights=np.arange(150) >= 20)
    assert counts[2:] == [[6, 10, 10]] * 5  # two calls first find which way it points


@binary_and_multinomial
def test_scorings_agree_with_scikit_learns_metrics(n_classes):
    X, y, options = family_problem("binary" if n_classes == 2 else "multinomial", 200, 4)
    names = np.array(["a", "b", "c"])

    def mistakes(labels, p, sample_weight):
        chosen = p.argmax(axis=1) if p.ndim == 2 else p.round().astype(int)
        return metrics.zero_one_loss(labels, names[chosen], sample_weight=sample_weight)

    for name, metric in (("log_loss", metrics.log_loss), ("error", mistakes)):
        ours, theirs = (
            lf.cross_validate(X, names[y], scoring=scoring, n_strengths=4, **options)
            for scoring in (name, metric)
        )
        assert_allclose(ours.scores, theirs.scores)


def test_splitter_pairs_and_masks_agree():
    X, y = data_b()
    masks = [(k != ROWS // 100, k == ROWS // 100) for k in range(5)]
    first, *others = (
        lf.cross_validate(X, y, folds=folds, n_strengths=5).scores
        for folds in (KFold(5), KFold(5).split(X), masks)
    )
    assert_array_equal(others, [first, first])


def test_one_fold_with_repeated_rows():
    X, y = data_b()
    train, test = ROWS // 2, ROWS[250:]
    cv = lf.cross_validate(X, y, folds=[(train, test)], strengths=[5])
    model = reference.fit(X[train], y[train], l1=5)
    assert cv.mean[0] == pytest.approx(-reference.log_likelihood(model, X[test], y[test]) / 250)
    assert cv.std_error[0] == 0


@pytest.mark.parametrize("n_threads", [2, 9])
@pytest.mark.parametrize(
    "make", [lambda: synthetic(3000, 20, 3), lambda: sparse_text(1500, 2000, 20)]
)
def test_threads_and_batches_do_not_change_the_answer(make, n_threads, monkeypatch):
    X, y = make()
    options = {"n_strengths": 7, "min_ratio": 0.1, "tol": 1e-13}
    alone = lf.cross_validate(X, y, n_threads=1, **options)
    monkeypatch.setattr("logreg_fast._selection.scoring.BATCH", 5000)
    monkeypatch.setattr("logreg_fast._selection.scoring.BLOCK", 1000)
    shared = lf.cross_validate(X, y, n_threads=n_threads, **options)
    assert_allclose(shared.scores, alone.scores, rtol=1e-6)
    assert_allclose(shared.path.log_likelihood, alone.path.log_likelihood, rtol=1e-6)


def test_folds_do_not_copy_x():
    X, y = synthetic(60_000, 100)
    lf.cross_validate(X[:100], y[:100], n_strengths=1)
    tracemalloc.start()
    lf.cross_validate(X, y, l1_ratio=0, strengths=[100, 10], n_threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_fold_that_lacks_a_class():
    iris = load_iris()
    with pytest.raises(ValueError, match="fold 0 has no training rows of class 'setosa'"):
        lf.cross_validate(iris.data, iris.target_names[iris.target], folds=KFold(3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds must be at least 2"),
        ({"folds": 501}, "only 500 rows"),
        ({"folds": 2.5}, "folds must be a whole number, a scikit-learn splitter"),
        ({"folds": []}, "no .train, test. pairs"),
        ({"folds": ROWS % 5}, "fold 0 is not"),
        ({"folds": [(ROWS, [500])]}, "held-out rows of fold 0 must each be from 0 to 499"),
        ({"folds": [(ROWS, [])]}, "held-out rows of fold 0 are empty"),
        ({"folds": [(ROWS / 2, [1])]}, "training rows of fold 0 must be a vector"),
        ({"folds": [(ROWS[1:], [0])], "weights": ROWS}, "fold 0 all have zero weight"),
        ({"scoring": "roc"}, "scoring must be"),
        ({"scoring": lambda y, p: np.nan}, "scoring must return a finite number"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lf.cross_validate(*data_b(), n_strengths=2, **options)


def test_warnings_point_at_the_caller():
    with pytest.warns(lf.ConvergenceWarning) as caught:
        lf.cross_validate(*synthetic(3000, 10), strengths=[0.1], max_iter=1, n_threads=2)
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert "5 fits of the folds" in str(caught[1].message)


def test_progress_bar_counts_every_fit(capsys):
    lf.cross_validate(*synthetic(3000, 10), folds=3, n_strengths=10, n_threads=2, progress=True)
    assert "40/40" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_stops_every_thread(python):
    script = """
        import itertools, os, signal, threading, numpy as np, logreg_fast as lf
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        X = rng.normal(size=(3000, 10))
        y, calls = X[:, 0] > rng.logistic(size=3000), itertools.count()

        def interrupt_once(labels, probabilities):
            if next(calls) == 0:
                os.kill(os.getpid(), signal.SIGINT)
            return 0.0

        try:
            lf.cross_validate(X, y, folds=500, scoring=interrupt_once, n_threads=3)
        except KeyboardInterrupt:
            for thread in set(threading.enumerate()) - {threading.main_thread()}:
                if thread.is_alive():  # the interrupt may land while one is being started
                    thread.join()
            print(next(calls))
    """
    assert int(python(script)) < 500 * 100 / 10


def test_a_scorer_is_refused_before_the_data_are_read():
    with pytest.raises(TypeError, match=r"scoring must be .*\(y, probabilities\).* scorer"):
        lf.cross_validate(None, None, scoring=metrics.get_scorer("roc_auc"))
    with pytest.raises(TypeError, match=r"scoring must be .*sample_weight"):
        lf.cross_validate(None, None, scoring=lambda y, p: 0.0, weights=2)


def test_a_splitter_that_needs_groups():
    with pytest.raises(ValueError, match=r"GroupKFold.* folds=splitter\.split\(X, y, groups\)"):
        lf.cross_validate(*data_b(), folds=GroupKFold(3))
    with pytest.raises(ValueError, match="n_splits=501"):
        lf.cross_validate(*data_b(), folds=KFold(501))
