"""One problem, and the way in which it is put to the library."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import reference
from datasets import STORAGES


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    options: dict = field(default_factory=dict)  # keywords of `fit`
    storage: str = "C"
    entry: str = "fit"
    entry_options: dict = field(default_factory=dict)
    planted: list = field(default_factory=list)  # columns that are separated by construction
    traits: list = field(default_factory=list)
    container: object = None  # a frame, or an array of a short type, that stands for X
    formula: str | None = None  # then the frame holds y too
    names: tuple = ()  # of X's columns, if it stands for a frame
    by_term: dict = field(default_factory=dict)  # the options that a frame takes for each term

    @property
    def stored(self):
        return STORAGES[self.storage](self.X) if self.container is None else self.container

    def put_to(self, function, **more):
        data = (self.formula, self.stored) if self.formula else (self.stored, self.y)
        return function(*data, **self.options | self.by_term, **more)

    @property
    def intercept(self):
        return bool(self.options.get("intercept", True))

    @cached_property
    def counts(self):
        """The weighted count of each class in each row."""
        data = self.options.get("weights"), self.options.get("trials")
        return reference.class_counts(self.y, *data)[1]

    def __str__(self):
        (n, p), n_classes = self.X.shape, self.counts.shape[1]
        shown = {key: self.options[key] for key in ("l1", "l2", "n_threads") if key in self.options}
        numbers = [f"{key}={value:.3g}" for key, value in (shown | self.entry_options).items()]
        head = f"{self.entry}, {n} x {p} {self.storage} {self.X.dtype}, {n_classes} classes"
        return ", ".join([head, *numbers, *self.traits, *filter(None, [self.formula])])
