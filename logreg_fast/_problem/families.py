"""A family as a saved model names it."""

from typing import Any

from .._base.types import Array
from .family import Family, family_for
lazy from .matched import Conditional
lazy from .ordinal import Ordinal


def family_record(family: Family) -> dict[str, Any]:
    """Empty for a family that its classes imply."""
    if family.name == "matched":
        return {"family": family.name, "matched": family.column}  # type: ignore[attr-defined]
    return {"family": family.name} if family.name else {}


def read_family(classes: Array, record: dict[str, Any]) -> Family:
    match record:
        case {"family": "ordinal"}:
            return Ordinal(classes)
        case {"family": "matched", "matched": str() | None as column} if len(classes) == 2:
            return Conditional(classes, column)
        case {"family": name}:
            raise ValueError(f"its family, {name!r}, is not one of this release's for its classes")
    return family_for(classes)
