"""Pictures of models, paths and cross-validations."""

from dataclasses import replace
from typing import Any

import numpy as np
lazy from matplotlib import collections, colormaps, patches, rcParams
lazy from matplotlib.axes import Axes

from .._base.messages import quoted
from .._base.types import Floats, Indices
from .._inputs.arrays import check_aligned
from .._inputs.response import read_labels
from .._results.inference import require_plain_columns
from .._results.model import Model, read_attributes
from .._results.stacks import CrossValidation, Path
from ._axes import (
    add_legend,
    class_numbers,
    column_name,
    labelled_axes,
    read_points,
    require,
    with_round_ticks,
)

MAX_NAMED = 10  # the colours in matplotlib's cycle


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
        encoding = getattr(model, "_encoding", None)
        model = Model(family, names, False, w, np.nan, 0, True, _encoding=encoding)
    require(model, Model, "model", "fit or be a fitted estimator")
    require_plain_columns(model, "decision_boundary")
    if (width := model.coef.shape[-1]) != 2:
        raise ValueError(f"decision_boundary needs two columns, but the model has {width}")
    check_aligned(X=X, y=y)
    points, offset = read_points(X, model), model._one_offset(offset)
    model = replace(model, _encoding=None)  # so that it takes arrays of points
    numbers = class_numbers(model, read_labels(y, len(points)))

    ax = labelled_axes(ax, column_name(model.feature_names, 0), column_name(model.feature_names, 1))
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
    add_legend(ax, dots, model.classes, loc="upper left", markerscale=6 / np.sqrt(size))
    return ax


def coefficient_path(path: Path, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """Each coefficient against the penalty's positive strengths, on a logarithmic axis.

    The first ten to leave zero as the strength falls are named. Among ties, the largest come first.
    For a multinomial path, `label` is the class to draw.
    """
    order = _positive_in_order(require(path, Path, "path", "path").strengths)
    strengths, coef = path.strengths[order], _coef_of_class(path, label)[order]
    sizes = np.abs(coef).max(axis=0)
    entries = (strengths[:, None] * (coef != 0)).max(axis=0)
    ranked = np.lexsort((-sizes, -entries))[: np.count_nonzero(sizes)]
    named, rest = ranked[:MAX_NAMED], ranked[MAX_NAMED:]

    ax = labelled_axes(
        ax, "penalty strength", "coefficient" + f" for {label}" * (label is not None)
    )
    ax.set_xscale("log")
    ax.plot(strengths, np.zeros(len(strengths)), color="black", lw=0.8)
    others = [np.column_stack([strengths, coef[:, j]]) for j in rest]
    ax.add_collection(collections.LineCollection(others, colors="0.8", linewidths=0.8, zorder=1))
    if len(named):
        names = [column_name(path.feature_names, j) for j in named]
        add_legend(ax, ax.plot(strengths, coef[:, named]), names, ncols=2, fontsize="small")
    return with_round_ticks(ax)


def cross_validation(result: CrossValidation, *, ax: Axes | None = None) -> Axes:
    """The score and its standard error by positive strength, with `best` and `one_se` marked."""
    require(result, CrossValidation, "result", "cross_validate")
    order = _positive_in_order(result.strengths)
    strengths, mean, error = result.strengths[order], result.mean[order], result.std_error[order]

    ax = labelled_axes(ax, "penalty strength", f"held-out {result.scoring.replace('_', ' ')}")
    ax.set_xscale("log")
    (curve,) = ax.plot(strengths, mean, ".-", markersize=4, label="mean of the folds")
    low, high, colour = mean - error, mean + error, curve.get_color()
    ax.fill_between(strengths, low, high, color=colour, alpha=0.25, lw=0, label="standard error")
    for name, i, style in (("best", result.best_index, "--"), ("one_se", result.one_se_index, ":")):
        if strength := result.strengths[i]:
            ax.axvline(strength, color="black", ls=style, lw=1, label=f"{name}: {strength:.3g}")
    ax.legend()
    return with_round_ticks(ax)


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
