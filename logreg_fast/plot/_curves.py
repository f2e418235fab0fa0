"""Fitted probabilities: against one variable, and against the proportions that were observed."""

from collections import Counter
from collections.abc import Mapping
from operator import index
from typing import Any

import numpy as np
from scipy.special import ndtri
lazy from matplotlib.axes import Axes

from .._base.libraries import is_dask
from .._base.messages import quoted
from .._base.types import Array, Floats
from .._inputs.arrays import as_non_negative, check_aligned
from .._inputs.response import encode_response, read_labels
from .._inputs.source import Rows
from .._inputs.table.expressions import plain
from .._inputs.variables import as_table, factor_in
from .._problem.family import PROBABILITIES
from .._results.inference import Inference
from .._results.model import Model
from ._axes import (
    LITERAL,
    add_legend,
    class_numbers,
    column_name,
    labelled_axes,
    read_points,
    require,
    require_in_memory,
)

MAX_BINS = 20
N_POINTS = 200  # on a curve
MAX_HELD = 6  # values that a title lists


def response_curve(
    result: Inference,
    x: Any,
    y: Any = None,
    *,
    variable: str | int | None = None,
    at: Mapping[Any, Any] | None = None,
    trials: Any = None,
    weights: Any = None,
    offset: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The event's probability, or each class's, against one variable, with its confidence band.

    Args:
        result: From `infer`.
        x, y, trials, weights: As for `infer`; under a formula, just the frame. With two classes and
            one variable, the observed proportions are drawn, in at most 20 bins.
        variable: The name or position of a column of numbers, if there are several columns.
        at: Values for other columns. By default each is at its median or its commonest level.
        offset: At which to draw the curve, if the fit had one; 0 says none.
    """
    model = require(result, Inference, "result", "infer").model
    check_aligned(x=x, y=y, trials=trials, weights=weights)
    rows = _read(result, "response_curve", x, y, trials=trials, weights=weights)
    columns, factors = _columns(result, rows.X)
    name = _chosen(list(columns), variable)
    if name in factors:
        raise ValueError(f"a curve needs a column of numbers, but {name!r} is a factor")
    held = {k: _typical(values, k in factors) for k, values in columns.items() if k != name}
    given = {_chosen(list(columns), k): value for k, value in (at or {}).items()}
    held |= {k: value for k, value in given.items() if k != name}
    values = columns[name].astype(np.float64)
    grid = np.linspace(values.min(), values.max(), N_POINTS)
    points: Any = [held | {name: value} for value in grid.tolist()]
    if not model._encoding:
        points = np.array([[point[k] for k in columns] for point in points])
    offsets = np.broadcast_to(model._one_offset(offset), (N_POINTS, *model._family.row_shape))
    curves = np.reshape(result.predict_interval(points, offset=offsets), (3, N_POINTS, -1))

    several, observed = result.classes is not None, None
    if not (held or several) and (rows.y is not None or result._source.response):
        events, shares = _outcomes(model, result._source.labels(rows, "a plot"), rows, len(values))
        observed = _binned(values, events[:, 0], shares, MAX_BINS)[:2]

    event = "the event" if model.classes.tolist() == [0, 1] else model.classes[1]
    ax = labelled_axes(ax, name, "probability" if several else f"probability of {event}")
    label, lines = f"{100 * result.level:g}% confidence band", []
    for probability, lower, upper in curves.transpose(2, 0, 1):
        lines += ax.plot(grid, probability, label="fitted")
        colour = lines[-1].get_color()
        ax.fill_between(grid, lower, upper, color=colour, alpha=0.25, lw=0, label=label)
    if observed is None:
        rug = np.unique(np.quantile(values, np.linspace(0, 1, N_POINTS), method="lower"))
        ax.plot(rug, np.full(len(rug), -0.015), "|", color="black", markersize=6, mew=0.5)
    else:
        ax.plot(*observed, "o", color="black", markersize=5, label="observed")
    if held:
        words = [f"{k} = {v:.4g}" if type(v) is float else f"{k} = {v}" for k, v in held.items()]
        title = "at " + ", ".join(words[:MAX_HELD] + ["..."] * (len(words) > MAX_HELD))
        ax.set_title(title, fontsize="medium", **LITERAL)
    ax.set_ylim(-0.03, 1.03)
    if several:
        add_legend(ax, lines, model.classes)
    else:
        ax.legend(loc="upper left" if curves[0, -1, 0] > curves[0, 0, 0] else "upper right")
    return ax


def calibration(
    result: Inference | Model,
    X: Any,
    y: Any = None,
    *,
    trials: Any = None,
    weights: Any = None,
    offset: Any = None,
    n_bins: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Observed proportions against predicted probabilities, with Wilson's (1927) 95% intervals.

    Args:
        result: From `infer` or `fit`. With several classes, each is drawn against the rest.
        X, y, trials, weights, offset: Rows, best held out of the fit. An `Inference` from a formula
            finds them all in the frame. Weights are frequencies.
        n_bins: The most bins, of about as many rows each.
    """
    if index(n_bins) < 1:
        raise ValueError(f"n_bins must be at least 1, but is {n_bins}")
    others = {"trials": trials, "weights": weights, "offset": offset}
    model = result.model if isinstance(result, Inference) else result
    if require(model, Model, "result", "fit or infer")._family.name == "matched" or model._absorbed:
        raise ValueError("calibration is not built for matched fits or absorbed effects")
    if isinstance(result, Inference):
        rows = _read(result, "calibration", X, y, **others)
        y = result._source.labels(rows, "calibration")
        eta = result._predict(result._design(rows.X), rows.others["offset"]).eta
        predicted = model._family.inverse_link(eta, PROBABILITIES)
    else:
        rows = Rows(X, y, others, None)
        if y is None or is_dask(X):
            raise TypeError("calibration of a Model needs X and y, in memory")
        check_aligned(X=X, y=y, **others)
        predicted = model.predict_proba(X, offset=offset)
    events, shares = _outcomes(model, y, rows, len(predicted))
    if not shares.any():
        raise ValueError("X has no rows with any weight to draw")

    ax = labelled_axes(ax, "predicted probability", "observed proportion", size=(4.8, 4.8))
    lines = []
    for p, observed in zip(predicted[:, model._family.events].T, events.T, strict=True):
        mean, share, total = _binned(p, observed, shares, n_bins)
        if rows.others.get("sampling_weights") is not None:  # Kish's (1965) effective size
            total = total / _binned(p, shares, shares, n_bins)[1]
        lines += ax.plot(mean, share, "o-", markersize=4, lw=1)
        ax.vlines(mean, *_wilson(share, total), color=lines[-1].get_color(), lw=1)
    most = min(1.0, 1.05 * max(ax.dataLim.xmax, ax.dataLim.ymax))
    ax.plot([0, most], [0, most], "--", color="grey", lw=1, zorder=1)
    ax.set(xlim=(-0.02 * most, 1.02 * most), ylim=(-0.02 * most, 1.02 * most))
    if len(lines) > 1:
        add_legend(ax, lines, model.classes, loc="upper left")
    return ax


def _read(result: Inference, plot: str, X: Any, y: Any, **others: Any) -> Rows:
    require_in_memory(X)
    return result._source.read(result.model._encoding, plot, X, y, sampling_weights=None, **others)


def _columns(result: Inference, X: Any) -> tuple[dict[str, Array], set[str]]:
    """Those that the model reads, and the names of those that are factors."""
    model = result.model
    if not (encoding := model._encoding):
        points = read_points(X, model).T
        return {column_name(model.feature_names, j): x for j, x in enumerate(points)}, set()
    table = as_table(X, encoding)
    if not result._design(table).n_rows:
        raise ValueError("X has no rows to draw")
    columns = {name: np.asarray(plain(table.column(name))) for name in encoding.columns}
    factors = {k for k, x in columns.items() if x.dtype.kind not in "iuf" or factor_in(encoding, k)}
    return columns, factors


def _chosen(names: list[str], variable: Any) -> str:
    if variable is None and len(names) == 1:
        return names[0]
    if isinstance(variable, int | np.integer) and 0 <= variable < len(names):
        return names[variable]
    if variable is None:
        raise ValueError(
            f"response_curve needs one column, but the fit has {len(names)} columns: choose one "
            f"of {quoted(names)} with variable=..."
        )
    if variable not in names:
        raise ValueError(f"{variable!r} is not among the fitted columns: {quoted(names)}")
    return str(variable)


def _typical(values: Array, is_factor: bool) -> Any:
    if is_factor:
        return Counter(values.tolist()).most_common(1)[0][0]
    return np.quantile(values, 0.5, axis=0, method="lower").tolist()


def _outcomes(model: Model, y: Any, rows: Rows, n_rows: int) -> tuple[Array, Floats]:
    """Each row's share in each event, and its weight."""
    trials, shares = rows.others["trials"], np.ones(n_rows)
    for name in ("weights", "sampling_weights"):
        if (given := rows.others.get(name)) is not None:
            shares = shares * as_non_negative(given, name, n_rows)
    if trials is None and model.classes.tolist() != [0, 1]:
        return model._family.observed(class_numbers(model, read_labels(y, n_rows))), shares
    response = encode_response(y, n_rows, shares, 1 if trials is None else trials, None)
    return response.y[:, None], response.row_weights


def _binned(x: Floats, events: Array, weights: Floats, n_bins: int) -> tuple[Floats, ...]:
    """The weighted means of `x` and of the event, and the weight, in each bin that has any."""
    edges = np.unique(x)
    if len(edges) > n_bins:
        edges = np.quantile(x, np.arange(n_bins) / n_bins)
    bins = np.searchsorted(edges, x, "right")
    total, xs, counts = (np.bincount(bins, weights * values) for values in (1, x, events))
    return xs[total > 0] / total[total > 0], counts[total > 0] / total[total > 0], total[total > 0]


def _wilson(share: Floats, n: Floats) -> tuple[Floats, Floats]:
    z = ndtri(0.975)
    middle, reach = n * share + z**2 / 2, z * np.sqrt(n * share * (1 - share) + z**2 / 4)
    return (middle - reach) / (n + z**2), (middle + reach) / (n + z**2)
