"""Tools that go by an estimator's class, or by its exact type."""

import numpy as np
import pandas as pd
import pytest
from datasets import binary_and_multinomial, data_b, synthetic
from estimators.comparison import METHODS, each_estimator
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from tables.frames import survey

import logreg_fast as lf


@each_estimator
@binary_and_multinomial
def test_to_sklearn_predicts_as_we_do(kind, n_classes):
    X, y = synthetic(200, 3, n_classes)
    X = pd.DataFrame(X, columns=list("abc"))
    ours = kind(solver="liblinear", dual=True).fit(X, y)
    theirs = ours.to_sklearn()
    assert type(theirs) is getattr(linear_model, kind.__name__)
    assert isinstance(ours, type(theirs))
    for method in METHODS:
        assert_allclose(getattr(theirs, method)(X), getattr(ours, method)(X))
    assert theirs.score(X, y) == pytest.approx(ours.score(X, y))
    assert not np.shares_memory(theirs.coef_, ours.coef_)


@pytest.mark.parametrize(
    "ours",
    [
        lf.LogisticRegression(),
        lf.LogisticRegression(penalty="l1", C=0.1, class_weight="balanced"),
        lf.LogisticRegression(penalty=None, fit_intercept=False),
        lf.LogisticRegressionCV(Cs=[0.01, 0.1], cv=2, l1_ratios=None),
    ],
    ids=str,
)
def test_to_sklearn_keeps_the_objective(ours):
    ours = clone(ours).fit(*data_b())
    again = clone(ours.to_sklearn()).set_params(tol=1e-10).fit(*data_b())
    assert_allclose(again.coef_, ours.coef_, atol=1e-5)


def test_to_sklearn_keeps_the_search():
    ours = lf.LogisticRegressionCV(Cs=3).fit(*data_b())
    theirs = ours.to_sklearn()
    assert_array_equal(theirs.scores_, ours.scores_)
    with pytest.warns(FutureWarning):
        assert (theirs.alpha_, theirs.C_) == (ours.alpha_, ours.C_)


@each_estimator
def test_to_sklearn_needs_a_fit_to_numbers(kind):
    assert not hasattr(kind(), "C_")
    with pytest.raises(NotFittedError):
        kind().to_sklearn()
    with pytest.raises(ValueError, match="OneHotEncoder"):
        kind().fit(*survey()).to_sklearn()


@each_estimator
@binary_and_multinomial
def test_an_onnx_export_predicts_as_we_do(kind, n_classes):
    skl2onnx, reference = pytest.importorskip("skl2onnx"), pytest.importorskip("onnx.reference")
    X, y = synthetic(200, 3, n_classes)
    model, X = kind().fit(X, y + 5), X.astype(np.float32)
    graph = skl2onnx.to_onnx(model.to_sklearn(), X, options={"zipmap": False})
    labels, probabilities = reference.ReferenceEvaluator(graph).run(None, {"X": X})
    assert_array_equal(labels, model.predict(X))
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-6)


@each_estimator
def test_a_skops_round_trip_predicts_as_we_do(kind):
    io = pytest.importorskip("skops.io")
    for X, y in (synthetic(200, 3, 3), survey()):
        model = kind().fit(X, y)
        opened = io.loads(io.dumps(model), trusted=[f"logreg_fast.{kind.__name__}"])
        assert (type(opened), opened.get_params()) == (kind, model.get_params())
        assert_array_equal(opened.predict_proba(X), model.predict_proba(X))
    X, y = data_b()
    opened = io.loads(io.dumps(model.fit(X, y).to_sklearn()))
    assert_allclose(opened.predict_proba(X), model.predict_proba(X))
