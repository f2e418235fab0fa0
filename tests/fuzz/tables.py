"""A table's columns, and the matrix that its terms stand for, built without the library."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from .columns import add_codes, measurements, zipf_levels

MOST_TEXTS = 100  # more levels than this, in plain text, may be refused as an ID
MOST_PRODUCTS = 30  # columns of one interaction
WORDS = ["a", "B", "é", "two words", "[x]", "1st", "_"]


@dataclass
class Column:
    values: np.ndarray  # numbers, a vector in each row, or positions in `levels`
    levels: list | None = None
    is_declared: bool = False  # so its levels keep their order, and are not sorted

    @property
    def texts(self):
        return np.array(self.levels, object)[self.values]

    def take(self, rows):
        return replace(self, values=self.values[rows])

    def coded(self, name, is_whole):
        """Its columns of the design, by name. A factor that is not whole loses its first level."""
        if self.values.ndim == 2:
            return {f"{name}[{j}]": x for j, x in enumerate(self.values.T.astype(float))}
        if not self.levels:
            return {name: self.values.astype(float)}
        used = np.unique(self.values).tolist()
        used.sort(key=None if self.is_declared else self.levels.__getitem__)
        mark, kept = ("", used) if is_whole else ("T.", used[1:])
        return {f"{name}[{mark}{self.levels[k]}]": 1.0 * (self.values == k) for k in kept}


def factor(dice, codes, n_levels):
    """Its commonest level is anywhere in either order, and some levels may be unused."""
    levels = [f"{dice.choice(WORDS)}{k}" for k in dice.permutation(n_levels)]
    is_declared = n_levels > MOST_TEXTS or dice.random() < 0.5
    return Column(dice.permutation(n_levels)[codes], levels, is_declared)


def zipf_factor(dice, n, width):
    return [factor(dice, zipf_levels(dice, n, width + 1)[:, 0], width + 1)]


def even_factor(dice, n, width):
    return [factor(dice, dice.integers(width + 1, size=n), width + 1)]


def nested_factors(dice, n, width):
    n_regions, town = width // 4 + 2, zipf_levels(dice, n, width + 1)[:, 0]
    pair = factor(dice, town % n_regions, n_regions), factor(dice, town, width + 1)
    return pair[:: dice.choice([1, -1])]


def narrowed(dice, X, dtype):
    """As `dtype` can hold it: integers span anything from a few values to their whole range."""
    if dtype is bool:
        return dice.uniform(0, 2) < X
    if np.dtype(dtype).kind == "f":
        return np.clip(X, np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)
    least, most = max(np.iinfo(dtype).min, -(2**31)), min(np.iinfo(dtype).max, 2**31)
    spread = dice.log_uniform(0.5, most) / (X.std(axis=0) + 1e-100)
    return np.clip(np.rint(X * spread), least, most).astype(dtype)


def numbers(dice, n, width):
    X = measurements(dice, n, width)[0] * dice.log_uniform(1e-2, 1e2, width)
    if dice.has_dirty("codes", 0.15):
        add_codes(dice, X)
    kinds = {float: 8, np.float32: 2, np.float16: 2, bool: 2, np.int64: 1}
    kinds |= dict.fromkeys([np.int8, np.uint8, np.int16, np.uint16, np.int32], 1)
    return [Column(narrowed(dice, x, dice.pick(kinds))) for x in X.T]


def vectors(dice, n, width):
    dtype = dice.pick({float: 1, np.float32: 3, np.float16: 1, np.int8: 1})
    return [Column(narrowed(dice, measurements(dice, n, width + 1)[0], dtype))]


def draw_table(dice, n, p):
    """Columns, by name, that make a design of about `p` columns."""
    columns = []
    while p > 0:
        kind = dice.pick(
            {numbers: 6, zipf_factor: 4, even_factor: 2, nested_factors: 1, vectors: 1}
        )
        width = int(dice.integers(p // 4, p)) + 1
        dice.traits.append(f"{kind.__name__.replace('_', ' ')} of {width}")
        columns += kind(dice, n, width)
        p -= width
    return {f"x{j}": columns[k] for j, k in enumerate(dice.permutation(len(columns)))}


def draw_interactions(dice, columns):
    """Up to two pairs of names."""
    pairs = {frozenset(dice.choice(list(columns), 2).tolist()) for _ in range(2)}
    widths = {name: len(own.coded(name, True)) for name, own in columns.items()}
    pairs = sorted(sorted(pair) for pair in pairs if len(pair) == 2)
    return [(a, b) for a, b in pairs if widths[a] * widths[b] <= MOST_PRODUCTS]


def products(first, second):
    return {f"{a}:{b}": x * z for b, z in second.items() for a, x in first.items()}


def design(columns, terms, penalised, intercept):
    """For each term, its columns by name. Every interaction follows its main effects."""
    blocks = []
    for term, is_whole in zip(terms, penalised, strict=True):
        if not (is_whole or intercept) and len(term) == 1 and columns[term[0]].levels:
            is_whole = intercept = True  # the first such factor stands in for the intercept
        blocks.append(reduce(products, [columns[name].coded(name, is_whole) for name in term]))
    return blocks
