"""Dask arrays give the in-memory answer, however they are partitioned."""

import pickle
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from checks import assert_same_fit
from datasets import binary_and_multinomial, each_family, family_problem, synthetic
from numpy.testing import assert_allclose, assert_array_equal
from out_of_core.chunks import split
from scipy import sparse

import logreg_fast as lf


def assert_as_in_memory(X, y, rows=150, arrays=None, **options):
    arrays = arrays or {}
    spread = {name: split(values, rows) for name, values in arrays.items()}
    model = lf.fit(split(X, rows), split(y, rows), **spread, **options)
    expected = lf.fit(X, y, **arrays, **options)
    assert_same_fit(model, expected, 1e-4)
    assert_array_equal(model.classes, expected.classes)
    objective = model.log_likelihood, expected.log_likelihood
    assert_allclose(*objective, rtol=1e-6 if options else 1e-9)
    return model


@each_family
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l2": 5.0, "standardize": True},
        {"l1": 4.0},
        {"bounds": (-0.1, 0.2)},
        {"intercept": False},
    ],
    ids=str,
)
def test_families_and_penalties(family, options):
    X, y, arrays = family_problem(family, 600, 3)
    assert_as_in_memory(X, y, 300, arrays, **options)


@each_family
@pytest.mark.parametrize("rows", [(0, 1, 299, 0, 300, 0), 9], ids=["empty", "deep"])
def test_rows_sorted_by_label(family, rows):
    X, y, arrays = family_problem(family, 600, 3)
    order = np.argsort(y)
    assert_as_in_memory(X[order] + 1e3, y[order], rows, {k: v[order] for k, v in arrays.items()})


@pytest.mark.parametrize(
    "labels", [[-1, 1], [1, 2], [0.5, 2.5], [False, True], ["no", "yes"], ["a", "b", "c"]], ids=str
)
def test_each_class_in_a_partition_of_its_own(labels):
    X, _ = synthetic(100 * len(labels), 2)
    assert_as_in_memory(X, np.repeat(labels, 100), 100)


def test_proportions_that_look_like_labels_in_some_partitions():
    X, _ = synthetic(300, 2)
    assert_as_in_memory(X, np.repeat([1, 0.25, 0], 100), 100)


def test_proportions_with_trials_are_judged_over_all_the_partitions():
    X, y = synthetic(600, 2)
    trials, counts = np.repeat([10.0, 1.0], 300), y.astype(float)
    counts[-1] = 0.5  # no one partition has both a fraction and several trials
    with pytest.raises(ValueError, match=r"^y looks like proportions"):
        lf.fit(split(X), split(counts), trials=split(trials))
    counts[0], counts[200] = 0.5, 2  # the first partition alone would be refused
    assert_as_in_memory(X, counts, arrays={"trials": trials})


def test_a_class_without_weight_is_dropped():
    X, y, arrays = family_problem("multinomial", 400, 3)
    arrays["weights"] *= y != 1
    assert assert_as_in_memory(X, y, 150, arrays).classes.tolist() == [0, 2]


def test_companions_cut_differently():
    X, y, arrays = family_problem("binary", 600, 4)
    kept = X[:, 0] < 1
    expected = lf.fit(X[kept], y[kept], weights=arrays["weights"][kept], offset=0.5)
    unknown = split(X)[split(kept)]
    for features in (unknown, da.from_array(X[kept], (200, 3))):
        for labels in (y[kept], split(y[kept], 70), split(y, 90)[split(kept, 90)]):
            model = lf.fit(features, labels, weights=arrays["weights"][kept], offset=0.5)
            assert_same_fit(model, expected)
    assert np.isnan(unknown.shape[0])


@binary_and_multinomial
@pytest.mark.parametrize("p", [5, 300])
def test_sparse_partitions(n_classes, p):
    X, y = synthetic(600, p, n_classes, density=0.1)
    model = lf.fit(split(X, 300).map_blocks(sparse.csr_array), y, l2=5)
    assert_same_fit(model, lf.fit(X, y, l2=5), 1e-4)


def test_partitions_from_the_package_sparse():
    X, y = synthetic(300, 5, density=0.3)
    features = split(X).map_blocks(pytest.importorskip("sparse").COO)
    assert_same_fit(lf.fit(features, y), lf.fit(X, y), 1e-4)


def test_a_round_loads_a_shared_source_once(rounds):
    X, y = synthetic(300, 2)
    loads = []

    def load(block):
        loads.append(block)
        return block

    table = split(np.column_stack([X, y])).map_blocks(load, meta=X[:0])
    assert_same_fit(lf.fit(table[:, :2], table[:, 2]), lf.fit(X, y))
    assert len(loads) == 2 * len(rounds)


@binary_and_multinomial
def test_aliasing_and_separation(n_classes):
    X, y = synthetic(600, 4, n_classes)
    X[:, 2] = X[:, 0] - X[:, 1]
    X[:, 3] = (y == 1) & (np.arange(600) < 40)
    with pytest.warns(lf.AliasingWarning), pytest.warns(lf.SeparationWarning):
        model = lf.fit(split(X), split(y))
    with warnings.catch_warnings(action="ignore"):
        expected = lf.fit(X, y)
    assert_array_equal(model.aliased, expected.aliased)
    assert_array_equal(model.separated, expected.separated)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-5)


def test_complete_separation():
    X, _ = synthetic(300, 2)
    with pytest.warns(lf.SeparationWarning):
        model = lf.fit(split(X), X[:, 0] > 0)
    assert_array_equal(model.predict(X), X[:, 0] > 0)


