"""Problems for the group lasso, and what the judge of optimality must know of its penalty."""

import re

import numpy as np
from scipy.linalg import null_space

from .containers import frame
from .generator import draw_entry, float_array
from .optimum import Problem, newton_step

ENTRIES = ["fit", "warm start", "path", "cross_validate"]
VARIABLE = re.compile(r"(?:^|:)(x\d+|many)")  # in the name of a frame's coefficient


def grouped(dice, size):
    """A lasso without bounds, from an array or a frame, whose columns are then put in groups."""
    while True:
        dice.traits = []
        case = (frame if dice.random() < 0.25 else float_array)(dice, size)
        is_lasso = case.options.get("l1") or case.entry_options.get("l1_ratio")
        if is_lasso and "bounds" not in case.options:
            break
    if case.entry not in [*ENTRIES, "dask"]:
        draw_entry(dice, case, ENTRIES)
    p = case.X.shape[1]
    if case.container is not None:
        case.by_term["l1_groups"] = "terms"
        case.options["l1_groups"] = [":".join(VARIABLE.findall(name)) for name in case.names]
    elif dice.has("scattered groups", 0.4):
        case.options["l1_groups"] = dice.integers(dice.count(1, p), size=p)
    else:
        case.options["l1_groups"] = np.arange(p) // dice.count(1, 8)
    return case


class GroupProblem(Problem):
    """`groups` lists the penalised parameters of each, and `l1` holds their weights in its norm."""

    def set_strengths(self, l1, l2):
        super().set_strengths(l1, l2)
        labels = np.unique(self.case.options["l1_groups"], return_inverse=True)[1]
        self.l1 = self.l1 * self.per_parameter(np.sqrt(np.bincount(labels))[labels], 0)
        labels = np.where(self.l1 > 0, self.per_parameter(labels, -1), -1).ravel()
        self.groups = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]

    def nonsmooth(self, w):
        return sum(np.linalg.norm((self.l1 * w).ravel()[group]) for group in self.groups)

    def newton_step(self, A, b, w, lower, upper):
        """Along its radius a group's norm is a lasso. Across, it is a ridge of 1 / radius.

        A group at zero may move only along the radius on which the loss falls fastest.
        """
        l1, slopes = self.l1.ravel(), A.T @ b
        free = np.flatnonzero((l1 == 0) & (lower < upper))
        axes, radii, ridges = list(np.eye(len(w))[free]), [None] * len(free), [0] * len(free)
        for group in self.groups:
            radius = np.linalg.norm(l1[group] * w[group])
            outward = l1[group] * w[group] if radius else -slopes[group] / l1[group]
            if not outward.any():
                continue
            outward = outward / np.linalg.norm(outward)
            across = list(null_space(outward[None]).T) if radius else []
            for axis in [outward, *across]:
                axes.append(np.bincount(group, axis / l1[group], len(w)))
            radii += [radius] + [None] * len(across)
            ridges += [0] + [radius and 1 / radius] * len(across)
        axes, is_radius = np.reshape(axes, (-1, len(w))).T, np.not_equal(radii, None)
        A, b = np.vstack([A @ axes, np.diag(np.sqrt(ridges))]), np.r_[b, np.zeros(len(ridges))]
        start, least = np.where(is_radius, radii, 0).astype(float), np.where(is_radius, 0, -np.inf)
        if not len(start):
            return np.zeros_like(w)
        return axes @ newton_step(A, b, start, 1.0 * is_radius, least, np.full(len(start), np.inf))
