"""Draw a problem whose X is held in a frame, or in an array of a short type."""

import numpy as np

from .case import Case
from .columns import draw_columns
from .generator import draw_entry, draw_penalty, draw_response, draw_shape, draw_units, draw_y
from .libraries import frame_of
from .tables import (
    Column,
    design,
    draw_interactions,
    draw_table,
    even_factor,
    narrowed,
    zipf_factor,
)

TAKE_FORMULAS = "fit", "path", "cross_validate", "infer"


def short_array(dice, size):
    n, p, n_classes = draw_shape(dice, size)
    X, signal = draw_columns(dice, n, p or 1)
    case = Case(X, draw_y(dice, signal, n_classes), traits=dice.traits)
    draw_response(dice, case, n_classes)
    draw_units(dice, case)
    dtype = dice.pick({np.int8: 4, np.float16: 4, np.uint8: 1, np.int16: 1, bool: 1})
    case.storage = dice.pick({"C": 2, "F": 1})
    case.container = np.asarray(narrowed(dice, case.X.astype(float), dtype), order=case.storage)
    case.X = case.container.astype(float)
    dice.traits.append(f"held as {case.container.dtype}")
    if dice.random() < (0.65 if p < n else 0.95):
        draw_penalty(dice, case)
    draw_entry(dice, case)
    return case


def set_design(case, blocks):
    columns = {name: x for block in blocks for name, x in block.items()}
    case.names, case.X = tuple(columns), np.reshape([*columns.values()], (-1, len(case.y))).T
    return np.array([len(block) for block in blocks])


def empty_a_level(dice, case, columns):
    """Give every row of a factor's rarest level to the commonest class."""
    for codes in [own.values for own in columns.values() if own.levels][:1]:
        levels, counts = np.unique(codes, return_counts=True)
        y = np.where(codes == levels[counts.argmin()], np.bincount(case.y).argmax(), case.y)
        if set(y) == set(case.y) and dice.has("a level without events", 0.3):
            case.y = y


def draw_term_penalty(dice, case, columns, terms):
    """Each term takes the options of its first column, and is then coded as they require."""
    whole = [True] * len(terms)
    widths = set_design(case, design(columns, terms, whole, case.intercept))
    options, firsts = case.options, np.cumsum(widths) - widths
    if dice.random() < (0.65 if widths.sum() < len(case.y) else 0.95):
        draw_penalty(dice, case)
    by_term = {
        k: np.array(options[k])[..., firsts] for k in ("penalty_factor", "bounds") if k in options
    }
    factors = by_term.get("penalty_factor", np.ones(len(terms)))
    factors[len(columns) :] += 0.1  # an interaction's coding is simple if it is not exempt alone
    penalised = (factors > 0) & bool(options.keys() & {"l1", "l2"})
    widths = set_design(case, design(columns, terms, penalised, case.intercept))
    for key, values in by_term.items():
        kind = tuple if key == "bounds" else np.asarray
        case.by_term[key], options[key] = kind(values), kind(np.repeat(values, widths, axis=-1))


def frame(dice, size):
    n, p, n_classes = draw_shape(dice, size)
    columns = draw_table(dice, n, p or 1)
    if size == "medium" and n * n_classes < 30_000 and dice.has("many levels", 0.3):
        kind = dice.pick({zipf_factor: 2, even_factor: 1})
        columns["many"] = kind(dice, n, dice.count(200, 1200) // n_classes)[0]
    has_formula = dice.random() < 0.3
    terms = [(name,) for name in columns] + (
        draw_interactions(dice, columns) if has_formula else []
    )
    library = dice.pick({"pandas": 1, "polars": 1, "Arrow": 1})
    case = Case(np.empty((n, 0)), np.empty(n), storage=library, traits=dice.traits)
    set_design(case, design(columns, terms, [True] * len(terms), True))
    case.y = draw_y(dice, np.arcsinh(case.X), n_classes)
    empty_a_level(dice, case, columns)
    case.X = np.arange(n)[:, None]  # to learn the order in which the response leaves the rows
    draw_response(dice, case, n_classes)
    columns = {name: own.take(case.X[:, 0]) for name, own in columns.items()}
    draw_term_penalty(dice, case, columns, terms)
    has_vectors = any(own.values.ndim == 2 for own in columns.values())
    draw_entry(
        dice, case, TAKE_FORMULAS if has_formula else None, library == "pandas" and not has_vectors
    )
    if has_formula:
        case.formula = "y ~ " + " + ".join(map(":".join, terms))
        columns["y"] = Column(case.y)
    case.container = frame_of(dice, library, columns)
    return case
