"""Races of the jobs that fit or predict thousands of times: scans, batches, labels and serving."""

import multiprocessing
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import scipy.sparse

from ..contender import Call, Contender, Race, ours
from ..problem import Problem, binary_loss
from ..workloads import draw_labels, synthetic, text
from .solvers import PEERS, liblinear_options, liblinear_solution, our_solution


@dataclass(frozen=True)
class Scan(Problem):
    """Genotypes of 0 to 2, each tested beside the same covariates."""

    covariates: Any = None
    test: str = "wald"


def _genotypes(n: int, p: int, covariates: int, test: str) -> Scan:
    base, rng = synthetic(n, covariates, signal=1.0), np.random.default_rng(1)
    chances = rng.integers(13, 128, (p, 1), np.uint8)  # in 256ths: allele frequencies of 5% to 50%
    X = sum((rng.integers(256, size=(p, n), dtype=np.uint8) < chances).view(np.int8) for _ in "ab")
    return Scan(X.T, base.y, covariates=base.X, test=test)


def _our_scan(lf: Any, problem: Scan, _: None) -> Call:
    options = {"covariates": problem.covariates, "test": problem.test, "n_threads": problem.threads}
    fields = ["estimate", "std_error"] * (problem.test == "wald") + ["p_value"]
    run = partial(lf.scan, problem.X, problem.y, **options)
    return Call(run, values=lambda scan: [getattr(scan, field) for field in fields])


