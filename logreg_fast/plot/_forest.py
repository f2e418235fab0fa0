"""The forest plot."""

from collections.abc import Iterator

import numpy as np
lazy from matplotlib.axes import Axes

from .._problem.terms import Variable
from .._results.inference import Inference
from ._axes import (
    LITERAL,
    labelled_axes,
    require,
    with_round_ticks,
)

MAX_LOG_ODDS = 200  # much further out, the margins of a logarithmic axis overflow
ROW_HEIGHT, MARGINS, MAX_HEIGHT = 0.27, 0.9, 40  # of a new figure, in inches
HEADING, REFERENCE = -1, -2  # rows that have no coefficient


def odds_ratios(result: Inference, *, ax: Axes | None = None) -> Axes:
    """A forest plot: odds ratios and intervals by term, with each factor's reference level.

    A multinomial fit has rows for each class, against the first. A row with nothing to draw says
    why.
    """
    columns = require(result, Inference, "result", "infer")._columns
    if not (width := len(result.names[columns])):
        raise ValueError("odds_ratios needs a column, but the fit has only an intercept")
    lines = list(_lines(result))
    if result.classes is not None:
        lines = [
            (text if text.startswith(" ") else f"{label}: {text}", j if j < 0 else j + k * width)
            for k, label in enumerate(result.classes)
            for text, j in lines
        ]
    names, places = [text for text, _ in lines], np.array([j for _, j in lines])
    logs = np.array([result.estimate, result.lower, result.upper])[..., columns].reshape(3, -1)
    rows, own = np.flatnonzero(places >= 0), places[places >= 0]
    drawn = (np.abs(logs[:, own]) < MAX_LOG_ODDS).all(axis=0)
    masks = [result.aliased, result.separated, np.isnan(result.lower)]
    reasons = np.select(masks, ["aliased", "separated", "no interval"], "off the scale")
    reasons = reasons[..., columns].ravel()

    against = "" if result.classes is None else f" against {result.model.classes[0]}"
    size = 6.4, min(MARGINS + ROW_HEIGHT * max(len(lines), 4), MAX_HEIGHT)
    ax = labelled_axes(ax, f"odds ratio{against}, {100 * result.level:g}% interval", size=size)
    ratio, lower, upper = np.exp(logs[:, own[drawn]])
    ax.set_xscale("log")
    (dots,) = ax.plot(ratio, rows[drawn], "s", markersize=5)
    ax.hlines(rows[drawn], lower, upper, color=dots.get_color())
    ax.plot([1, 1], [-0.5, len(names) - 0.5], "--", color="grey", lw=1, zorder=1)
    references = np.flatnonzero(places == REFERENCE)
    ax.plot(np.ones(len(references)), references, "s", markersize=5, c=dots.get_color(), mfc="w")
    for row, reason in zip(rows[~drawn].tolist(), reasons[own[~drawn]], strict=True):
        ax.text(0.02, row, reason, transform=ax.get_yaxis_transform(), va="center", c="grey")
    ax.set_yticks(range(len(names)), names, **LITERAL)
    for label in ax.get_yticklabels() if HEADING in places else ():
        label.set_fontweight("normal" if label.get_text().startswith(" ") else "bold")
    ax.set_ylim(len(names) - 0.5, -0.5)
    texts = [f"{r:#.3g} ({a:#.3g}, {b:#.3g})" for r, a, b in zip(ratio, lower, upper, strict=True)]
    side = ax.secondary_yaxis("right")
    side.set_ticks([*rows[drawn], *references], [*texts, *["reference"] * len(references)])
    for axes in (ax, side):
        axes.tick_params(axis="y", length=0)
    return with_round_ticks(ax)


def _lines(result: Inference) -> Iterator[tuple[str, int]]:
    """Each row's label and column. Those under a heading begin with a space."""
    names, encoding = result.names[result._columns], result.model._encoding
    if encoding is None:
        yield from zip(names, range(len(names)), strict=True)
        return
    for term, positions in zip(encoding.terms, encoding.positions.values(), strict=True):
        match term.products:
            case [[Variable(levels=list() as levels, contrasts=None, places=places)]]:
                yield term.label, HEADING
                for level in levels:
                    yield f" {level}", REFERENCE if places[level] < 0 else positions[places[level]]
            case _ if len(positions) > 1:
                yield term.label, HEADING
                yield from ((f" {names[j]}", j) for j in positions)
            case _:
                yield from ((names[j], j) for j in positions)