def test_firth():
    X, y, arrays = family_problem("grouped", 300, 3)
    assert_as_in_memory(X, y, 150, arrays, firth=True)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_path(l1_ratio):
    X, y = synthetic(300, 4)
    path, expected = (lf.path(x, y, l1_ratio=l1_ratio, n_strengths=4) for x in (split(X), X))
    assert_allclose(path.strengths, expected.strengths)
    assert_allclose(path.coef, expected.coef, atol=1e-4)


@each_family
@pytest.mark.parametrize("covariance", ["model", "HC1"])
def test_infer(family, covariance):
    X, y, options = family_problem(family, 400, 3)
    options["weights"] = np.ceil(options["weights"])
    result, expected = (lf.infer(x, y, covariance=covariance, **options) for x in (split(X), X))
    assert_allclose(result.estimate, expected.estimate, atol=1e-5)
    assert_allclose(result.std_error, expected.std_error, rtol=1e-5)
    assert_allclose(result.null_deviance, expected.null_deviance)


@pytest.mark.parametrize("firth", [False, True])
def test_profile_intervals(firth):
    X, y = synthetic(200, 2)
    result, expected = (lf.infer(x, y, intervals="profile", firth=firth) for x in (split(X), X))
    assert_allclose([result.lower, result.upper], [expected.lower, expected.upper], atol=1e-5)


@pytest.mark.parametrize("family", ["binary", "multinomial"])
def test_predictions_are_lazy(family, rounds):
    X, y, options = family_problem(family, 300, 3)
    model = lf.fit(X, y, **options)
    methods = model.decision_function, model.predict_proba, model.predict_log_proba, model.predict
    features, offset = (split(values, (100, 0, 200)) for values in (X, options["offset"]))
    lazy = [method(features, offset=offset) for method in methods]
    assert not rounds
    for method, result in zip(methods, lazy, strict=True):
        expected = method(X, offset=options["offset"])
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        assert_allclose(result.compute(), expected)


@pytest.mark.parametrize(("sort", "most"), [(False, 7), (True, 10)])
def test_few_rounds_and_only_sums(rounds, sort, most):
    X, y = synthetic(100_000, 5, rho=0.5, strength=2)
    order = np.argsort(y) if sort else slice(None)
    lf.fit(split(X[order], 5000), split(y[order], 5000))
    assert len(rounds) <= most
    assert max(len(pickle.dumps(result)) for result in rounds) < 5000


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("X", np.nan, "partition 2: X has NaN.*row 10, column 0"),
        ("X", 1e200, "partition 2: X has 1e.200 at row 10"),
        ("y", np.nan, "partition 2: y must be finite.*row 10"),
        ("weights", -1, "partition 2: weights must not be negative.*row 10"),
        ("offset", np.inf, "partition 2: offset must be finite.*row 10"),
    ],
)
def test_a_bad_value_is_reported_with_its_partition(name, value, message):
    X, y, options = family_problem("binary", 400, 2)
    arrays = {"X": X, "y": y.astype(float), **options}
    arrays[name][310] = value
    with pytest.raises(ValueError, match=message):
        lf.fit(**{name: split(values) for name, values in arrays.items()})


def test_a_huge_value_in_a_row_without_weight_is_harmless():
    X, y, arrays = family_problem("binary", 400, 2)
    X[310], arrays["weights"][310] = 1e200, 0
    assert_as_in_memory(X, y, 150, arrays)


def test_refusals():
    X, y = synthetic(300, 2)
    with pytest.raises(ValueError, match="only one class"):
        lf.fit(split(X), 0 * y)
    with pytest.raises(ValueError, match="only one class"):
        lf.fit(split(X), 0 * y, trials=3)
    with pytest.raises(ValueError, match="y has length 299, but X has 300 rows"):
        lf.fit(split(X), y[1:])
    with pytest.raises(ValueError, match="no rows"):
        lf.fit(split(X)[:0], y[:0])
    with pytest.raises(ValueError, match="offset has shape"):
        lf.fit(split(X), y, offset=X)
    with pytest.raises(TypeError, match="Dask array or frame"):
        lf.fit(dask.delayed(X), y)
    for mean in (split(y).mean(), dd.from_array(y).mean()):
        with pytest.raises(ValueError, match="offset is a single lazy value"):
            lf.fit(split(X), y, offset=mean)
    with pytest.raises(ValueError, match="X has an unknown number of columns"):
        lf.fit(split(X)[:, split(X).std(axis=0) > 0], y)
    for entry in (lf.Objective, lf.fit_many, lf.cross_validate):
        with pytest.raises(TypeError, match=f"{entry.__name__} needs X in memory"):
            entry(split(X), y)
    for kind in (lf.LogisticRegression, lf.LogisticRegressionCV):
        with pytest.raises(TypeError, match=f"{kind.__name__} needs X in memory"):
            kind().fit(split(X), y)
    with pytest.raises(TypeError, match="groups needs X in memory"):
        lf.infer(split(X), y, groups=np.arange(300) % 9)


def test_an_offset_is_remembered():
    X, y = synthetic(300, 2)
    with dask.config.set(scheduler="sync"):
        assert lf.fit(da.from_array(X, (100, 2)), y, offset=np.arange(300) > 250).has_offset
        assert not lf.fit(da.from_array(X, (100, 2)), y, offset=0).has_offset
