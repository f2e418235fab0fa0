"""What a scan takes, and what it gives back."""

import gc
import pickle
import signal
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scans.studies import clean_study
from scipy import sparse

import logreg_fast as lf
from logreg_fast._problem import panels

X, y, Z, _ = clean_study(403, 75)
X[40:, 5:9] = X[:, 9] = 0
X[[np.argmax(y), np.argmin(y)], 9] = 1
NAMES = [f"rs{j}" for j in range(75)]
GAPS = (np.arange(X.size).reshape(X.shape) % 97 == 50) & (np.arange(75) != 9)
WITH_NAN = np.where(GAPS, np.nan, X)


@pytest.fixture(autouse=True)
def small_panels(monkeypatch):
    monkeypatch.setattr(panels, "PANEL_SIZE", 4000)


def assert_same(result, expected):
    for name in "estimate", "std_error", "p_value", "n_observations":
        np.testing.assert_allclose(getattr(result, name), getattr(expected, name), 1e-6, 1e-10)


WHOLE = {
    **{
        kind: lambda kind=kind: X.astype(kind)
        for kind in ("i1", "u2", "f2", "f4", "i8", ">i4", "g")
    },
    "by columns": lambda: np.asfortranarray(X),
    "strided": lambda: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "lists": X.tolist,
    "pandas": lambda: pd.DataFrame(X, columns=NAMES),
    "pandas, mixed": lambda: pd.DataFrame(X, columns=NAMES).astype({"rs3": float, "rs4": "Int8"}),
    "pandas, sparse": lambda: pd.DataFrame(X, columns=NAMES).astype(pd.SparseDtype(float, 0)),
    "pandas, partly sparse": lambda: WHOLE["pandas"]().astype({"rs6": pd.SparseDtype(float, 0)}),
    "polars": lambda: pl.DataFrame(X, schema=NAMES),
}
GAPPY = {
    "float32": lambda: WITH_NAN.astype(np.float32),
    "masked": lambda: np.ma.array(X, mask=GAPS),
    "masked, by columns": lambda: np.ma.array(X.T.copy(), mask=GAPS.T.copy()).T,
    "csr": lambda: sparse.csr_array(WITH_NAN),
    "csc": lambda: sparse.csc_matrix(WITH_NAN),
    "pandas": lambda: pd.DataFrame(WITH_NAN, columns=NAMES).astype("Int8"),
    "polars": lambda: pl.DataFrame(WITH_NAN, schema=NAMES).fill_nan(None).cast(pl.Int8),
    "arrow": lambda: pa.table({k: pa.array(X[:, j], mask=GAPS[:, j]) for j, k in enumerate(NAMES)}),
}


@pytest.mark.parametrize("kind", WHOLE)
def test_containers(kind):
    result = lf.scan(WHOLE[kind](), y, covariates=Z)
    assert_same(result, lf.scan(X.astype(float), y, covariates=Z))
    assert list(result.names) == (NAMES if kind[0] == "p" else list(range(75)))


@pytest.mark.parametrize("kind", GAPPY)
def test_containers_with_missing_values(kind):
    result = lf.scan(GAPPY[kind](), y, covariates=Z, test="likelihood")
    assert_same(result, lf.scan(WITH_NAN, y, covariates=Z, test="likelihood"))
    assert np.array_equal(result.n_observations, (~GAPS).sum(axis=0))
    ages, kept = np.where(np.arange(403) % 9 == 7, np.nan, Z[:, 0]), np.arange(403) % 9 != 7
    result = lf.scan(GAPPY[kind](), y, covariates=ages, missing="drop", test="score")
    assert_same(result, lf.scan(WITH_NAN[kept], y[kept], covariates=ages[kept], test="score"))
    assert result.n_dropped == 44


