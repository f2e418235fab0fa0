"""A model remembers its offset."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from datasets import binary_and_multinomial, data_b, synthetic
from numpy.testing import assert_allclose

import logreg_fast as lf


@pytest.fixture
def model():
    return lf.fit(*data_b())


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
