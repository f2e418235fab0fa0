"""Rows with factors to absorb."""

import numpy as np
import pandas as pd
from indicators import indicators, retained_rows
from scipy.special import expit

SHAPES = {
    "one": lambda a, b, rng: [a],
    "crossed": lambda a, b, rng: [b, a],
    "nested": lambda a, b, rng: [a, a // 4],
    "disconnected": lambda a, b, rng: [a, b + 4 * (a % 2)],
    "three": lambda a, b, rng: [a, b, rng.integers(3, size=len(a))],
    "nested third": lambda a, b, rng: [a, b, b // 2],
    "age, period and cohort": lambda a, b, rng: [a % 6, b, a % 6 + b],
}


class Panel:
    """Unbalanced, with singletons and levels in which y never varies."""

    def __init__(self, shape="crossed", n=500, seed=0):
        rng = np.random.default_rng(seed)
        a = np.append(rng.integers(20, size=n - 12), [20, 21, 22, 22, 22, *[23] * 7])
        self.factors = SHAPES[shape](a, rng.integers(4, size=n), rng)
        self.X = rng.normal(size=(n, 3)) + rng.normal(size=(24, 3))[a]
        self.y = 1 * (rng.random(n) < expit(self.X @ [0.5, -0.4, 0] + rng.normal(0, 0.5, 24)[a]))
        self.y[a == 22], self.y[a == 23] = 1, 0
        self.kept, self.groups = retained_rows(self.factors, self.y), rng.integers(30, size=n)
        self.Z = indicators([labels[self.kept] for labels in self.factors])
        self.wide = np.column_stack([self.Z, self.X[self.kept]])
        self.names = list("abc")[: len(self.factors)]
        self.frame = pd.DataFrame(self.X, columns=["u", "v", "w"]).assign(
            y=self.y,
            **{
                k: f"{k} " + pd.Series(v).astype(str)
                for k, v in zip(self.names, self.factors, strict=True)
            },
        )

    def rows(self, chosen):
        return self.X[chosen], self.y[chosen], [labels[chosen] for labels in self.factors]