def _write_for_plink(problem: Scan, stem: Path) -> None:
    (n, p), rows = problem.X.shape, np.arange(1, len(problem.y) + 1)
    pairs = np.array([0b11, 0b10, 0b00], np.uint8)[problem.X.T].reshape(p, n // 4, 4)
    packed = (pairs << np.arange(0, 8, 2, np.uint8)).sum(axis=2, dtype=np.uint8)
    stem.with_suffix(".bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    stem.with_suffix(".bim").write_text("".join(f"1 v{j} 0 {j + 1} A C\n" for j in range(p)))
    np.savetxt(stem.with_suffix(".fam"), np.c_[rows, rows, problem.y + 1], "%d %d 0 0 0 %d")
    np.savetxt(stem.with_suffix(".cov"), np.c_[rows, rows, problem.covariates], "%.8g")


def _plink(_: Any, problem: Scan, tol: None) -> Call:
    """The whole process is timed, from its own binary files. It has only the Wald test."""
    folder = TemporaryDirectory()
    _write_for_plink(problem, Path(folder.name, "in"))
    command = "plink2 --bfile in --covar in.cov --glm no-firth hide-covar omit-ref cols=+beta"
    command += f" --threads {problem.threads} --out out"

    def values(_: Any) -> list[np.ndarray]:
        with folder:
            table = np.genfromtxt(Path(folder.name, "out.PHENO1.glm.logistic"), names=True)
        return [table[name] for name in ["BETA", "SE"] * (problem.test == "wald") + ["P"]]

    return Call(lambda: subprocess.run(command.split(), cwd=folder.name, check=True), values=values)


def _scan_race(n: int, p: int, covariates: int, test: str = "wald") -> Race:
    peers = {"plink2": Contender("subprocess", _plink)}
    return Race(_genotypes(n, p, covariates, test), ours(_our_scan, "CF"), peers)


class Batch(Problem):
    """A row of ``y`` for each fit. ``X`` is shared and sparse, or has a matrix for each."""

    def objective(self, solution: Any) -> np.ndarray:
        coef, intercept = map(np.asarray, solution)
        scores = (self.X @ coef.T).T if self.sparse else np.einsum("bnp,bp->bn", self.X, coef)
        return binary_loss(scores + intercept[:, None], self.y) + self.l2 / 2 * (coef**2).sum(
            axis=1
        )


def _our_batch(lf: Any, problem: Batch, _: None) -> Call:
    y = scipy.sparse.csr_array(problem.y) if problem.sparse else problem.y
    run = partial(lf.fit_many, problem.X, y, l2=problem.l2, n_threads=problem.threads)
    return Call(run, our_solution)


_calls: list[Call] = []  # a pool's processes inherit them, with their data


def _solve_share(share: range) -> np.ndarray:
    return np.array([np.append(*_calls[i].solution(_calls[i].run())) for i in share])


def _pooled(library: Any, problem: Batch, tol: float, peer: Contender) -> Call:
    """Loop over the problems in a pool of processes, which is started beforehand."""
    singles = (
        Problem(X, y, problem.l2, threads=1) for X, y in zip(problem.X, problem.y, strict=True)
    )
    _calls[:] = [peer.prepare(library, single, tol) for single in singles]
    shares = np.array_split(np.arange(len(_calls)), problem.threads)
    pool = multiprocessing.get_context("fork").Pool(len(shares)) if len(shares) > 1 else None
    return Call(
        lambda: np.vstack(pool.map(_solve_share, shares) if pool else _solve_share(shares[0])),
        lambda w: (w[:, :-1], w[:, -1]),
    )


def _batch_race(count: int, n: int, p: int, l2: float) -> Race:
    pooled, name = synthetic(count * n, p), "liblinear" if l2 else "fastlr"
    problem = Batch(pooled.X.reshape(count, n, p), pooled.y.reshape(count, n), l2)
    peer = PEERS[name][0]
    peer = replace(peer, prepare=partial(_pooled, peer=peer), orders="C", slow_start=False)
    return Race(problem, ours(_our_batch), {f"a pool over {name}": peer})


def _liblinear_labels(library: Any, problem: Batch, tol: float) -> Call:
    """The labels share one copy of the rows, and a pool of threads."""
    rows, tasks = library.problem(problem.y[0], problem.X, bias=1), []
    for y in problem.y:
        tasks.append(rows.copy())
        tasks[-1].y = np.ctypeslib.as_ctypes(y.astype(np.float64))
    options = liblinear_options(library, problem, tol, 1)
    apply = ThreadPoolExecutor(problem.threads).map if problem.threads > 1 else map
    return Call(
        lambda: list(apply(lambda task: library.train(task, options), tasks)),
        lambda models: zip(*map(liblinear_solution, models), strict=True),
    )


def _labels_race(n: int, p: int, labels: int) -> Race:
    """The commonest label is on three rows in ten, and the rarest on three rows."""
    X, rng = text(n, p, 60), np.random.default_rng(1)
    scores = (X @ rng.normal(scale=2, size=(p, labels))).T + rng.logistic(size=(labels, n))
    counts = np.geomspace(0.3 * n, 3, labels).round()
    y = (-scores).argsort().argsort() < counts[:, None]
    peers = {"liblinear": Contender("liblinear.liblinearutil", _liblinear_labels, 1e-4, "C")}
    return Race(Batch(X, y.astype(np.int8)), ours(_our_batch), peers)


def _serve(model: Any, problem: Problem) -> Call:
    return Call(partial(model.predict_proba, problem.X[:1]), values=np.ravel)


def _serve_model(lf: Any, problem: Problem, _: None) -> Call:
    return _serve(lf.fit(problem.X, problem.y, l2=1.0), problem)


def _serve_estimator(library: Any, problem: Problem, _: None, **options: Any) -> Call:
    return _serve(library.LogisticRegression(**options).fit(problem.X, problem.y), problem)


def _serving_race(p: int, classes: int, serve: Callable[..., Call]) -> Race:
    X = text(200, p, 60)
    problem = Problem(X, draw_labels(X, np.random.default_rng(1), classes))
    theirs = partial(_serve_estimator, solver="newton-cg", tol=1e-6)
    peers = {"sklearn": Contender("sklearn.linear_model", theirs, threaded=False)}
    return Race(problem, ours(serve), peers)


RACES: dict[str, Callable[[], Race]] = {
    "scan, 1,000 x 200, 3 covariates": partial(_scan_race, 1000, 200, 3),
    "scan, 12,000 x 3,000, 8 covariates": partial(_scan_race, 12_000, 3000, 8),
    "scan, 12,000 x 3,000, score test": partial(_scan_race, 12_000, 3000, 8, "score"),
    "fit_many, 10,000 of 200 x 5, l2 = 1": partial(_batch_race, 10_000, 200, 5, 1.0),
    "fit_many, 10,000 of 200 x 5, no penalty": partial(_batch_race, 10_000, 200, 5, 0.0),
    "200 labels, 500 x 2,000, text": partial(_labels_race, 500, 2000, 200),
    "200 labels, 4,000 x 20,000, text": partial(_labels_race, 4000, 20_000, 200),
} | {
    f"{name}, one sparse row of {p:,}, {classes} classes": partial(_serving_race, p, classes, serve)
    for name, serve in (("Model", _serve_model), ("estimator", _serve_estimator))
    for p, classes in ((2**10, 2), (2**18, 2), (2**18, 10))
}
