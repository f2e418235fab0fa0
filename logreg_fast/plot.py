"""Pictures of fits. Each function draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
lazy from matplotlib import collections, colormaps, patches, pyplot, rcParams, ticker
lazy from matplotlib.axes import Axes

from ._base.libraries import is_dask
from ._base.messages import described, quoted, refuse
from ._base.types import Floats, Indices, Names
from ._inputs.arrays import check_aligned
from ._inputs.features import read_fitted
from ._inputs.labels import places
from ._inputs.response import encode_response, read_labels
from ._results.inference import Inference, require_plain_columns
from ._results.model import Model, read_attributes
from ._results.stacks import CrossValidation, Path

if find_spec("matplotlib") is None:
    raise ImportError("the plots need matplotlib: pip install matplotlib")

__all__ = ["decision_boundary", "odds_ratios", "response_curve"]
__all__ += ["coefficient_path", "cross_validation"]

MAX_BINS = 20
MAX_NAMED = 10  # the colours in matplotlib's cycle
MAX_LOG_ODDS = 200  # much further out, the margins of a logarithmic axis overflow
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # or "$" and "%" would be markup


def response_curve(
    result: Inference,
    x: Any,
    y: Any,
    *,
    trials: Any = None,
    weights: Any = None,
    offset: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The event's probability against the only column, its band, and the observed proportions.

    Args:
        result: Of two classes and one column.
        x, y, trials, weights: As for `infer`. There is a point for each value of `x` or, if there
            are more than 20, for each of up to 20 bins of about as many rows.
        offset: At which to draw the curve, if the fit had one; 0 says none.
    """
    model = _require(result, Inference, "result", "infer").model
    model._require_one_column("response_curve")
    require_plain_columns(model, "response_curve")
    check_aligned(x=x, y=y, trials=trials, weights=weights)
    values = _read_points(x, model)[:, 0]
    observed = _observed_proportions(model, values, y, weights, trials)
    grid = np.linspace(values.min(), values.max(), 200)
    probability, lower, upper = result.predict_interval(grid, offset=model._one_offset(offset))

    event = "the event" if model.classes.tolist() == [0, 1] else model.classes[1]
    ax = _axes(ax, _column_name(model.feature_names, 0), f"probability of {event}")
    (curve,) = ax.plot(grid, probability, label="fitted")
    label = f"{100 * result.level:g}% confidence band"
    ax.fill_between(grid, lower, upper, color=curve.get_color(), alpha=0.25, lw=0, label=label)
    ax.plot(*observed, "o", color="black", markersize=5, label="observed")
    ax.set_ylim(-0.03, 1.03)
    ax.legend(loc="upper left" if model.coef[0] > 0 else "upper right")
    return ax


def decision_boundary(
    model: Any, X: Any, y: Any, *, offset: Any = None, ax: Axes | None = None
) -> Axes:
    """The rows of two columns by class, over the exact region where each class is predicted.

    Args:
        model: A `Model`, or a fitted scikit-learn estimator.
        X, y: Shape (n, 2), and a label for each row.
        offset: At which to draw the regions, if the model had one: a number, or one for each class.
    """
    if hasattr(model, "coef_"):
        family, names, _, w = read_attributes(model)
        model = Model(family, names, False, w, log_likelihood=np.nan, n_iter=0, converged=True)
    _require(model, Model, "model", "fit or be a fitted estimator")
    require_plain_columns(model, "decision_boundary")
    if (width := model.coef.shape[-1]) != 2:
        raise ValueError(f"decision_boundary needs two columns, but the model has {width}")
    check_aligned(X=X, y=y)
    points, offset = _read_points(X, model), model._one_offset(offset)
    numbers = _class_numbers(model, read_labels(y, len(points)))

    ax = _axes(ax, _column_name(model.feature_names, 0), _column_name(model.feature_names, 1))
    (first, second), size = points.T, np.clip(10_000 / len(points), 2, 20)
    colours = rcParams["axes.prop_cycle"].by_key().get("color", [])[: len(model.classes)]
    if len(colours) < len(model.classes):  # the style's own would repeat
        colours = list(colormaps["turbo"](np.linspace(0, 1, len(model.classes))))
    dots = [
        ax.scatter(first[numbers == k], second[numbers == k], size, color=colour, lw=0, zorder=2)
        for k, colour in enumerate(colours)
    ]
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    box = np.array([[left, bottom], [right, bottom], [right, top], [left, top]])
    for k, colour in enumerate(colours):
        if len(region := _region(model, k, box, offset)):
            ax.add_patch(patches.Polygon(region, facecolor=colour, alpha=0.15, zorder=1))
            ax.add_patch(patches.Polygon(region, fill=False, edgecolor="black", lw=0.8, zorder=3))
    ax.set(xlim=(left, right), ylim=(bottom, top))
    _legend(ax, dots, model.classes, loc="upper left", markerscale=6 / np.sqrt(size))
    return ax


