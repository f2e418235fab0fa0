"""Every column's test: in the core, a panel at a time, and singly where that does not settle it."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._base.messages import place
from ..._base.types import Floats, Mask
from ..._native import core
from ..._problem.design import Design
from ..._problem.panels import Panels
from ..._solving.jobs import share_out
from .null import NullFit
from .single import Finding, fit_column

Goal, Shape = core.Goal, core.Shape


class Findings(NamedTuple):
    """An array for each field of a `Finding`, and then those that it lacks."""

    estimate: Floats
    std_error: Floats
    statistic: Floats
    aliased: Mask
    separated: Mask
    converged: Mask
    n_observations: Floats

    @staticmethod
    def empty(count: int) -> Findings:
        arrays: list[Any] = [np.full(count, value) for value in (*Finding(), 0.0)]
        return Findings(*arrays)

    def view(self, columns: slice) -> Findings:
        arrays: list[Any] = [array[columns] for array in self]
        return Findings(*arrays)

    def put(self, j: int, finding: Finding) -> None:
        for array, value in zip(self, finding, strict=False):
            array[j] = value


def scan_columns(
    null: NullFit, panels: Panels, test: str, n_threads: int, tick: Callable[[int], object]
) -> tuple[Findings, dict[int, str]]:
    """Also return the reason for each column that could not be fitted."""
    findings, errors, total = Findings.empty(panels.n_columns), {}, null.counts.sum()

    def work(spans: Iterator[slice], is_abandoned: Callable[[], bool]) -> None:
        scanner = null.scanner()
        for span in spans:
            design, found = panels.take(span), findings.view(span)
            unsettled = _scan_panel(scanner, design.compile(), test, null.firth, total, found)
            tick(design.n_columns - len(unsettled))
            for j in unsettled:
                if is_abandoned():
                    return
                x = _finite_column(design, j, panels, number := span.start + j)
                name = panels.names[number] if panels.names else str(number)
                try:
                    found.put(j, fit_column(null, x, name, test))
                except ValueError as error:
                    found.put(j, Finding(converged=False))
                    errors[number] = str(error)
                tick(1)

    every_row = null.firth or (test != "score" and not null.is_uniform)
    share_out(work, panels.spans(n_threads, every_row), n_threads)
    return findings, dict(sorted(errors.items()))


def _scan_panel(
    scanner: core.Scanner, X: core.Design, test: str, firth: bool, total: float, found: Findings
) -> list[int]:
    """Fill in `found`, and return the columns that are yet to be settled."""
    goals = {"wald": Goal.SLOPE, "score": Goal.SCORE, "likelihood": Goal.LIMIT}
    slope, information, loss, shape, n_left_out = scanner.scan(X, goals[test]).T
    if firth:  # every slope is finite
        shape[np.abs(shape) == Shape.RISING] = Shape.OVERLAPPING
    found.n_observations[:], found.aliased[:] = total - n_left_out, shape == Shape.CONSTANT
    overlapping, signed = shape == Shape.OVERLAPPING, np.abs(shape) == Shape.RISING
    found.separated[:] = ~(overlapping | found.aliased)
    if test == "likelihood":
        found.statistic[:] = np.maximum(0, 2 * (scanner.scan(X, Goal.SCORE)[:, 2] - loss))
    else:
        found.statistic[:] = (slope * np.sqrt(information)) ** 2
    if test != "score":
        found.estimate[:] = np.where(signed, np.copysign(np.inf, shape), slope)
        found.std_error[overlapping] = information[overlapping] ** -0.5
    wanted = overlapping if test == "wald" else overlapping | signed
    return np.flatnonzero(wanted & np.isnan(found.statistic)).tolist()


def _finite_column(design: Design, j: int, panels: Panels, number: int) -> Floats:
    """Column j of a panel is column `number` of X."""
    x = np.ascontiguousarray(design.column(j), np.float64)
    if len(rows := np.flatnonzero(np.isinf(x))):
        row = rows[0] if panels.rows is None else panels.rows[rows[0]]
        raise ValueError(f"X has infinity{place((int(row), number), panels.names)}")
    return x
