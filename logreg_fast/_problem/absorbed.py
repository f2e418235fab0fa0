"""Factors whose levels each have an effect that is eliminated rather than reported."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.types import Array, Floats, Indices, Mask
from .._native import core
from .blocks import Factor

type Codes = NDArray[np.int32]


class Labelled(NamedTuple):
    name: str
    levels: Array
    codes: Codes  # each row's position in `levels`


class Screening(NamedTuple):
    """By level, once those whose outcome never varies have been left out one after another."""

    tallies: Codes  # of its remaining rows that have a non-event, and that have an event
    limits: Codes  # its turn, from 1, with the sign of its infinite effect; 0 if it remains
    n_rows: int  # that were left out


@dataclass(frozen=True)
class Absorbed:
    """A vector of effects has those of the factor with the most levels first."""

    factors: tuple[Labelled, ...]  # in the caller's order
    screening: Screening | None = None

    @cached_property
    def order(self) -> list[int]:
        return sorted(range(len(self.factors)), key=lambda f: -len(self.factors[f].levels))

    @cached_property
    def by_size(self) -> list[Labelled]:
        return [self.factors[f] for f in self.order]

    @cached_property
    def spans(self) -> list[slice]:
        """Of each of `by_size` in a vector of effects."""
        ends = np.cumsum([0, *(len(factor.levels) for factor in self.by_size)]).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def n_levels(self) -> int:
        return self.spans[-1].stop  # type: ignore[no-any-return]

    @cached_property
    def compiled(self) -> core.Levels:
        codes, sizes = zip(*((f.codes, len(f.levels)) for f in self.by_size), strict=True)
        return core.Levels(codes, sizes)

    @property
    def indicators(self) -> list[Factor]:
        return [Factor(factor.codes, len(factor.levels)) for factor in self.by_size]

    @property
    def screened(self) -> Screening:
        assert self.screening is not None
        return self.screening

    @cached_property
    def retained(self) -> Mask:
        """The levels that have rows in the fit."""
        tallies = self.screened.tallies
        return np.asarray(tallies[:, 0] > 0)

    def take(self, rows: Indices | slice) -> Absorbed:
        return Absorbed(tuple(f._replace(codes=f.codes[rows]) for f in self.factors))

    def screen(self, y: Array, weights: Floats | None) -> tuple[Absorbed, Mask]:
        """With its `screening`; and the rows that remain. `y` is each row's share of events."""
        outcomes = y + np.uint8(1) if y.dtype == np.uint8 else np.uint8(2) * (y > 0) + (y < 1)
        if weights is not None:
            outcomes *= weights > 0
        before = int(np.count_nonzero(outcomes))
        tallies, limits = self.compiled.peel(outcomes)
        screening = Screening(tallies, limits, before - int(np.count_nonzero(outcomes)))
        result = replace(self, screening=screening)
        vars(result)["compiled"] = self.compiled
        return result, outcomes > 0

    def spread(self, effects: Array) -> Array:
        """Each row's sum of its levels' `effects`, which have the levels on their first axis."""
        first, *others = (
            effects[span].take(factor.codes, axis=0)
            for factor, span in zip(self.by_size, self.spans, strict=True)
        )
        for more in others:
            first += more
        return first

    def sums(self, values: Floats | None) -> Floats:
        """Each level's sum of its rows' `values`, which are ones for None."""
        return np.concatenate([np.bincount(f.codes, values, len(f.levels)) for f in self.by_size])

    def in_given_order(self, effects: Array) -> list[Array]:
        return [effects[self.spans[self.order.index(f)]] for f in range(len(self.factors))]


class Components:
    """The sets of each later factor's levels that the first factor joins, in the rows with weight.

    To add the same to a set's effects, and take it from the first factor's levels that it meets,
    changes no predictor. So each set's first level is a reference, with an effect of 0.
    """

    def __init__(self, absorbed: Absorbed, weights: Floats | None) -> None:
        self.n_first = absorbed.spans[0].stop
        if len(absorbed.factors) > 1:
            self.roots, self.met = absorbed.compiled.components(weights)
        else:
            self.roots, self.met = np.zeros(0, np.int32), np.zeros((self.n_first, 0), np.int32)

    @property
    def references(self) -> Mask:
        """Among all the levels. A later factor's level with no weight is its own."""
        return np.append(np.zeros(self.n_first, bool), self.roots == np.arange(len(self.roots)))

    def relative(self, effects: Floats) -> Floats:
        """The effects that give the same predictors, and are 0 at the `references`."""
        first, others = effects[: self.n_first], effects[self.n_first :]
        shifts = np.append(others[self.roots], 0.0)
        return np.append(first + shifts[self.met].sum(axis=1), others - shifts[:-1])
