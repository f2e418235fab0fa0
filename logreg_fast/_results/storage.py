"""The saved form of a model's fields, for JSON and pickle alike. docs/api.md describes it."""

import json
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._base.types import Array
from .._problem.families import family_record, read_family
from .._problem.layout import Layout
from .migration import State, upgraded
from .order import order_for
from .saved_terms import encoding_record, read_encoding, refuse_unsaved
lazy from .absorbed import absorbed_record, read_absorbed, refuse_unsaved_levels

FORMAT, VERSION = "logreg_fast.Model", 2
PLAIN = {"has_offset": bool, "log_likelihood": float, "n_iter": int, "converged": bool}
# A type has several names, and the others have their own checks.
UNCOMPARED = "classes_dtype", "encoding", "absorbed"
MARKS = "aliased", "separated"
LABEL_TYPES: dict[str, Any] = {"M": str, "m": np.int64}  # for dates and time spans


def to_record(fields: State) -> State:
    family, names, w = fields["_family"], fields["feature_names"], fields["_w"]
    (classes, dtype), layout = labels_record(family.classes), Layout.of(w, family.n_own)
    return {
        "format": FORMAT,
        "version": VERSION,
        "classes": classes,
        "classes_dtype": dtype,
        "feature_names": None if names is None else list(map(str, names)),
        "encoding": encoding_record(fields["_encoding"]),
        "intercept": layout.intercepts(w).tolist(),
        "coef": layout.slopes(w).tolist(),
        **family_record(family),
        **({"gaps": layout.own(w).tolist()} if family.n_own else {}),
        **{name: np.argwhere(fields[f"_{name}"]).tolist() for name in MARKS},
        **{name: kind(fields[name]) for name, kind in PLAIN.items()},
        **({"absorbed": absorbed_record(own)} if (own := fields.get("_absorbed")) else {}),
    }


def from_record(record: Any) -> State:
    """A record is sound if writing the fields that were read from it gives it back."""
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError("it is not a logreg_fast model")
    if (record := upgraded(record))["version"] != VERSION:
        raise ValueError(f"its format version is {record['version']!r}: upgrade logreg_fast")
    classes = read_labels(record["classes"], record["classes_dtype"])
    if len(set(classes)) < max(len(classes), 2):
        raise ValueError("its classes are not two or more distinct labels")
    family, names = read_family(classes, record), record["feature_names"]
    coef = np.array(record["coef"], np.float64, ndmin=2)
    layout = family.layout(coef.shape[-1] if names is None else len(names))
    w = layout.join(record["intercept"], coef, record["gaps"] if family.n_own else None)
    if w.shape != layout.shape or not np.isfinite(w).all() or (layout.own(w) <= 0).any():
        raise ValueError("its parameters are not finite numbers that match its classes and names")
    w = np.asarray(w, order=order_for(w))
    fields = {
        "_family": family.at(w),
        "_w": w,
        "feature_names": None if names is None else tuple(names),
    }
    fields["_encoding"] = read_encoding(record["encoding"], layout.n_columns)
    fields |= {name: kind(record[name]) for name, kind in PLAIN.items()}
    if "absorbed" in record:
        if family.name or len(classes) > 2:
            raise ValueError("it has absorbed effects, but is not a plain model of two classes")
        fields["_absorbed"] = read_absorbed(record["absorbed"])
    for name in MARKS:
        mask = fields[f"_{name}"] = layout.zeros(dtype=bool)
        for row, place in record[name]:
            mask[row, place] = True
    record = record | {name: sorted(record[name]) for name in MARKS}
    for name, value in to_record(fields).items():
        if name not in UNCOMPARED and value != record[name]:
            raise ValueError(f"its field {name!r} is damaged")
    return fields


def labels_record(labels: Array) -> tuple[list[Any], str]:
    """Their values, and their type."""
    values = labels.astype(LABEL_TYPES.get(kind := labels.dtype.kind, object)).tolist()
    values = [value.decode("latin-1") for value in values] if kind == "S" else values
    return values, "T" if kind == "T" else labels.dtype.str


def read_labels(values: list[Any], dtype: str) -> Array:
    labels = np.empty(len(values), dtype)
    for k, value in enumerate(values):
        labels[k] = str.encode(value, "latin-1") if labels.dtype.kind == "S" else value
    return labels


def read_record[T](path: str | os.PathLike[str], read: Callable[[Any], T]) -> T:
    """What `read` makes of the record in that file."""
    try:
        return read(json.loads(Path(os.fsdecode(path)).read_bytes()))
    except KeyError as error:
        raise ValueError(f"cannot load a model from {path}: it lacks the field {error}") from None
    except (ValueError, TypeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"cannot load a model from {path}: {error}") from None


def write_record(record: State, path: str | os.PathLike[str]) -> None:
    refuse_unsaved(record["encoding"])
    if "absorbed" in record:
        refuse_unsaved_levels(record["absorbed"])
    labels = list(map(as_json, record["classes"]))
    content = json.dumps(record | {"classes": labels}, allow_nan=False) + "\n"
    try:
        if (target := Path(os.fsdecode(path))).exists() and not target.is_file():
            target.write_text(content)  # a pipe or a device must stay one
        else:
            _replace(target.resolve(), content)
    except OSError as error:  # name the caller's file, and not the draft
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _replace(target: Path, content: str) -> None:
    """Write a draft beside `target` and rename it, so that a failure leaves `target` whole."""
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("x") as file:
            with suppress(FileNotFoundError), target.open("r+b") as old:  # not a read-only file
                status = os.fstat(old.fileno())
                if sys.platform != "win32":
                    with suppress(OSError):  # only root can give a file away
                        os.chown(draft, -1, status.st_gid)
                        os.chown(draft, status.st_uid, -1)
                draft.chmod(stat.S_IMODE(status.st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def as_json(label: object) -> object:
    """Refuse a label that would come back as something else, as a tuple or an enum would."""
    plain = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    if type(plain) not in (str, int, float, bool):
        raise TypeError(f"labels such as {label!r} cannot be saved as JSON: pickle the model")
    return plain
