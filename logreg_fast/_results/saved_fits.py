"""The saved form of a `ManyFits`: the record of a model of zeros, and the problems' own fields.

Their arrays are little-endian bytes in base 64, since they may hold millions of numbers, and NaN.
"""

from base64 import b64decode, b64encode
from typing import Any

import numpy as np

from .._problem.layout import Layout
from . import storage
from .migration import State
from .model import Model

FORMAT, VERSION = "logreg_fast.ManyFits", 1
SHARED = "_family", "feature_names", "has_offset", "_encoding"
ARRAYS = {"_w": "<f8", "log_likelihood": "<f8", "n_iter": "<i8", "converged": "u1"}


def to_record(fields: State) -> State:
    """`storage.write_record` takes it."""
    shared = {name: fields[name] for name in SHARED}
    blank = Model(
        **shared, _w=Layout.of(fields["_w"]).zeros(), log_likelihood=0, n_iter=0, converged=False
    )
    groups, dtype = (
        (None, None) if fields["groups"] is None else storage.labels_record(fields["groups"])
    )
    return {
        **(record := _model_record(blank)),
        "format": FORMAT,
        "version": VERSION,
        "model_version": record["version"],
        "groups": groups and list(map(storage.as_json, groups)),
        "groups_dtype": dtype,
        "arrays": {
            name.lstrip("_"): b64encode(np.ascontiguousarray(fields[name], kind).data).decode()
            for name, kind in ARRAYS.items()
        },
        "models": [[i, _model_record(model)] for i, model in sorted(fields["_models"].items())],
        "errors": sorted(fields["_errors"].items()),
    }


def _model_record(model: Model) -> State:
    record = storage.to_record(vars(model))
    return record | {"classes": list(map(storage.as_json, record["classes"]))}


def from_record(record: Any) -> State:
    if record["version"] != VERSION:
        raise ValueError(f"its format version is {record['version']!r}: upgrade logreg_fast")
    blank = storage.from_record(
        record | {"format": storage.FORMAT, "version": record["model_version"]}
    )
    fields = {name: blank[name] for name in SHARED}
    for name, kind in ARRAYS.items():
        saved = np.frombuffer(b64decode(record["arrays"][name.lstrip("_")], validate=True), kind)
        fields[name] = saved.astype(bool if name == "converged" else saved.dtype.type, copy=False)
    fields["_w"], groups = fields["_w"].reshape(-1, *blank["_w"].shape), record["groups"]
    fields["groups"] = (
        None if groups is None else storage.read_labels(groups, record["groups_dtype"])
    )
    fields["_models"] = {i: Model(**storage.from_record(own)) for i, own in record["models"]}
    fields["_errors"] = {i: str(reason) for i, reason in record["errors"]}
    _check(fields)
    return fields


def _check(fields: State) -> None:
    w, failed = fields["_w"], np.isnan(fields["log_likelihood"])
    lengths = {len(fields[name]) for name in (*ARRAYS, "groups") if fields[name] is not None}
    if lengths != {len(w)} or not len(w):
        raise ValueError("its arrays do not have an entry for each problem")
    if {*fields["_errors"]} != {*np.flatnonzero(failed).tolist()}:
        raise ValueError("its errors are not those of the problems that failed")
    plain = ~failed
    for i, model in fields["_models"].items():
        is_part = {*model.classes} <= {*fields["_family"].classes} and model._w.size <= w[0].size
        if type(i) is not int or not (0 <= i < len(w) and plain[i] and is_part):
            raise ValueError("its field 'models' is damaged")
        plain[i] = False
    if not np.isfinite(w).all(axis=(1, 2))[plain].all():
        raise ValueError("its parameters are not finite numbers")
