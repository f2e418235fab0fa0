"""A save replaces the file whole or not at all, and a model remembers its offset."""

import json
import os
import pickle
import stat

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from datasets import binary_and_multinomial, data_b, synthetic
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf


@pytest.fixture
def model():
    return lf.fit(*data_b())


def test_a_failed_save_keeps_the_earlier_file(model, python, tmp_path):
    model.save(tmp_path / "model.json")
    before = (tmp_path / "model.json").read_bytes()
    script = """
        import resource, logreg_fast as lf
        model = lf.fit([1, 2, 3, 4], [0, 1, 0, 1])
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))
        try:
            model.save("model.json")
        except OSError as error:
            print(error.filename)
    """
    assert python(script, PYTHONDONTWRITEBYTECODE="1") == "model.json"
    assert (tmp_path / "model.json").read_bytes() == before
    assert os.listdir(tmp_path) == ["model.json"]


def test_a_save_keeps_links_and_permissions(model, tmp_path):
    real, link = tmp_path / ("m" * 255), tmp_path / "link.json"
    link.symlink_to(real.name)
    model.save(link)
    (tmp_path / "plain").touch()
    assert real.stat().st_mode == (tmp_path / "plain").stat().st_mode
    real.chmod(0o640)
    model.relative_to(1).save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert_array_equal(lf.load(real).coef, -model.coef)


def test_a_pipe_stays_a_pipe(model, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        model.save(tmp_path / "pipe")
        assert json.load(reader)["coef"] == [model.coef.tolist()]


def test_errors_name_the_callers_path(model, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/model\.json"):
        model.save(tmp_path / "absent" / "model.json")
    with pytest.raises(IsADirectoryError):
        model.save(tmp_path)


@binary_and_multinomial
def test_a_model_refuses_to_forget_its_offset(n_classes, tmp_path):
    X, y = synthetic(200, 2, n_classes)
    offset = np.random.default_rng(0).normal(size=200 if n_classes == 2 else (200, n_classes))
    model, lazy = lf.fit(X, y, offset=offset), da.from_array(X, (100, 2))
    model.save(tmp_path / "model.json")
    for each in (
        model,
        lf.load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(model)),
        model.relative_to(0),
        pickle.loads(pickle.dumps(lf.path(X, y, offset=offset, n_strengths=2)))[1],
        lf.path(lazy, y, offset=offset, n_strengths=2)[1],
        lf.cross_validate(X, y, offset=offset, n_strengths=2).best,
    ):
        assert each.has_offset
        for rows in (X, lazy):
            for name in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
                with pytest.raises(ValueError, match="offset=0"):
                    getattr(each, name)(rows)
            assert_allclose(
                each.decision_function(rows, offset=0), X @ each.coef.T + each.intercept
            )


def test_two_classes_cannot_change_places_under_an_offset():
    X, y = data_b()
    with pytest.raises(ValueError, match=r"fit again with classes=\[1.*, 0.*\] and -offset"):
        lf.fit(X, y, offset=X[:, 0]).relative_to(1)


def test_a_predictions_offset_must_line_up_with_its_rows(model):
    frame = pd.DataFrame(data_b()[0])
    with pytest.raises(ValueError, match="different orders"):
        model.predict(frame, offset=frame[0].sort_values())