def odds_ratios(result: Inference, *, ax: Axes | None = None) -> Axes:
    """A forest plot: each column's odds ratio and interval, on a logarithmic axis.

    A multinomial fit has a row for each class and column, against the first class. A row with
    nothing to draw says why.
    """
    columns = _require(result, Inference, "result", "infer")._columns
    if not (names := list(result.names[columns])):
        raise ValueError("odds_ratios needs a column, but the fit has only an intercept")
    if result.classes is not None:
        names = [f"{label}: {name}" for label in result.classes for name in names]
    logs = np.array([result.estimate, result.lower, result.upper])[..., columns].reshape(3, -1)
    drawn = (np.abs(logs) < MAX_LOG_ODDS).all(axis=0)
    masks = [result.aliased, result.separated, np.isnan(result.lower)]
    reasons = np.select(masks, ["aliased", "separated", "no interval"], "off the scale")
    reasons = reasons[..., columns].ravel()

    against = "" if result.classes is None else f" against {result.model.classes[0]}"
    ax = _axes(ax, f"odds ratio{against}, {100 * result.level:g}% interval")
    rows, (ratio, lower, upper) = np.arange(len(names)), np.exp(logs[:, drawn])
    ax.set_xscale("log")
    (dots,) = ax.plot(ratio, rows[drawn], "s", markersize=5)
    ax.hlines(rows[drawn], lower, upper, color=dots.get_color())
    ax.plot([1, 1], [-0.5, len(names) - 0.5], "--", color="grey", lw=1, zorder=1)
    for row in rows[~drawn].tolist():
        ax.text(0.02, row, reasons[row], transform=ax.get_yaxis_transform(), va="center", c="grey")
    ax.set_yticks(rows, names, **LITERAL)
    ax.set_ylim(len(names) - 0.5, -0.5)
    return _with_round_ticks(ax)