@pytest.mark.parametrize("order", "CF")
def test_a_memory_mapped_file_is_not_loaded(order, tmp_path):
    wide = np.tile(X, 200).copy(order)
    np.save(tmp_path / "X.npy", wide)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    expected = lf.scan(X, y, covariates=Z, test="score")
    tracemalloc.start()
    result = lf.scan(mapped, y, covariates=Z, test="score", n_threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < wide.nbytes / 3
    np.testing.assert_allclose(result.p_value, np.tile(expected.p_value, 200), 1e-12)


@pytest.mark.parametrize("firth", [False, True])
def test_covariates_with_factors_and_labels_as_text(firth):
    frame = pd.DataFrame({"age": Z[:, 0], "site": np.array(["a", "b", "c"])[np.arange(403) % 3]})
    labels, options = (
        np.where(y, "case", "control"),
        {"classes": ["control", "case"], "firth": firth},
    )
    columns = np.c_[WITH_NAN[:, :2], frame.site == "b"]
    with pytest.warns(lf.AliasingWarning, match="1 of 3 columns .*: column 2$"):
        result = lf.scan(columns, labels, covariates=frame, **options)
    for j in range(2):
        own = lf.infer(frame.assign(x=columns[:, j]), labels, missing="drop", **options)
        assert result.estimate[j] == pytest.approx(own.estimate[-1], rel=1e-6)
        assert result.std_error[j] == pytest.approx(own.std_error[-1], rel=1e-6)


def test_sparse_covariates():
    assert_same(lf.scan(X, y, covariates=sparse.csr_array(Z)), lf.scan(X, y, covariates=Z))


def test_no_columns():
    assert lf.scan(X[:, :0], y).to_frame().shape == (0, 8)


def test_the_result():
    frame = pd.DataFrame(X, columns=NAMES).assign(rs1=0, rs2=y * X[:, 2])
    with pytest.warns(lf.SeparationWarning, match="column 'rs2'. 1 of 75 .* column 'rs1'"):
        result = lf.scan(frame, y, covariates=Z)
    table = pickle.loads(pickle.dumps(result)).to_frame()
    assert list(table.index) == NAMES and len(result) == 75
    for name in table:
        np.testing.assert_array_equal(table[name], getattr(result, name))
    assert table.estimate["rs2"] == np.inf and not result.p_value.flags.writeable
    lines = repr(result).splitlines()
    assert lines[4].startswith("rs0 ") and lines[-1].startswith("1 aliased; 1 separated; The 10")
    with pytest.warns(lf.SeparationWarning):
        short = lf.scan(frame.iloc[:, :3], y)
    assert [line.split()[1] for line in repr(short).splitlines()[5:7]] == ["aliased", "separated"]
    assert "<td>aliased</td>" in short._repr_html_()


def test_progress(capsys):
    lf.scan(np.c_[X, Z[:, 0] + 1e-5 * X[:, 0]], y, covariates=Z, progress=True)
    assert "76/76" in capsys.readouterr().err


@pytest.mark.parametrize("n_threads", [1, 2])
def test_ctrl_c(n_threads, monkeypatch, request):
    taken, take = [], panels.ArrayPanels.take

    def interrupting(self, columns):
        taken.append(columns)
        if len(taken) == 3:
            signal.raise_signal(signal.SIGINT)
        return take(self, columns)

    monkeypatch.setattr(panels.ArrayPanels, "take", interrupting)
    gc.disable()  # Python discards an interrupt that lands in a finaliser
    request.addfinalizer(gc.enable)
    with pytest.raises(KeyboardInterrupt):
        lf.scan(np.broadcast_to(X[:, :1], (403, 80_000)), y, covariates=Z, n_threads=n_threads)
    assert len(taken) < 5000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"test": "lrt"}, "test must be one of"),
        ({"test": "score", "firth": True}, "firth=True cannot be combined"),
        ({"firth": "yes"}, "firth must be True or False"),
        ({"missing": "omit"}, "missing must be"),
        ({"y": np.arange(403) % 3}, "two classes, but y has 3"),
        ({"y": np.zeros(403)}, "only one class"),
        ({"y": y[1:], "covariates": None}, "y has length 402, but X has 403"),
        ({"y": y[1:], "covariates": Z[1:]}, "have 402 rows, but the columns to scan have 403"),
        ({"covariates": Z * np.nan}, "^covariates has NaN"),
        ({"covariates": "age + sex"}, "no formula"),
        ({"weights": 0.5}, "not all whole numbers.*errors$"),
        ({"X": np.where(GAPS, np.inf, X)}, r"X has infinity at row \d+, column"),
        ({"X": np.where(y, np.inf, 0)}, "X has infinity"),
        ({"X": X[None]}, "1 or 2 dimensions"),
        ({"X": pd.DataFrame({"a": X[:, 0], "b": "AG"})}, "column 'b' has text"),
        ({"X": pd.DataFrame(X[:, :2], columns=["a", "a"])}, "repeats column names"),
        ({"X": pd.DataFrame(X), "y": pd.Series(y)[::-1]}, "different orders"),
        ({"X": da.from_array(X)}, "Dask"),
        ({"covariates": da.from_array(Z)}, "Dask"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lf.scan(**{"X": X, "y": y, "covariates": Z} | arguments)
