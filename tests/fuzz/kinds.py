"""The problem of a kind, a size and a seed."""

from .absorbed import absorbed_effects
from .containers import frame, short_array
from .dice import Dice
from .generator import DIRT, SHAPES, float_array
from .groups import grouped
from .models import matched, ordinal, shares

KINDS = {"floats": float_array, "short": short_array, "frame": frame}
KINDS |= {"ordinal": ordinal, "matched": matched, "shares": shares, "groups": grouped}
KINDS |= {"absorbed": absorbed_effects}


def generate(size, seed, kind="floats"):
    """`size` is a key of SHAPES. Each kind has its own dice, so a new one changes no other."""
    entropy = [seed, list(SHAPES).index(size), list(KINDS).index(kind)]
    return KINDS[kind](Dice(entropy, DIRT[size]), size)
