"""Bad input is refused with an error that names the argument and the place."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import data_b, each_dtype, each_layout, sparse_text, synthetic
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import logreg_fast as lf

X, Y = data_b()
ONES = np.ones(500)
FRAME = pd.DataFrame(X, columns=list("abc"))


def refused(*words):
    pattern = "(?s)" + "".join(rf"(?=.*\b(?:{word})\b)" for word in words)
    return pytest.raises((ValueError, TypeError), match=pattern)


def spoiled(array, value, dtype=float):
    """A copy with `value` in row 137, and in column 2 if it has columns."""
    array = np.array(array, dtype)
    array[(137, 2)[: array.ndim]] = value
    return array


def masked(array):
    return np.ma.array(array, mask=spoiled(np.zeros_like(array), True, bool))


@each_layout
@each_dtype
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_x_must_be_finite(store, dtype, value):
    bad = store(spoiled(X, value, dtype))
    for options in ({}, {"l1": 1e4}, {"weights": spoiled(ONES, 0)}):
        with refused("X", 137, 2):
            lf.fit(bad, Y, **options)
    with refused("X", 137, 2):
        lf.Objective(bad, Y)
    with refused("X", 137, 2):
        lf.fit(X, Y, l1=1e4).predict_proba(bad)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("row", [0, 33_333, 50_000])
def test_one_nan_among_many_rows(n_classes, row):
    big, y = synthetic(50_001, 5, n_classes)
    big[row, 4] = np.nan
    with refused("X", row, 4):
        lf.fit(big, y)


BAD_DATA = {
    "masked X": ({"X": masked(X)}, ["X", 137, 2]),
    "masked rows of X": ({"X": list(masked(X))}, ["X", 137, 2]),
    "huge integer in X": ({"X": spoiled(X, 10**400, object)}, ["X", "large"]),
    "None in X": ({"X": spoiled(X, None, object).tolist()}, ["X"]),
    "complex X": ({"X": X + 1j}, ["X"]),
    "complex sparse X": ({"X": sparse.csr_array(X + 1j)}, ["X"]),
    "text X": ({"X": X.astype(str)}, ["X"]),
    "3-D X": ({"X": X[:, :, None]}, ["X"]),
    "ragged X": ({"X": [[1, 2], [3]], "y": [0, 1]}, ["X"]),
    "no rows": ({"X": X[:0], "y": Y[:0]}, ["X|y", "rows?"]),
    "short y": ({"y": Y[:499]}, ["y", 499, 500]),
    "two columns of y": ({"y": np.column_stack([Y, 1 - Y])}, ["y"]),
    "NaN in y": ({"y": spoiled(Y, np.nan)}, ["y", 137]),
    "infinity in y": ({"y": spoiled(Y, np.inf)}, ["y", 137]),
    "masked y": ({"y": masked(Y)}, ["y", 137]),
    "None in y": ({"y": spoiled(Y.astype(str), None, object)}, ["y", 137]),
    "NA in y": ({"y": pd.Series(spoiled(Y, None, object), dtype="Int64")}, ["y", 137]),
    "null in y": ({"y": pl.Series(spoiled(Y.astype(str), None, object).tolist())}, ["y", 137]),
    "lists in y": ({"y": pd.Series([[0], [1]] * 250)}, ["y", "list"]),
    "complex y": ({"y": Y + 1j}, ["y"]),
    "continuous y": ({"y": X[:, 0]}, ["y"]),
    "one class": ({"y": ONES}, ["y", "class(es)?"]),
    "one class with weight": ({"weights": Y}, ["class(es)?"]),
    "no successes": ({"y": 0 * Y, "trials": 5}, ["y"]),
    "no weight": ({"weights": 0 * ONES}, ["weights?"]),
    "negative weight": ({"weights": spoiled(ONES, -1)}, ["weights", 137]),
    "successes above trials": ({"y": spoiled(Y, 6), "trials": 5}, ["y", "trials", 137]),
    "negative successes": ({"y": spoiled(Y, -1), "trials": 5}, ["y", 137]),
    "negative trials": ({"trials": spoiled(ONES, -1)}, ["trials", 137]),
    "trials with labels": ({"y": np.array(["a", "b"])[Y], "trials": 5}, ["y|trials"]),
    "one offset for three classes": ({"y": np.arange(500) % 3, "offset": X[:, :2]}, ["offset"]),
    "negative l2": ({"l2": -1}, ["l2"]),
    "NaN l2": ({"l2": np.nan}, ["l2"]),
    "infinite l2": ({"l2": np.inf}, ["l2"]),
}
for missing in (None, np.nan, pd.NA):
    text = spoiled(Y.astype(str), missing, np.dtypes.StringDType(na_object=missing))
    BAD_DATA[f"{missing} in NumPy strings"] = ({"y": text}, ["y", "missing", 137])
for name in ("weights", "trials", "offset"):
    BAD_DATA |= {
        f"NaN in {name}": ({name: spoiled(ONES, np.nan)}, [name, 137]),
        f"infinity in {name}": ({name: spoiled(ONES, np.inf)}, [name, 137]),
        f"masked {name}": ({name: masked(ONES)}, [name, 137]),
        f"short {name}": ({name: ONES[:499]}, [name, 499, 500]),
    }


@pytest.mark.parametrize("call", ["fit", "Objective"])
@pytest.mark.parametrize(("arguments", "words"), BAD_DATA.values(), ids=BAD_DATA)
def test_bad_data(call, arguments, words):
    with refused(*words):
        getattr(lf, call)(**{"X": X, "y": Y} | arguments)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("l1", -1),
        ("l1", np.nan),
        ("l2", "strong"),
        ("penalty_factor", [1, -1, 1]),
        ("penalty_factor", [1, np.nan, 1]),
        ("penalty_factor", [1, 1]),
        ("bounds", (1, 0)),
        ("bounds", ([0, 2, 0], 1)),
        ("bounds", ([0, 0], 1)),
        ("bounds", (np.nan, 1)),
        ("bounds", (np.inf, np.inf)),
        ("bounds", 0),
        ("start", [0, 0]),
        ("start", [0, np.nan, 0, 0]),
        ("tol", -1),
        ("tol", np.nan),
        ("max_iter", -1),
        ("max_iter", 2.5),
        ("n_threads", 0),
    ],
    ids=str,
)
def test_bad_options(name, value):
    with refused(name):
        lf.fit(X, Y, **{"l2": 1, name: value})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": "balanced"}, "weights must be numeric, but is the text 'balanced'$"),
        ({"l2": "1"}, "l2 must be numeric, but is the text '1'$"),
        ({"l2": None}, "l2 must be numeric, but is None$"),
        ({"X": None}, "X must be numeric, but is None$"),
        ({"X": {1.0, 2.0}}, "X must be numeric, but is an object of type set$"),
        ({"penalty_factor": [1, "a", 1]}, "has the text 'a' at column 1$"),
        ({"y": "a"}, "y must be an array .* but is the text 'a'$"),
        ({"y": None}, "y must be an array .* but is None$"),
        ({"y": (label for label in Y)}, "y must be an array .* of type generator$"),
        ({"y": sparse.csr_array(Y[:, None])}, "y must be an array .* of type csr_array$"),
    ],
)
def test_a_wrong_type_is_named(arguments, message):
    with pytest.raises(TypeError, match=message):
        lf.fit(**{"X": X, "y": Y} | arguments)


def test_repeated_column_names():
    with pytest.raises(ValueError, match=r"X repeats column names: 'a'\."):
        lf.fit(FRAME.set_axis(["a", "a", "b"], axis=1), Y)


def test_one_of_a_thing_is_singular():
    with pytest.raises(ValueError, match="X has 1 column, but"):
        lf.fit(X, Y).predict(X[:, :1])
    with pytest.warns(lf.ConvergenceWarning, match="after 1 step:"):
        lf.fit(X, Y, max_iter=1)


@pytest.mark.parametrize("call", ["fit", "Objective", "infer", "path", "cross_validate"])
@pytest.mark.parametrize("trials", [10, spoiled(ONES, 2)], ids=["all", "one"])
def test_proportions_with_trials(call, trials):
    with pytest.raises(ValueError, match=r"proportions.* weights="):
        getattr(lf, call)(X, 0.3 * Y + 0.2, trials=trials)


def test_proportions_with_trials_in_many_fits():
    with pytest.raises(ValueError, match=r"proportions.* weights="):
        lf.fit_many(X, 0.3 * Y + 0.2, trials=10, groups=np.arange(500) % 2)


@pytest.mark.parametrize(
    ("y", "trials"),
    [(1.0 * Y, np.arange(1, 501)), (0.3 * Y + 0.2, 1), (spoiled(0.3 * Y + 0.2, 1.5), 10)],
    ids=["no fractions", "single trials", "a count above 1"],
)
def test_counts_that_are_not_mistaken_for_proportions(y, trials):
    expected = lf.fit(X, y / trials, weights=trials)
    assert_allclose(lf.fit(X, y, trials=trials).coef, expected.coef)


@pytest.mark.parametrize("n_columns", [1, 2, 3])
@pytest.mark.parametrize("pair", [(0, 1), (0, None)], ids=str)
def test_bounds_in_the_style_of_scipy(n_columns, pair):
    with pytest.raises(ValueError, match=r"SciPy.* bounds=\(\[a, c\], \[b, d\]\)"):
        lf.fit(X[:, :n_columns], Y, bounds=[pair] * n_columns)


@pytest.mark.parametrize("bounds", [((5, 6), (7, 8)), ([5, 6], [7, 8]), [[5, 6], [7, 8]]], ids=str)
def test_other_bounds_on_two_columns_are_lower_and_upper(bounds):
    assert_array_equal(lf.fit(X[:, :2], Y, bounds=bounds).coef, [5, 6])


def test_none_within_a_side_of_bounds():
    with pytest.raises(ValueError, match=r"lower of bounds .* at column 1\. Give -np\.inf"):
        lf.fit(X, Y, bounds=([0, None, 0], None))
    with pytest.raises(ValueError, match=r"upper of bounds .* at column 2\. Give np\.inf"):
        lf.fit(X, Y, bounds=(None, [0, 0, None]))


each_use_of_a_series = pytest.mark.parametrize(
    "use",
    [
        lambda values: {"l2": 9, "penalty_factor": values},
        lambda values: {"bounds": (values, None)},
        lambda values: {"bounds": (None, values)},
    ],
    ids=["penalty_factor", "lower", "upper"],
)


@each_use_of_a_series
@pytest.mark.parametrize(
    ("columns", "index"), [("abc", "cba"), ("abc", "baz"), ([5, 6, 7], [7, 6, 5])], ids=str
)
def test_a_series_that_names_the_columns_in_another_order(use, columns, index):
    frame, series = FRAME.set_axis(list(columns), axis=1), pd.Series([0, 1, 2], list(index))
    with refused("penalty_factor|bounds", "index", "reindex"):
        lf.fit(frame, Y, **use(series))


@each_use_of_a_series
@pytest.mark.parametrize(("columns", "index"), [("abc", "abc"), ([1, 2, 3], range(3))], ids=str)
def test_a_series_in_order_or_without_names(use, columns, index):
    frame, series = FRAME.set_axis(list(columns), axis=1), pd.Series([0, 1, 2], list(index))
    assert_array_equal(
        lf.fit(frame, Y, **use(series)).coef, lf.fit(frame, Y, **use([0, 1, 2])).coef
    )


def test_start_from_a_model_of_another_shape():
    with refused("start"):
        lf.fit(X, Y, start=lf.fit(X[:, :2], Y))


def test_firth_needs_two_classes():
    with refused("[Ff]irth"):
        lf.fit(X, np.arange(500) % 3, firth=True)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    ("part", "position", "value"),
    [
        ("indices", 7, 500),
        ("indices", 7, -1),
        ("indptr", 0, -1),
        ("indptr", 1, 1400),
        ("indptr", -1, 10**6),
    ],
)
def test_malformed_sparse_structure(kind, part, position, value):
    matrix = kind(X)
    getattr(matrix, part)[position] = value
    with refused("X"):
        lf.fit(matrix, Y, l2=1)
    with refused("X"):
        lf.Objective(matrix, Y)
    with refused("X"):
        lf.fit(X, Y).predict(matrix)


@pytest.mark.parametrize(
    "method", ["decision_function", "predict", "predict_proba", "predict_log_proba"]
)
def test_bad_input_to_predictions(method):
    predict = getattr(lf.fit(X, Y), method)
    for bad, words in [
        (X[:, :2], [2, 3]),
        (X[0], []),
        (spoiled(X, np.nan), [137]),
        (masked(X), []),
    ]:
        with refused("X", *words):
            predict(bad)
    for offset in (ONES[:499], spoiled(ONES, np.nan)):
        with refused("offset"):
            predict(X, offset=offset)


def test_an_id_column_as_y():
    with refused("y", "classes"):
        lf.fit(np.ones((200_000, 1)), np.arange(200_000), l2=1)


def test_a_dense_hessian_of_a_million_columns():
    objective = lf.Objective(*sparse_text(50, 1_000_000, 5), l2=1)
    with pytest.raises((ValueError, MemoryError), match=r"(?i)hessian"):
        objective.hessian(np.zeros(objective.size))
