"""The saved form of a model, for JSON and pickle alike. docs/api.md describes it."""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Mask, Names
from .._problem.family import Family, family_for
from .._problem.layout import Layout
from .migration import upgrade_record

FORMAT, VERSION = "logreg_fast.Model", 2


class Fit(NamedTuple):
    """All that a `Model` holds. `w` and the masks are in a `Layout`."""

    family: Family
    names: Names
    has_offset: bool
    w: Floats
    log_likelihood: float
    n_iter: int
    converged: bool
    aliased: Mask | None = None
    separated: Mask | None = None


def write(fit: Fit, path: str | os.PathLike[str]) -> None:
    record = to_record(fit)
    record["classes"] = list(map(_as_json, record["classes"]))
    content, target = json.dumps(record, allow_nan=False).encode() + b"\n", Path(path)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must stay one
            target.write_bytes(content)
        else:
            _replace(Path(os.path.realpath(target)), content)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None  # not the draft's name


def _replace(target: Path, content: bytes) -> None:
    """Write a draft beside `target` and rename it, so that a failure leaves `target` whole."""
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError), target.open("r+b") as old:  # refuses a read-only file
                status = os.fstat(old.fileno())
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


def _as_json(label: object) -> object:
    """Refuse a label that would come back as something else, as a tuple or an enum would."""
    plain = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    if type(plain) not in (str, int, float, bool):
        raise TypeError(f"labels such as {label!r} cannot be saved as JSON: pickle the model")
    return plain


def read(path: str | os.PathLike[str]) -> Fit:
    try:
        return from_record(json.loads(Path(path).read_bytes()))
    except KeyError as error:
        raise ValueError(f"cannot load a model from {path}: it lacks the field {error}") from None
    except (ValueError, TypeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"cannot load a model from {path}: {error}") from None


def to_record(fit: Fit) -> dict[str, Any]:
    layout, classes = Layout.of(fit.w), fit.family.classes
    return {
        "format": FORMAT,
        "version": VERSION,
        "classes": _write_classes(classes),
        "classes_dtype": "T" if classes.dtype.kind == "T" else classes.dtype.str,
        "feature_names": None if fit.names is None else list(fit.names),
        "intercept": layout.intercepts(fit.w).tolist(),
        "coef": layout.slopes(fit.w).tolist(),
        "has_offset": fit.has_offset,
        "aliased": _write_mask(fit.aliased),
        "separated": _write_mask(fit.separated),
        "log_likelihood": float(fit.log_likelihood),
        "n_iter": int(fit.n_iter),
        "converged": bool(fit.converged),
    }


def from_record(record: Any) -> Fit:
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError("it is not a logreg_fast model")
    record = upgrade_record(record)
    if record["version"] != VERSION:
        raise ValueError(f"its format version is {record['version']!r}: upgrade logreg_fast")
    w = _read_parameters(_field(record, "intercept", list), _field(record, "coef", list))
    classes = _read_classes(_field(record, "classes", list), _field(record, "classes_dtype", str))
    layout, family = Layout.of(w), family_for(classes)
    if len(classes) < 2 or layout.n_predictors != family.n_predictors:
        raise ValueError("its classes do not match its parameters")
    names = _field(record, "feature_names", list | None)
    if names is not None and [type(name) for name in names] != [str] * layout.n_columns:
        raise ValueError("its feature_names do not match its parameters")
    return Fit(
        family,
        None if names is None else tuple(names),
        _field(record, "has_offset", bool),
        w,
        float(_field(record, "log_likelihood", float | int)),
        _field(record, "n_iter", int),
        _field(record, "converged", bool),
        _read_mask(_field(record, "aliased", list), w.shape),
        _read_mask(_field(record, "separated", list), w.shape),
    )


def _field(record: dict[str, Any], name: str, kind: Any) -> Any:
    if not isinstance(record[name], kind):
        raise ValueError(f"its field {name!r} has the wrong type")
    return record[name]


def _read_parameters(intercept: list[float], coef: list[list[float]]) -> Floats:
    if np.ndim(intercept) != 1 or np.ndim(coef) != 2 or len(intercept) != len(coef):
        raise ValueError(
            "it does not have an intercept and a list of coefficients for each predictor"
        )
    w = np.column_stack([intercept, coef])
    if w.dtype.kind not in "if" or not np.isfinite(w).all():
        raise ValueError("its parameters are not all finite numbers")
    return w.astype(np.float64)


def _write_classes(classes: NDArray[Any]) -> list[Any]:
    if classes.dtype.kind == "S":
        return [label.decode("latin-1") for label in classes]  # a character for any byte
    return list(classes.astype({"M": str, "m": np.int64}.get(classes.dtype.kind, object)).tolist())


def _read_classes(labels: list[Any], dtype: str) -> NDArray[Any]:
    classes = np.empty(len(labels), dtype)
    for k, label in enumerate(labels):
        classes[k] = str.encode(label, "latin-1") if classes.dtype.kind == "S" else label
    cut_short = classes.dtype.kind in "biuSU" and _write_classes(classes) != labels
    if cut_short or len(set(classes)) < len(classes):
        raise ValueError(f"its classes are not distinct labels of type {dtype}")
    return classes


def _write_mask(mask: Mask | None) -> Any:
    return [] if mask is None else np.argwhere(mask).tolist()


def _read_mask(places: list[list[int]], shape: tuple[int, ...]) -> Mask | None:
    mask = np.zeros(shape, bool)
    for row, place in places:
        if not (0 <= row < shape[0] and 0 <= place < shape[1]):
            raise ValueError(f"it marks [{row}, {place}], which is not one of its parameters")
        mask[row, place] = True
    return mask if places else None
