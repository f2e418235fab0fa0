"""Problems for the tests: generated ones, and those in `shared` beside the checkout."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

SHARED = Path(__file__).resolve().parents[2] / "shared"

B_INTERCEPT = 0.30808
B_SLOPES = np.array([1.01115, -0.97327, 0.40353])

FAMILIES = ["binary", "proportions", "grouped", "multinomial"]


def with_int64_indices(matrix):
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


STORAGES = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "csr64": lambda X: with_int64_indices(sparse.csr_array(X)),
    "csc64": lambda X: with_int64_indices(sparse.csc_array(X)),
}
each_storage = pytest.mark.parametrize("store", STORAGES.values(), ids=STORAGES)
each_layout = pytest.mark.parametrize("store", list(STORAGES.values())[:4], ids=list(STORAGES)[:4])
dense_and_sparse = pytest.mark.parametrize(
    "store", [np.asarray, sparse.csr_array], ids=["dense", "sparse"]
)
each_family = pytest.mark.parametrize("family", FAMILIES)
each_dtype = pytest.mark.parametrize("dtype", [np.float64, np.float32])
binary_and_multinomial = pytest.mark.parametrize("n_classes", [2, 3])


def data_b():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    return X, (rng.random(500) < expit(X @ [1, -1, 0.5])).astype(int)


def draw_labels(rng, X, n_classes=2, strength=1.0, bias=0.0):
    """Labels from a random model with scores of about `strength`. Every class occurs."""
    scores = X @ rng.normal(size=(X.shape[1], n_classes))
    if X.shape[1]:
        scores = (scores - scores.mean(axis=0)) * strength / (scores.std() + 1e-100)
    y = np.argmax(scores + bias + rng.gumbel(size=scores.shape), axis=1)
    y[rng.choice(len(y), n_classes, replace=False)] = np.arange(n_classes)
    return y


def synthetic(n, p, n_classes=2, *, rho=0.0, density=1.0, strength=1.0, seed=0):
    """Normal columns with correlation `rho ** |i - j|`, of which a share `density` is not zero."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    for j in range(1, p if rho else 0):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    if density < 1:
        X[rng.random((n, p)) > density] = 0
    return X, draw_labels(rng, X, n_classes, strength)


def sparse_text(n, p, per_row, n_classes=2, *, skew=3, seed=0):
    """A CSR array whose first columns are the commonest, as words are."""
    rng = np.random.default_rng(seed)
    columns = (p * rng.random(n * per_row) ** skew).astype(np.int32)
    rows = np.repeat(np.arange(n, dtype=np.int32), per_row)
    X = sparse.csr_array((rng.random(n * per_row), (rows, columns)), shape=(n, p))
    return X, draw_labels(rng, X, n_classes, 2.0)


def family_problem(family, n, p, *, extras=True, n_classes=3, seed=0):
    """`X`, `y` and keywords for a family; with `extras`, weights (some zero) and an offset too."""
    multinomial = family == "multinomial"
    X, y = synthetic(n, p, n_classes if multinomial else 2, density=0.6, seed=seed)
    rng = np.random.default_rng(seed + 1)
    options = {}
    if family == "proportions":
        y = 0.6 * y + rng.uniform(0, 0.4, n)
    if family == "grouped":
        options["trials"] = rng.integers(2, 9, n)
        y = np.clip(rng.binomial(options["trials"], 0.25 + 0.5 * y), y, options["trials"] - 1 + y)
    if extras:
        options["weights"] = rng.uniform(0.2, 3, n)
        options["weights"][np.setdiff1d(np.arange(5, n, 9), np.unique(y, return_index=True)[1])] = 0
        options["offset"] = rng.normal(0, 0.5, (n, n_classes) if multinomial else n)
    return X, y, options


def shared_file(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs shared/{name} beside the checkout")
    return SHARED / name


def load(name):
    """A real data set, with `X` in its stored dtype."""
    with np.load(shared_file(f"data/{name}.npz")) as z:
        if "X" in z:
            return z["X"], z["y"]
        parts = z["data"], z["indices"], z["indptr"]
        return sparse.csr_array(parts, shape=tuple(z["shape"])), z["y"]


def load_csv(name):
    """The features and the labels (the last column, as text) of a CSV file."""
    read = partial(np.loadtxt, shared_file(f"data/{name}.csv"), delimiter=",", skiprows=1)
    return read(usecols=(0, 1)), read(usecols=2, dtype=object).astype(str)


def load_r_case(name):
    """`X`, `y`, the keywords for `fit`, and the whole record of a result computed in R."""
    case = json.loads(shared_file(f"refs/{name}.json").read_text())
    options = {key: np.array(case[key]) for key in ("trials", "weights", "offset") if key in case}
    return np.array(case["X"], float), np.array(case["y"]), options, case
