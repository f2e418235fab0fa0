"""A model's absorbed effects: as they are kept, saved, and found for new rows."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from .._base.libraries import is_dask
from .._base.messages import quoted
from .._base.types import Array, Floats, Indices
from .._estimating.pairs import RULED_OUT
from .._estimating.within import Effects
from .._inputs.absorbed import Factors, argument_for, fetch_columns, name_factors, read_levels
from .._inputs.arrays import check_aligned
from .._native import core
from .._problem.absorbed import Absorbed, Labelled
from .._problem.family import Family
from .saved_terms import is_data, level_record, read_level


class Kept(TypedDict):
    """One factor's levels that had any weight, as plain data that any release can unpickle."""

    name: str
    levels: Array
    effects: Floats  # finite
    limits: Array  # see Screening


def kept_of(fitted: Effects) -> list[Kept]:
    absorbed = fitted.joint.absorbed
    limits, retained = absorbed.screened.limits, absorbed.retained
    effects = np.where(retained, fitted.joint.reported_effects(fitted.w), 0)
    by_level: list[Array] = [effects, limits, retained | (limits != 0)]
    parts = map(absorbed.in_given_order, by_level)
    return [
        Kept(name=name, levels=levels, effects=own, limits=ends)
        if seen.all()
        else Kept(name=name, levels=levels[seen], effects=own[seen], limits=ends[seen])
        for (name, levels, _), own, ends, seen in zip(absorbed.factors, *parts, strict=True)
    ]


def negated(factors: list[Kept]) -> list[Kept]:
    return [own | {"effects": -own["effects"], "limits": -own["limits"]} for own in factors]


class Lookup:
    """From labels to effects, in a time that follows the rows once it has been built."""

    def __init__(self, factors: list[Kept]) -> None:
        self.factors = factors
        self.names = [own["name"] for own in factors]

    @cached_property
    def places(self) -> list[dict[Any, int]]:
        return [{k: j for j, k in enumerate(own["levels"].tolist())} for own in self.factors]

    @cached_property
    def shown(self) -> Mapping[str, Mapping[Any, float]]:
        shown = {}
        for own in self.factors:
            values = _with_limits(own["effects"], own["limits"]).tolist()
            shown[own["name"]] = frozendict(zip(own["levels"].tolist(), values, strict=True))
        return frozendict(shown)

    def captions(self, n_left_out: int) -> list[str]:
        """For a table, given the number of rows that were left out."""
        pairs = [(own["name"], own["limits"]) for own in self.factors]
        kept = ", ".join(f"{np.sum(ends == 0):,} levels of {name!r}" for name, ends in pairs)
        lost = ", ".join(f"{np.sum(e != 0):,} of {name!r}" for name, e in pairs if e.any())
        note = f"Levels left out, since y never varies in them: {lost}; rows: {n_left_out:,}"
        return [f"Absorbed: {kept}", *[note] * bool(lost)]

    def labels(self, X: Any, absorb: Any) -> Factors:
        """Those given, in the model's order; or else X's columns of the factors' names."""
        if is_dask(X):
            raise TypeError("absorb needs X in memory, so does not take Dask collections")
        if absorb is None:
            try:
                return fetch_columns({name: name for name in self.names}, X)
            except TypeError, ValueError:
                raise ValueError(
                    f"the model has absorbed effects of {quoted(self.names)}, so needs these rows' "
                    "levels: pass absorb=..., or a frame with those columns"
                ) from None
        given = fetch_columns(name_factors(absorb, X), X)
        if len(given) != len(self.names):
            raise ValueError(
                f"absorb has {len(given)} factors, but the model has {quoted(self.names)}"
            )
        check_aligned(X=X, **{f"absorb {name!r}": values for name, values in given.items()})
        if set(given) == set(self.names):
            return {name: given[name] for name in self.names}
        if any(
            own != name and own in self.names for own, name in zip(given, self.names, strict=True)
        ):
            raise ValueError(
                f"absorb has {quoted(given)}, but the model has {quoted(self.names)}: give them "
                "those names, or put them in that order"
            )
        return dict(zip(self.names, given.values(), strict=True))

    def find(self, labels: Factors, n_rows: int, counted: Any = True) -> list[Indices]:
        """Each row's place among each factor's levels. One that is not `counted` may have none."""
        found = []
        for (name, values), known in zip(labels.items(), self.places, strict=True):
            levels, codes = read_levels(values, argument_for(name), n_rows)
            places = np.array([known.get(level, -1) for level in levels.tolist()], np.intp)[codes]
            if (unseen := (places < 0) & counted).any():
                raise ValueError(
                    f"{name!r} has levels that the fit did not see, so that have no absorbed "
                    f"effect: {quoted(levels[np.unique(codes[unseen])])}"
                )
            found.append(places.clip(0))
        return found

    def effects(self, places: list[Indices]) -> Floats:
        """Each row's sum. Of its levels that were left out, the earliest decides its limit."""
        total = np.zeros(len(places[0]))
        limits: Array = np.zeros(len(total), np.int32)
        for own, rows in zip(self.factors, places, strict=True):
            total += own["effects"][rows]
            ends = own["limits"][rows]
            decides = (limits == 0) | ((ends != 0) & (np.abs(ends) < np.abs(limits)))
            limits = np.where(decides, ends, limits)
        return _with_limits(total, limits)

    def absorbed(self, places: list[Indices]) -> Absorbed:
        pairs = zip(self.factors, places, strict=True)
        return Absorbed(
            tuple(Labelled(f["name"], f["levels"], c.astype(np.int32)) for f, c in pairs)
        )


def _with_limits(effects: Floats, limits: Array) -> Floats:
    return np.where(limits == 0, effects, np.copysign(np.inf, limits))


def at_limits(family: Family, eta: Floats, output: core.Output) -> Floats:
    """Probabilities or their logarithms, from log-odds that may be infinite."""
    result = family.inverse_link(eta.clip(-RULED_OUT, RULED_OUT)[:, None], output)
    result[result <= -RULED_OUT] = -np.inf
    return result


def absorbed_record(factors: list[Kept]) -> list[dict[str, Any]]:
    return [
        {
            "name": own["name"],
            "levels": _levels_record(own["levels"]),
            "effects": own["effects"].tolist(),
            "limits": own["limits"].tolist(),
        }
        for own in factors
    ]


def _levels_record(levels: Array) -> list[Any]:
    plain: list[Any] = levels.tolist()
    if levels.dtype.kind != "O":
        return plain
    return [level_record(k.item() if isinstance(k, np.number | np.str_) else k) for k in plain]


def read_absorbed(record: list[dict[str, Any]]) -> list[Kept]:
    factors = [
        Kept(
            name=str(own["name"]),
            levels=np.fromiter(map(read_level, own["levels"]), object),
            effects=np.array(own["effects"], np.float64),
            limits=np.array(own["limits"], np.int32),
        )
        for own in record
    ]
    for own in factors:
        shapes = {own["effects"].shape, own["limits"].shape, (len(set(own["levels"])),)}
        if shapes != {own["levels"].shape} or not np.isfinite(own["effects"]).all():
            raise ValueError(f"its absorbed effects of {own['name']!r} are damaged")
    if len({own["name"] for own in factors}) < max(len(factors), 1):
        raise ValueError("its absorbed factors are damaged")
    return factors


def refuse_unsaved_levels(record: list[dict[str, Any]]) -> None:
    for own in record:
        if not is_data(own["levels"]):
            raise TypeError(
                f"the levels of {own['name']!r} cannot be saved, since they are not all text, "
                "numbers, intervals or dates: pickle the model instead"
            )
