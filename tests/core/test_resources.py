"""Every kind of call gives its memory back, and raises MemoryError when there is none."""

import contextlib
import gc
import os
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
from datasets import sparse_text, synthetic

import logreg_fast as lf

# Python's method cache keeps alive the names that NumPy builds for each call.
clear_caches = sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache


def fit(**options):
    return lambda X, y: lf.fit(X, y, **options).coef


def refused(X, y):
    with pytest.raises(ValueError, match="NaN"):
        lf.fit(np.where(X > 2, np.nan, X), y)
    return 0


def degenerate(X, y):
    with warnings.catch_warnings(action="ignore", category=lf.AliasingWarning):
        return lf.fit(np.column_stack([X, X[:, 0]]), y).coef


def separated(X, y):
    with warnings.catch_warnings(action="ignore", category=lf.SeparationWarning):
        return lf.fit(np.column_stack([X, y * (X[:, 0] > 1)]), y).coef


def derivatives(X, y):
    objective = lf.Objective(X, y, l2=1)
    w = np.zeros(objective.size)
    return objective.hessian(w) @ objective.hessian_product(w, objective.loss_gradient(w)[1])


# Each is a function from a number of rows to data, and a call on that data.
CALLS = {
    "binary": (lambda n: synthetic(n, 12), fit()),
    "multinomial": (lambda n: synthetic(n, 12, 4), fit(l2=1)),
    "wide": (lambda n: synthetic(40, n), fit(l2=1)),
    "lasso": (lambda n: synthetic(n // 4, 80, rho=0.5), fit(l1=3)),
    "bounds": (lambda n: synthetic(n, 12, 3), fit(l2=1, bounds=(0, 1), standardize=True)),
    "firth": (lambda n: synthetic(n, 12), fit(firth=True)),
    "sparse ridge": (lambda n: sparse_text(n // 2, 4 * n, 8, 3), fit(l2=1)),
    "sparse lasso": (lambda n: sparse_text(n // 2, 4 * n, 8), fit(l1=1)),
    "aliased": (lambda n: synthetic(n, 5), degenerate),
    "separated": (lambda n: synthetic(n, 5), separated),
    "refused": (lambda n: synthetic(n, 5), refused),
    "predict": (lambda n: synthetic(n, 5, 3), lambda X, y: lf.fit(X, y).predict_proba(X)),
    "objective": (lambda n: synthetic(n, 12, 3), derivatives),
    "infer": (lambda n: synthetic(n, 3), lambda X, y: lf.infer(X, y, intervals="profile").lower),
    "path": (lambda n: synthetic(n, 12), lambda X, y: lf.path(X, y, strengths=[9, 3, 1]).coef),
    "cross_validate": (
        lambda n: synthetic(n, 12),
        lambda X, y: lf.cross_validate(X, y, folds=2, strengths=[9, 3], n_threads=1).best.coef,
    ),
    "fit_many": (
        lambda n: synthetic(n, 5),
        lambda X, y: lf.fit_many(X, y, groups=np.arange(len(y)) % 4, n_threads=1).coef,
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_repeated_calls_leak_nothing(name):
    """The core allocates only through NumPy, so tracemalloc sees all of it."""
    make, call = CALLS[name]
    X, y = make(400)

    def held_after(repeats):
        for _ in range(repeats):
            call(X, y)
        clear_caches()
        gc.collect()
        return tracemalloc.get_traced_memory()[0], sys.getrefcount(X), sys.getrefcount(y)

    call(X, y)
    tracemalloc.start()
    try:
        held, *references = zip(*[held_after(8) for _ in range(4)], strict=True)
    finally:
        tracemalloc.stop()
    # Caches fill in some rounds, but a leak grows in every one. An empty array takes 96 bytes.
    assert np.diff(held).min() < 8 * 96
    assert all(len(set(counts)) == 1 for counts in references)


@contextlib.contextmanager
def spare_address_space(n_bytes):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_AS)
    with open("/proc/self/statm") as status:
        in_use = int(status.read().split()[0]) * resource.getpagesize()
    ballast = []
    try:
        resource.setrlimit(resource.RLIMIT_AS, (in_use, limits[1]))
        with contextlib.suppress(MemoryError):
            while len(ballast) < 30_000:  # fill the holes in the heap; emulators ignore limits
                ballast.append(bytes(32_000))
        resource.setrlimit(resource.RLIMIT_AS, (in_use + n_bytes, limits[1]))
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def starve(name):
    """Allow a call more and more memory, so that it fails later and later, until it succeeds."""
    make, call = CALLS[name]
    X, y = make(12_000)
    # NumPy itself crashes if it cannot get a ufunc's buffers, so keep small holes for them.
    np.setbufsize(512)
    fences = [bytes(16_000) for _ in range(200)]
    del fences[::2]
    expected = call(X, y)  # also starts the threads, which OpenMP cannot survive failing to do
    spare, failures = 16_000, 0
    while True:
        try:
            with spare_address_space(spare):
                found = call(X, y)
            break
        except MemoryError:
            spare, failures = spare + spare // 6, failures + 1
    assert failures, name
    np.testing.assert_array_equal(found, expected, name)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan needs address space")
def test_failed_allocation_is_a_memory_error(python):
    script = """
        from core.test_resources import CALLS, starve
        for name in CALLS:
            starve(name)
            print(name, flush=True)
    """
    # Every large array is then mapped afresh, rather than cut from what malloc has kept.
    malloc = {"MALLOC_MMAP_THRESHOLD_": "32768", "MALLOC_ARENA_MAX": "1"}
    output = python(script, OPENBLAS_NUM_THREADS="1", **malloc)
    assert output.splitlines() == list(CALLS)
