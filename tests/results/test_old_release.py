"""Whatever release 0.2.0 saved or pickled still opens, whole."""

import json
import pickle
import pickletools
import warnings

import pytest
from old_release import FOLDER, describe, make_objects

import logreg_fast as lf

EXPECTED = json.loads((FOLDER / "expected.json").read_text())
# That release stored a number for a strength that was not given.
EXPECTED["estimator"]["alpha"] = EXPECTED["searching estimator"]["alphas"] = None


def assert_holds(found, expected, where):
    """`found` may have attributes that `expected` lacks."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        for i, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{where}[{i}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True), where
    else:
        assert found == expected, where


@pytest.mark.parametrize("name", EXPECTED)
def test_pickles(name):
    objects = pickle.loads((FOLDER / "objects.pickle").read_bytes())
    for generation in (objects, pickle.loads(pickle.dumps(objects))):
        assert_holds(describe(generation[name], generation), EXPECTED[name], name)
        assert repr(generation[name])


def test_the_oldest_pickle_protocol():
    inference = pickle.loads((FOLDER / "inference.protocol_0.pickle").read_bytes())
    expected = EXPECTED["inference"]
    assert_holds(describe(inference, {"dose inference": None}), expected, "inference")


def test_new_pickles_name_only_public_paths():
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        objects = make_objects()
    operations = pickletools.genops(pickle.dumps([objects, lf.fit, lf.AliasingWarning()], 2))
    paths = [path.split() for operation, path, _ in operations if operation.name == "GLOBAL"]
    ours = [(module, name) for module, name in paths if module.startswith("logreg_fast")]
    assert len(ours) == 13
    assert all(module == "logreg_fast" and not name.startswith("_") for module, name in ours)


def test_version_1_of_the_saved_format():
    assert json.loads((FOLDER / "model.json").read_text())["version"] == 1
    model = lf.load(FOLDER / "model.json")
    assert_holds(describe(model, {}), EXPECTED["model"], "model")
    assert not model.has_offset