def coefficient_path(path: Path, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """Each coefficient against the penalty's positive strengths, on a logarithmic axis.

    The first ten to leave zero as the strength falls are named. Among ties, the largest come first.
    For a multinomial path, `label` is the class to draw.
    """
    order = _positive_in_order(_require(path, Path, "path", "path").strengths)
    strengths, coef = path.strengths[order], _coef_of_class(path, label)[order]
    sizes = np.abs(coef).max(axis=0)
    entries = (strengths[:, None] * (coef != 0)).max(axis=0)
    ranked = np.lexsort((-sizes, -entries))[: np.count_nonzero(sizes)]
    named, rest = ranked[:MAX_NAMED], ranked[MAX_NAMED:]

    ax = _axes(ax, "penalty strength", "coefficient" + f" for {label}" * (label is not None))
    ax.set_xscale("log")
    ax.plot(strengths, np.zeros(len(strengths)), color="black", lw=0.8)
    others = [np.column_stack([strengths, coef[:, j]]) for j in rest]
    ax.add_collection(collections.LineCollection(others, colors="0.8", linewidths=0.8, zorder=1))
    if len(named):
        names = [_column_name(path.feature_names, j) for j in named]
        _legend(ax, ax.plot(strengths, coef[:, named]), names, ncols=2, fontsize="small")
    return _with_round_ticks(ax)


def cross_validation(result: CrossValidation, *, ax: Axes | None = None) -> Axes:
    """The score and its standard error by positive strength, with `best` and `one_se` marked."""
    _require(result, CrossValidation, "result", "cross_validate")
    order = _positive_in_order(result.strengths)
    strengths, mean, error = result.strengths[order], result.mean[order], result.std_error[order]

    ax = _axes(ax, "penalty strength", f"held-out {result.scoring.replace('_', ' ')}")
    ax.set_xscale("log")
    (curve,) = ax.plot(strengths, mean, ".-", markersize=4, label="mean of the folds")
    low, high, colour = mean - error, mean + error, curve.get_color()
    ax.fill_between(strengths, low, high, color=colour, alpha=0.25, lw=0, label="standard error")
    for name, i, style in (("best", result.best_index, "--"), ("one_se", result.one_se_index, ":")):
        if strength := result.strengths[i]:
            ax.axvline(strength, color="black", ls=style, lw=1, label=f"{name}: {strength:.3g}")
    ax.legend()
    return _with_round_ticks(ax)


def _require[T](value: object, kind: type[T], name: str, source: str) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must come from {source}, but has type {type(value).__name__}")
    return value


def _read_points(X: Any, model: Model) -> Floats:
    if is_dask(X):
        raise TypeError("a plot needs X in memory: pass X.compute(), or a sample of it")
    design, names = read_fitted(X, model.coef.shape[-1], model.feature_names)
    design.refuse_not_finite(names)
    if not design.n_rows:
        raise ValueError("X has no rows to draw")
    return np.column_stack([design.column(j) for j in range(design.n_columns)]).astype(np.float64)


def _class_numbers(model: Model, labels: Any) -> Indices:
    numbers = places(labels, model.classes)
    refuse(numbers < 0, labels, "y", f"must be one of {quoted(model.classes)}")
    return numbers


def _observed_proportions(
    model: Model, x: Floats, y: Any, weights: Any, trials: Any
) -> tuple[Floats, Floats]:
    """The weighted means of `x` and of the event, in each bin that has any weight."""
    if trials is None and model.classes.tolist() != [0, 1]:
        y = _class_numbers(model, read_labels(y, len(x)))
    response = encode_response(y, len(x), weights, 1 if trials is None else trials, None)
    edges = np.unique(x)
    if len(edges) > MAX_BINS:
        edges = np.quantile(x, np.arange(MAX_BINS) / MAX_BINS)
    bins = np.searchsorted(edges, x, "right")
    shares = np.asarray(response.weights)
    total, xs, events = (np.bincount(bins, shares * values) for values in (1, x, response.y))
    return xs[total > 0] / total[total > 0], events[total > 0] / total[total > 0]


def _region(model: Model, k: int, polygon: Floats, offset: Floats) -> Floats:
    """The corners of the part of a convex polygon where no class is more probable than class k."""
    for rival in range(len(model.classes)):
        offsets = np.broadcast_to(offset, (len(polygon), *offset.shape))
        log_proba = model.predict_log_proba(polygon, offset=offsets)
        lead, corners = log_proba[:, k] - log_proba[:, rival], []
        for i, (before, here) in enumerate(zip(np.roll(polygon, 1, axis=0), polygon, strict=True)):
            if (lead[i - 1] < 0) != (lead[i] < 0):
                corners.append(before + (here - before) * lead[i - 1] / (lead[i - 1] - lead[i]))
            if lead[i] >= 0:
                corners.append(here)
        polygon = np.reshape(corners, (-1, 2))
    return polygon


def _positive_in_order(strengths: Floats) -> Indices:
    if not strengths.any():
        raise ValueError("The path has no positive strength to draw on a logarithmic axis")
    return np.argsort(strengths)[np.count_nonzero(strengths == 0) :]


def _coef_of_class(path: Path, label: Any) -> Floats:
    drawable = path.classes[path._family.events].tolist()
    if not path._family.row_shape:
        if label not in (None, *drawable):
            raise ValueError(f"A path of two classes has coefficients only for {quoted(drawable)}")
        return path.coef
    if label not in drawable:
        choices = quoted(drawable)
        raise ValueError(f"label must be the class to draw, one of {choices}, but is {label!r}")
    return path.coef[:, drawable.index(label)]


def _axes(ax: Axes | None, x_label: str, y_label: str = "") -> Axes:
    if ax is None:
        ax = pyplot.subplots(layout="constrained")[1]
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, but is {described(ax)}")
    ax.set_xlabel(x_label, **LITERAL)
    if y_label:
        ax.set_ylabel(y_label, **LITERAL)
    return ax


def _column_name(names: Names, column: int) -> str:
    return f"column {column}" if names is None else names[column]


def _legend(ax: Axes, handles: Sequence[Any], labels: Iterable[Any], **style: Any) -> None:
    """Show labels as they are: matplotlib would drop "_a" and typeset "$a$"."""
    legend = ax.legend(handles, [""] * len(handles), **style)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), **LITERAL)


def _with_round_ticks(ax: Axes) -> Axes:
    """Mark a logarithmic x axis with round numbers, however much or little it spans."""
    (least, most), style = ax.get_xlim(), "{x:g}"
    ticks: ticker.Locator = ticker.LogLocator(subs=(1, 2, 5) if most < 1000 * least else (1,))
    if most < 1.01 * least:  # few ticks, since they need many digits
        ticks, style = ticker.MaxNLocator(4), "{x:.15g}"
    elif most < 5 * least:
        ticks = ticker.AutoLocator()
    ax.xaxis.set(major_locator=ticks, major_formatter=style, minor_locator=ticker.NullLocator())
    return ax
