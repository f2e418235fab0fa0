"""The saved form of a model, for JSON and pickle alike. docs/api.md describes it."""

import json
import os
import stat
from contextlib import suppress
from typing import Any

import numpy as np

from .._base.types import Array, Floats, Mask
from .._problem.family import Family, family_for
from .._problem.layout import Layout
from .migration import upgrade_record

Record = dict[str, Any]

FORMAT, VERSION = "logreg_fast.Model", 2
PLAIN = {"has_offset": bool, "log_likelihood": float, "n_iter": int, "converged": bool}
LISTS = "classes", "intercept", "coef", "aliased", "separated"
TYPES: Record = PLAIN | dict.fromkeys(LISTS, list)
TYPES |= {"log_likelihood": float | int, "classes_dtype": str, "feature_names": list | None}


def write_record(record: Record, path: str | os.PathLike[str]) -> None:
    record = record | {"classes": list(map(_as_json, record["classes"]))}
    content = json.dumps(record, allow_nan=False).encode() + b"\n"
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must stay one
            with open(path, "wb") as file:
                file.write(content)
        else:
            _replace(os.path.realpath(path), content)
    except OSError as error:  # name the caller's file, and not the draft
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _replace(target: str, content: bytes) -> None:
    """Write a draft beside `target` and rename it, so that a failure leaves `target` whole."""
    draft = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError), open(target, "r+b") as old:  # not a read-only file
                status = os.fstat(old.fileno())
                with suppress(OSError):  # only root can give a file away
                    os.chown(draft, -1, status.st_gid)
                    os.chown(draft, status.st_uid, -1)
                os.chmod(draft, stat.S_IMODE(status.st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)


def _as_json(label: object) -> object:
    """Refuse a label that would come back as something else, as a tuple or an enum would."""
    plain = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    if type(plain) not in (str, int, float, bool):
        raise TypeError(f"labels such as {label!r} cannot be saved as JSON: pickle the model")
    return plain


def read_record(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of the model in that file."""
    try:
        with open(os.fspath(path), "rb") as file:
            return from_record(json.load(file))
    except KeyError as error:
        raise ValueError(f"cannot load a model from {path}: it lacks the field {error}") from None
    except (ValueError, TypeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"cannot load a model from {path}: {error}") from None


def to_record(model: Any) -> Record:
    classes, names = model.classes, model.feature_names
    return {
        "format": FORMAT,
        "version": VERSION,
        "classes": _write_classes(classes),
        "classes_dtype": "T" if classes.dtype.kind == "T" else classes.dtype.str,
        "feature_names": None if names is None else list(names),
        "intercept": model._layout.intercepts(model._w).tolist(),
        "coef": model._layout.slopes(model._w).tolist(),
        "aliased": [] if model._aliased is None else np.argwhere(model._aliased).tolist(),
        "separated": [] if model._separated is None else np.argwhere(model._separated).tolist(),
    } | {name: kind(getattr(model, name)) for name, kind in PLAIN.items()}


def from_record(record: Any) -> dict[str, Any]:
    """A model's fields."""
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError("it is not a logreg_fast model")
    if (record := upgrade_record(record))["version"] != VERSION:
        raise ValueError(f"its format version is {record['version']!r}: upgrade logreg_fast")
    for name, kind in TYPES.items():
        if not isinstance(record[name], kind):
            raise ValueError(f"its field {name!r} has the wrong type")
    family = family_for(_read_classes(record["classes"], record["classes_dtype"]))
    w = _read_parameters(np.array(record["intercept"]), np.array(record["coef"]), family)
    names = record["feature_names"]
    if names is not None and list(map(type, names)) != [str] * Layout.of(w).n_columns:
        raise ValueError("its feature_names do not match its parameters")
    fields = {"_family": family, "_w": w, "feature_names": None if names is None else tuple(names)}
    marks = {f"_{name}": _read_mask(record[name], w.shape) for name in ("aliased", "separated")}
    return fields | marks | {name: kind(record[name]) for name, kind in PLAIN.items()}


def _read_parameters(intercept: Array, coef: Array, family: Family) -> Floats:
    if not intercept.shape == coef.shape[:-1] == (family.n_predictors,):
        raise ValueError("its intercept and coef do not match its classes")
    if not all(part.dtype.kind in "if" and np.isfinite(part).all() for part in (intercept, coef)):
        raise ValueError("its parameters are not all finite numbers")
    return Layout(*coef.shape).join(intercept, coef)


def _write_classes(classes: Array) -> list[Any]:
    if classes.dtype.kind == "S":
        return [label.decode("latin-1") for label in classes]  # a character for any byte
    return list(classes.astype({"M": str, "m": np.int64}.get(classes.dtype.kind, object)).tolist())


def _read_classes(labels: list[Any], dtype: str) -> Array:
    classes = np.empty(len(labels), dtype)
    for k, label in enumerate(labels):
        classes[k] = str.encode(label, "latin-1") if classes.dtype.kind == "S" else label
    cut_short = classes.dtype.kind in "biuSU" and _write_classes(classes) != labels
    if cut_short or len(set(classes)) < max(len(classes), 2):
        raise ValueError(f"its classes are not two or more distinct labels of type {dtype}")
    return classes


def _read_mask(places: list[list[int]], shape: tuple[int, ...]) -> Mask | None:
    mask = np.zeros(shape, bool)
    for row, place in places:
        if not (0 <= row < shape[0] and 0 <= place < shape[1]):
            raise ValueError(f"it marks [{row}, {place}], which is not one of its parameters")
        mask[row, place] = True
    return mask if places else None
