"""Threads, forks and interrupts."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
from checks import TOL, assert_same_bits
from datasets import sparse_text, synthetic
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import logreg_fast as lf

PROBLEMS = {
    "tall": lambda: (*synthetic(40_000, 20, rho=0.5), {"l2": 1}),
    "multinomial": lambda: (*synthetic(10_000, 15, 4), {"l2": 1}),
    "sparse": lambda: (*sparse_text(8000, 5000, 30), {"l2": 1}),
    "lasso": lambda: (*synthetic(10_000, 60, rho=0.5), {"l1": 30}),
}
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


@pytest.mark.parametrize("make", PROBLEMS.values(), ids=PROBLEMS)
def test_same_bits_at_the_same_thread_count(make):
    X, y, options = make()
    values = []
    for n_threads in (1, 2, 3):
        first, *others = (lf.fit(X, y, n_threads=n_threads, **options) for _ in range(3))
        for other in others:
            assert_same_bits(other, first)
        values.append(reference.penalised_objective(first, X, y, **options))
    assert max(values) / min(values) - 1 <= TOL


def test_threadpoolctl_sets_the_default():
    X, y, options = PROBLEMS["tall"]()
    with threadpool_limits(1):
        assert_same_bits(lf.fit(X, y, **options), lf.fit(X, y, n_threads=1, **options))


@pytest.mark.parametrize("limit", ["environment", "affinity"])
def test_the_default_obeys_the_process(python, limit):
    if limit == "affinity" and not hasattr(os, "sched_setaffinity"):
        pytest.skip("needs CPU affinity")
    script = """
        import os, sys
        if sys.argv[1] == "affinity":
            os.environ.pop("OMP_NUM_THREADS")
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        import numpy as np, logreg_fast as lf
        X = np.random.default_rng(0).normal(size=(50_000, 21))
        X, y = X[:, 1:].copy(), X[:, 0] < X[:, 1]
        print(np.array_equal(lf.fit(X, y).coef, lf.fit(X, y, n_threads=1).coef))
    """
    assert python(script, limit, OMP_NUM_THREADS="1") == "True"


def test_fits_from_several_python_threads():
    def fit(problem):
        X, y, options = problem
        return lf.fit(X, y, n_threads=2, **options)

    problems = [make() for make in PROBLEMS.values()]
    expected = [fit(problem) for problem in problems]
    pools = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for model, alone in zip(pool.map(fit, problems * 3), expected * 3, strict=True):
            assert_same_bits(model, alone)
    assert threadpool_info() == pools


def test_one_objective_shared_by_python_threads():
    objective = lf.Objective(*synthetic(5000, 10))

    def evaluate(w):
        return np.r_[objective.loss_gradient(w)[1], objective.hessian_product(w, w)]

    points = np.random.default_rng(0).normal(size=(60, objective.size))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(evaluate, points))
    np.testing.assert_allclose(found, [evaluate(w) for w in points], rtol=1e-11)


def test_a_model_shared_by_python_threads():
    X, y = synthetic(20_000, 10, 3)
    model = lf.fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        for proba in pool.map(model.predict_proba, [X] * 8):
            assert_array_equal(proba, model.predict_proba(X))


@posix
def test_fit_in_a_forked_child(python):
    script = """
        import os, signal, numpy as np, logreg_fast as lf
        X = np.random.default_rng(0).normal(size=(100_000, 21))
        X, y = X[:, 1:].copy(), X[:, 0] < X[:, 1]
        expected = lf.fit(X, y, n_threads=2).predict_proba(X)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            lf.sigmoid(X)
            found = lf.fit(X, y, n_threads=2).predict_proba(X)
            os._exit(0 if np.allclose(found, expected, atol=1e-4) else 1)
        print(os.waitpid(child, 0)[1])
    """
    assert python(script) == "0"


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU OpenMP hangs")
def test_first_import_in_a_child_whose_parent_used_openmp(python):
    script = """
        import ctypes, os, signal, numpy as np
        nothing = ctypes.CDLL(None).getpid
        ctypes.CDLL("libgomp.so.1").GOMP_parallel(nothing, None, 2, 0)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            import logreg_fast as lf
            X = np.random.default_rng(0).normal(size=(100_000, 21))
            os._exit(not lf.fit(X[:, 1:], X[:, 0] < X[:, 1], n_threads=2).converged)
        print(os.waitpid(child, 0)[1])
    """
    assert python(script) == "0"


@posix
def test_ctrl_c_interrupts_and_leaves_the_library_usable(python):
    script = """
        import os, signal, threading, numpy as np, logreg_fast as lf
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        X = rng.normal(size=(20_000, 60)).cumsum(axis=1)
        y = (X[:, :20] + rng.gumbel(size=(20_000, 20))).argmax(axis=1)
        before = lf.fit(X[:500, :3], y[:500] > 9).coef
        for penalty in {"l2": 1e-6}, {"l1": 1e-3}:
            try:
                threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
                while True:
                    lf.fit(X, y, **penalty)
            except KeyboardInterrupt:
                print(np.array_equal(lf.fit(X[:500, :3], y[:500] > 9).coef, before))
    """
    assert python(script).split() == ["True", "True"]


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads in /proc")
def test_an_objective_obeys_a_later_limit(python):
    script = """
        import os, numpy as np, threadpoolctl, logreg_fast as lf
        from concurrent.futures import ThreadPoolExecutor
        X = np.random.default_rng(0).normal(size=(50_000, 20))
        objective, w = lf.Objective(X, X[:, 0] > 0), np.full(21, 0.1)

        def threads_started():  # OpenMP starts a team for each new thread that asks for one
            with threadpoolctl.threadpool_limits(1):
                before = len(os.listdir("/proc/self/task"))
                for _ in range(200):
                    objective.hessian_product(w, objective.loss_gradient(w)[1])
                    objective.hessian(w)
                return len(os.listdir("/proc/self/task")) - before

        print(ThreadPoolExecutor(1).submit(threads_started).result())
    """
    assert python(script, OMP_NUM_THREADS="2") == "0"
