"""The labels to absorb: their containers, their predictions, and what is refused."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from models.panels import Panel
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import logreg_fast as lf


def test_every_container_of_labels_gives_the_same_fit():
    panel = Panel()
    frame, (a, b), y = panel.frame, panel.factors, panel.y
    columns, expected = frame.drop(columns="y"), lf.fit(panel.X, y, absorb=[a, b])
    for X, second, absorb in [
        ("y ~ . - 1", frame, ["a", "b"]),
        ("y ~ u + v + w", pl.from_pandas(frame), ("b", "a")),
        ("y ~ u + v + w", frame, ["a", frame.b.astype("category")]),
        (columns, y, ["a", "b"]),
        (pl.from_pandas(columns), y, ["a", "b"]),
        (panel.X, y, frame[["a", "b"]]),
        (panel.X, y, np.column_stack([a, b * 1e12])),
        (panel.X, y, {"a": frame.a.tolist(), "b": pd.Categorical(b, range(99))}),
        (sparse.csr_array(panel.X), y, [list(a), pl.Series(b)]),
    ]:
        assert_allclose(lf.fit(X, second, absorb=absorb).coef, expected.coef, rtol=1e-7)
    one = lf.fit(panel.X, y, absorb=frame.b.tolist())
    assert_allclose(one.coef, lf.fit("y ~ u + v + w", frame, absorb="b").coef)


def test_missing_labels_are_refused_or_dropped():
    frame = Panel().frame
    frame.loc[[3, 7], "a"] = None
    with pytest.raises(ValueError, match="2 in column 'a'"):
        lf.fit("y ~ u", frame, absorb="a")
    with pytest.raises(ValueError, match="absorb 'a' must not be missing, but is at row 3"):
        lf.fit(frame[["u"]], frame.y, absorb=frame.a)
    result, expected = (
        lf.infer("y ~ u", f, absorb="a", missing="drop") for f in (frame, frame.dropna())
    )
    assert result.n_dropped == 2
    assert_allclose(result.marginal_effects(frame).lower, expected.marginal_effects(frame).lower)
    model = lf.fit(frame[["u", "a"]], frame.y, absorb="a", missing="drop")
    assert_allclose(model.coef, expected.estimate, rtol=1e-7)


def test_levels_are_left_out_in_turn_and_predict_their_limits():
    panel = Panel()
    # Level 30 of b has only events. Without it, level 9 of a has none.
    a, b = np.append(panel.factors[0], [9, 9, 9]), np.append(panel.factors[1], [30, 30, 0])
    X, y = np.vstack([panel.X, np.ones((3, 3))]), np.append(panel.y, [1, 1, 0])
    model = lf.fit(X, y, absorb={"a": a, "b": b})
    assert (model.absorbed["a"][9], model.absorbed["b"][30]) == (-np.inf, np.inf)
    assert model.absorbed["a"][0] == model.intercept == 0
    assert_allclose(model.coef, lf.fit(panel.X, panel.y, absorb=panel.factors).coef, rtol=1e-7)
    given = {"X": X[-3:], "absorb": {"b": b[-3:], "a": a[-3:]}}
    assert_array_equal(model.predict_proba(**given), [[0, 1], [0, 1], [1, 0]])
    assert_array_equal(model.predict_log_proba(**given)[0], [-np.inf, 0])
    assert_array_equal(model.predict(**given), [1, 1, 0])
    assert_array_equal(model.relative_to(1).decision_function(**given), [-np.inf, -np.inf, np.inf])


def test_predictions_survive_saving_and_pickling(tmp_path):
    panel = Panel()
    frame = panel.frame.assign(a=pd.to_datetime(panel.factors[0], unit="D"))
    model = lf.fit("y ~ u + v + w", frame, absorb=["a", "b"])
    expected, plain = (
        model.predict_proba(frame),
        lf.fit(panel.wide, panel.y[panel.kept], intercept=False),
    )
    assert_allclose(expected[panel.kept], plain.predict_proba(panel.wide), atol=1e-8)
    assert_allclose(model.predict_proba(frame.iloc[5].to_dict()), expected[5:6])
    model.save(file := tmp_path / "model.json")
    result = pickle.loads(pickle.dumps(lf.infer("y ~ u + v + w", frame, absorb=["a", "b"])))
    for copy in (lf.load(file), pickle.loads(pickle.dumps(model)), result.model):
        assert_allclose(copy.predict_proba(frame), expected, atol=1e-8)
    record = json.loads(file.read_text())
    record["absorbed"][0]["effects"].pop()
    file.write_text(json.dumps(record))
    with pytest.raises(ValueError, match="absorbed effects of 'a' are damaged"):
        lf.load(file)
    with pytest.raises(ValueError, match=r"'b' has levels that the fit did not see.*'new'"):
        model.predict(frame.assign(b="new"))
    with pytest.raises(ValueError, match="needs these rows' levels"):
        model.predict(frame.drop(columns="b"))


@pytest.mark.parametrize(
    "kind",
    [
        lambda codes: codes.astype("M8[D]"),
        lambda codes: pd.cut(codes, np.arange(-1, 30)),
        lambda codes: [f"{code:02}" for code in codes],
        lambda codes: codes.astype(np.uint64) + 2**63,
    ],
    ids=["dates", "intervals", "text", "huge"],
)
def test_levels_of_any_kind_are_in_order_and_can_be_saved(kind, tmp_path):
    panel = Panel()
    labels, expected = (
        list(map(kind, panel.factors)),
        lf.fit(panel.X, panel.y, absorb=panel.factors),
    )
    lf.fit(panel.X, panel.y, absorb=labels).save(file := tmp_path / "model.json")
    model = lf.load(file)
    for own, theirs in zip(model.absorbed.values(), expected.absorbed.values(), strict=True):
        assert_allclose([*own.values()], [*theirs.values()])
    found = model.predict_proba(panel.X, absorb=labels)
    assert_allclose(found, expected.predict_proba(panel.X, absorb=panel.factors))


def test_effects_alone_predict_each_level_s_share():
    frame = Panel("one").frame
    model = lf.fit(frame[["a"]], frame.y, absorb="a")
    assert_allclose(model.predict_proba(frame)[:, 1], frame.groupby("a").y.transform("mean"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y, a: lf.fit(X, y + a % 2, absorb=a), "two classes"),
        (lambda X, y, a: lf.fit(X, y, absorb=a, firth=True), "absorb .* firth"),
        (lambda X, y, a: lf.fit(X, y, absorb=a, matched=a), "absorb"),
        (lambda X, y, a: lf.infer(X, y, absorb=a, intervals="profile"), "profile.* absorb"),
        (lambda X, y, a: lf.infer(X, y, absorb=a).predict_interval(X), "absorbed effects"),
        (lambda X, y, a: lf.fit(X, y, absorb=y), "never varies within a level"),
        (lambda X, y, a: lf.fit(X, y, absorb=a[1:]), r"absorb has shape \(499,\)"),
        (lambda X, y, a: lf.fit(X, y, absorb=[]), "absorb is empty"),
        (lambda X, y, a: lf.fit(X, y, absorb=3), "a label for each row"),
        (lambda X, y, a: lf.fit(X, y, absorb="id"), "no named columns"),
        (lambda X, y, a: lf.fit(X, y).predict(X, absorb=a), "has no absorbed effects"),
        (lambda X, y, a: lf.fit(X, y, absorb=a).predict(X, absorb=[a, a]), "2 factors"),
        (lambda X, y, a: lf.fit(X * [1, np.nan, 1], y, absorb=a), "NaN.* column 1"),
        (lambda X, y, a: lf.fit(X * [1, 1e200, 1], y, absorb=a), "column 1.* overflows"),
        (lambda X, y, a: lf.cross_validate(X, y, absorb=a, folds=[(a < 9, a > 9)]), "fold 0"),
    ],
)
def test_refusals(call, message):
    panel = Panel("one")
    with pytest.raises((ValueError, TypeError), match=message):
        call(panel.X, panel.y, panel.factors[0])


def test_dask_is_refused_by_name():
    import dask.array

    panel = Panel("one")
    with pytest.raises(TypeError, match="absorb needs X in memory"):
        lf.fit(dask.array.from_array(panel.X), panel.y, absorb=panel.factors)


def test_factors_that_are_named_out_of_place_are_refused_in_a_prediction():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(3, size=(200, 4)), columns=[*"xyfg"])
    model = lf.fit("I(y > 0) ~ x", frame, absorb=["f", "g"])
    with pytest.raises(ValueError, match="put them in that order"):
        model.predict_proba(frame, absorb=[frame.g, frame.f.to_numpy()])
