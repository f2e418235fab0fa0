"""Run each contender in a process of its own, in its own environment.

A peer has a server that imports its library once and forks for each job, so a job that is cut off
costs no new import. logreg_fast gets a new process each time, so that its first call is a true one.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from .contender import Contender
from .environments import OURS, interpreter
from .problem import Problem

CORES = os.cpu_count() if sys.platform == "darwin" else len(os.sched_getaffinity(0))
PATIENCE = 3600  # seconds, after which a job is taken to hang, however busy the machine
# Settings of the shell that would hold a contender back, such as a pin to older BLAS kernels.
UNSET = ("OPENBLAS_", "OMP_", "GOMP_", "MKL_", "PYTHONDONTWRITEBYTECODE")


class DidNotFinishError(Exception):
    """A contender is absent, raised, crashed or ran out of time."""


@dataclass(frozen=True)
class Stage:
    """A problem that is saved for the workers, and the most threads that they may use."""

    file: str
    threads: int

    def load(self) -> Problem:
        with open(self.file, "rb") as file:
            return pickle.load(file)

    def run(self, task: Callable[..., Any], contender: Contender, *arguments: Any) -> Any:
        """Return ``task(contender, problem, *arguments)``, as computed by the contender's worker.

        Raises:
            DidNotFinishError: If there is no result.
        """
        start = _start if contender.environment == OURS else _server
        process, pipe = start(contender.environment, contender.module, self.threads)
        try:
            pipe.send((self, task, contender, arguments))
            result = pipe.recv()
        except (EOFError, OSError) as error:
            _server.cache_clear()
            raise DidNotFinishError(f"its process ended with code {process.wait()}") from error
        finally:
            if contender.environment == OURS:
                _end_group(process.pid)
                process.wait()
        if isinstance(result, DidNotFinishError):
            raise result
        return result


def _start(environment: str, module: str, threads: int) -> tuple[subprocess.Popen, Connection]:
    python = interpreter(environment)
    if not python.exists():
        raise DidNotFinishError("not installed: run `python -m bench.environments`")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(UNSET)}
    variables["PATH"] = f"{python.parent}{os.pathsep}{variables['PATH']}"
    if threads < CORES:
        variables |= {f"{pool}_NUM_THREADS": str(threads) for pool in ("OPENBLAS", "OMP", "RAYON")}
    near, far = Pipe()
    # The checkout comes last on the path, so that its source does not hide an installed wheel.
    imports = f"import os, sys; sys.path.append(os.getcwd()); import {module}, bench.worker"
    with far:
        process = subprocess.Popen(
            [python, "-P", "-c", f"{imports}; bench.worker.serve({far.fileno()})"],
            cwd=Path(__file__).parents[1],
            env=variables,
            stdout=subprocess.DEVNULL,
            pass_fds=[far.fileno()],
            process_group=0,
        )
    atexit.register(process.terminate)
    return process, near


_server = cache(_start)


def _end_group(leader: int) -> None:
    """End a job, with any pool or cluster that it started."""
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def _answer(
    pipe: Connection, stage: Stage, task: Any, contender: Contender, arguments: Any
) -> None:
    signal.alarm(PATIENCE)
    try:
        result = task(contender, stage.load(), *arguments)
    except DidNotFinishError as error:
        result = error
    except Exception as error:
        result = DidNotFinishError(f"{type(error).__name__}: {error}")
    signal.setitimer(signal.ITIMER_PROF, 0)
    pipe.send(result)


def _answer_in_fork(pipe: Connection, *job: Any) -> None:
    if (child := os.fork()) == 0:
        try:
            os.setpgid(0, 0)
            _answer(pipe, *job)
            os._exit(0)
        finally:
            os._exit(1)
    try:
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    finally:
        _end_group(child)
    if code:
        causes = {-signal.SIGPROF: "too slow", -signal.SIGALRM: "hung"}
        pipe.send(DidNotFinishError(causes.get(code, f"crashed with code {code}")))


def serve(descriptor: int) -> None:
    """Answer the jobs that come through a pipe, until it closes."""
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    pipe = Connection(descriptor)
    with suppress(EOFError, ConnectionError):
        while True:
            stage, _, contender, _ = job = pipe.recv()
            if contender.slow_start:
                corner = stage.load().corner().arranged(contender.orders[0], True, 1)
                contender.call(corner, contender.tol).run()
            (_answer if contender.environment == OURS else _answer_in_fork)(pipe, *job)
