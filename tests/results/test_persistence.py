"""Saving, loading and pickling."""

import copy
import json
import pickle
from datetime import date
from decimal import Decimal
from enum import StrEnum

import numpy as np
import pandas as pd
import pytest
from checks import assert_same_bits
from datasets import data_b, synthetic
from numpy.testing import assert_array_equal

import logreg_fast as lf

LABELS = [
    [0, 1],
    [False, True],
    [-1.0, 1.0],
    ["nö", 'y"es'],
    ["a", "b", "c"],
    [3, 5, 2**60 + 1],
    [3, 2**70],
    [b"a", b"\xff\x00\x80", "é".encode()],
    np.array(["2020-01-01", "2021-01-01"], "M8[ns]"),
    np.array([1, 2], "m8[D]"),
    np.array([np.str_("a"), "b"], object),
]


class Answer(StrEnum):
    NO = "no"
    YES = "yes"


def through_a_file(model, folder):
    model.save(folder / "model.json")
    return lf.load(str(folder / "model.json"))


each_route = pytest.mark.parametrize(
    "route",
    [through_a_file, lambda m, _: pickle.loads(pickle.dumps(m)), lambda m, _: copy.deepcopy(m)],
    ids=["file", "pickle", "deepcopy"],
)


def assert_same_model(restored, model):
    assert_same_bits(restored, model)
    assert (restored.n_iter, restored.converged) == (model.n_iter, model.converged)
    assert restored.feature_names == model.feature_names
    assert restored.classes.dtype.kind == model.classes.dtype.kind
    for name in ("coef", "classes", "aliased", "separated"):
        assert_array_equal(getattr(restored, name), getattr(model, name))
        assert not getattr(restored, name).flags.writeable


@each_route
@pytest.mark.parametrize("labels", LABELS, ids=str)
def test_round_trip(route, labels, tmp_path):
    X, y = synthetic(100, 2, len(labels))
    X = pd.DataFrame(X, columns=["größe", "<b>"])
    model = lf.fit(X, np.array(labels)[y])
    restored = route(model, tmp_path)
    assert_same_model(restored, model)
    assert_array_equal(restored.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    "labels",
    [
        [(0, 1), (1, 1)],
        [b"a", b"\xff"],
        [date(2020, 1, 1), date(2021, 1, 1)],
        [Decimal(1), Decimal(2)],
        list(Answer),
    ],
    ids=str,
)
def test_labels_that_json_would_change_only_pickle(labels, tmp_path):
    X, y = data_b()
    model = lf.fit(X, np.fromiter(labels, object)[y])
    with pytest.raises(TypeError, match="pickle the model"):
        model.save(tmp_path / "model.json")
    assert not (tmp_path / "model.json").exists()
    assert repr(pickle.loads(pickle.dumps(model)).classes.tolist()) == repr(labels)


def test_byte_labels_are_stored_as_text(tmp_path):
    X, y = data_b()
    lf.fit(X, np.array([b"no", b"yes"])[y]).save(tmp_path / "model.json")
    record = json.loads((tmp_path / "model.json").read_text())
    assert (record["version"], record["classes"]) == (2, ["no", "yes"])


@each_route
def test_round_trip_of_degenerate_models(route, tmp_path):
    with pytest.warns(lf.AliasingWarning), pytest.warns(lf.SeparationWarning):
        faulty = lf.fit([[-2, -2], [-1, -1], [1, 1], [2, 2]], [0, 0, 1, 1])
    for model in (faulty, lf.fit(np.empty((4, 0)), [0, 1, 2, 2])):
        assert_same_model(route(model, tmp_path), model)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        ([1, 1, 1, 1], {"trials": 2}),
        ([0.5, 1, 0.5, 1], {}),
        ([0, 3, 3, 0], {"trials": 3, "intercept": False}),
        (["a", "b", "c", "a"], {"weights": [1, 0, 2, 1], "classes": ["c", "b", "a"]}),
    ],
)
def test_an_objective_pickles_with_any_kind_of_y(y, options):
    objective = lf.Objective([1, 2, 3, 5], y, **options)
    restored, w = pickle.loads(pickle.dumps(copy.copy(objective))), np.ones(objective.size)
    assert restored.loss(w) == objective.loss(w)
    assert_array_equal(restored.classes, objective.classes, strict=True)


def test_another_process_with_other_kernels(python, tmp_path):
    model = lf.fit(*data_b())
    model.save(tmp_path / "model.json")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    script = """
        import pickle, logreg_fast as lf
        for model in pickle.load(open("model.pickle", "rb")), lf.load("model.json"):
            print(model.predict_proba([[1, 2, 3]])[0, 1])
    """
    found = [float(word) for word in python(script, LOGREG_FAST_KERNELS="baseline").split()]
    assert found == pytest.approx([model.predict_proba([[1, 2, 3]])[0, 1]] * 2, rel=1e-13)


@pytest.fixture
def saved(tmp_path):
    lf.fit(*synthetic(100, 2, 3)).save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize("content", [b"", b"{}", b"[1, 2]", b"null", b'{"coef": [1.', b"\x80\xff"])
def test_other_files_are_refused(saved, content):
    saved.write_bytes(content)
    with pytest.raises(ValueError, match=r"(?i)model"):
        lf.load(saved)


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 999},
        {"coef": None},
        {"coef": "text"},
        {"coef": [[1, 2], [3]]},
        {"coef": [[1, 2], [3, 4]]},
        {"coef": [[1, 2], [3, 4], [5, float("nan")]]},
        {"intercept": [0.0]},
        {"intercept": [[0, 1], [2, 3], [4, 5]]},
        {"coef": [1, 2, 3]},
        {"classes": [0]},
        {"classes": [0, 1, 1]},
        {"classes": [0, 1, 2.5]},
        {"classes": ["bike", "car", "tram"], "classes_dtype": "<U3"},
        {"classes_dtype": "|S1"},
        {"feature_names": ["only one"]},
        {"has_offset": "no"},
        {"aliased": [True]},
        {"aliased": [[0, -1]]},
    ],
    ids=str,
)
def test_damaged_files_are_refused(saved, damage):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | damage))
    with pytest.raises(ValueError, match=r"(?i)model"):
        lf.load(saved)
