"""Formulas give formulaic's columns, without its traps."""

import json
import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables.frames import as_polars, each_library, survey

import logreg_fast as lf


@pytest.fixture
def frame():
    frame, y = survey(600)
    frame["grade"] = frame.grade.cat.remove_unused_categories()
    return frame.assign(y=y, age=frame.age.astype(int), count=np.arange(600) % 3 + 1)


SAVED = [
    "age + I(age**2) + site*smokes",
    "site*grade",
    "site:grade",
    "0 + site:grade",
    "dose + site:dose + grade",
    "0 + dose + site + grade",
    "site*grade*dose",
    "site:grade:C(count)",
    "log(dose) + exp(-dose) + np.sqrt(age) + {dose / (1 + age)} + I(age > 40)",
    "center(age) + scale(dose) + center(age):scale(dose)",
    "poly(dose, 3):site + poly(age, 2, raw=True)",
    "bs(dose, df=5) + bs(age, knots=[30, 50], degree=2)",
    "bs(dose, df=5, include_intercept=True)",
    "cr(log(dose), df=4, constraints='center')",
    "C(site, contr.treatment('south')) + C(grade, contr.sum) + C(age // 20)",
    "C(site, levels=['south', 'east', 'north'])*C(count, contr.helmert)",
    "1",
]


@pytest.mark.filterwarnings("ignore::logreg_fast.SeparationWarning")
@pytest.mark.parametrize("terms", SAVED)
def test_formulaics_columns_and_their_saved_form(frame, terms, tmp_path):
    X = formulaic.model_matrix(terms, frame)
    intercept, X = "Intercept" in X, X.drop(columns="Intercept", errors="ignore")
    model = lf.fit(f"y ~ {terms}", frame)
    expected = lf.fit(X.to_numpy(float), frame.y, intercept=intercept)
    assert model.feature_names == (tuple(X) or None)
    assert_allclose(model.coef, expected.coef, rtol=1e-6, atol=1e-8)
    model.save(tmp_path / "model.json")
    whole, some = expected.predict_proba(X.to_numpy(float)), frame[5:9].iloc[:, ::-1]
    for own in model, lf.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert_allclose(own.predict_proba(as_polars(some)), whole[5:9], atol=1e-7)
        assert_allclose(own.predict_proba(some.iloc[0].to_dict()), whole[[5]], atol=1e-7)


@each_library
def test_each_library_and_named_arguments(frame, convert):
    formula = "y ~ I(age**2) + site*smokes + grade + I(site == 'east'):dose"
    ours = lf.infer(
        formula, convert(frame.astype({"age": np.int8})), weights="count", groups="site"
    )
    expected = lf.infer(formula, frame, weights=frame["count"], groups=frame.site)
    assert ours.names == expected.names
    assert_allclose(ours.estimate, expected.estimate)


def test_a_dot_is_every_other_column(frame):
    model = lf.fit("y ~ . - dose", frame, weights="count")
    assert list(model.terms) == ["age", "site", "grade", "smokes"]


def test_the_response_keeps_its_declared_order(frame):
    frame["state"] = pd.Categorical.from_codes(frame.y, ["well", "ill"])
    models = [lf.fit(f"{y} ~ dose", frame) for y in ("state", "y", "I(y > 0)")]
    assert models[0].classes.tolist() == ["well", "ill"]
    assert_allclose([model.coef for model in models], [models[1].coef] * 3)


def test_penalised_terms_keep_every_level(frame):
    path = lf.path("y ~ site + grade + site:smokes", frame, penalty_factor=[0, 1, 1], n_strengths=3)
    assert [len(positions) for positions in path.terms.values()] == [2, 3, 3]
    assert pickle.loads(pickle.dumps(path))[1].predict_proba(frame).shape == (600, 2)


def test_no_row_is_dropped_unasked(frame):
    model = lf.fit("y ~ log(dose) + site", frame)
    frame.loc[3, "dose"] = frame.loc[4, "age"] = np.nan
    frame["y"] = frame.y.where(frame.index != 8)
    with pytest.raises(ValueError, match=r"1 in column 'y'.*1 in column 'dose'"):
        lf.fit("y ~ log(dose) + site", frame)
    with pytest.raises(ValueError, match="1 in column 'dose'"):
        model.predict(frame)
    dropped = lf.infer("y ~ scale(dose) + site", frame, missing="drop")
    assert_allclose(
        dropped.estimate, lf.infer("y ~ scale(dose) + site", frame.drop([3, 8])).estimate
    )
    with pytest.raises(ValueError, match=r"log\(dose\) is NaN"):
        model.predict({"dose": -1.0, "site": "east"})


def test_an_unseen_level_is_not_taken_for_the_reference(frame):
    with pytest.raises(ValueError, match="did not see: 9"):
        lf.fit("y ~ C(count)", frame).predict({"count": 9})


def test_a_spline_goes_on_past_the_training_range(frame):
    model = lf.fit("y ~ bs(age, df=4)", frame)
    eta = model.decision_function(pd.DataFrame({"age": np.arange(70, 100, 5)}))
    assert_allclose(np.diff(eta, 4), 0, atol=1e-9)


def test_exp10_is_a_power_of_ten(frame):
    models = [lf.fit(f"y ~ {term}", frame) for term in ("exp10(age / 80)", "I(10 ** (age / 80))")]
    assert_allclose(*(model.coef for model in models))


def test_the_callers_own_names(frame, tmp_path):
    middle, shrink = 40, np.tanh
    model = lf.fit("y ~ I(age - middle) + shrink(dose) + I(dose - dose.mean())", frame)
    X = np.c_[frame.age - middle, shrink(frame.dose), frame.dose - frame.dose.mean()]
    expected = lf.fit(X, frame.y).predict_proba(X[:2])
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(frame[:2]), expected)
    with pytest.raises(TypeError, match=r"shrink\(dose\) cannot be saved: pickle"):
        model.save(tmp_path / "model.json")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("term", ["dose.rank()", "pd.cut(dose, 3)", "np.cumsum(dose)"])
def test_a_value_that_depends_on_other_rows_is_refused(frame, term):
    with pytest.raises(ValueError, match="depends on the other rows"):
        lf.fit(f"y ~ {term}", frame)


@pytest.mark.parametrize(
    "name", ["a b", "a+b", "it's", 'say "x"', "f(x)", "x.y", "__import__('os')"]
)
def test_a_columns_name_stays_text(frame, name, tmp_path):
    expected = lf.fit("y ~ dose + log(dose)", frame).predict_proba(frame)
    renamed = frame.rename(columns={"dose": name})
    lf.fit(f"y ~ `{name}` + log(`{name}`)", renamed).save(tmp_path / "model.json")
    assert_allclose(lf.load(tmp_path / "model.json").predict_proba(renamed), expected)


def test_nothing_in_an_edited_file_is_run(frame, tmp_path):
    file, trace = tmp_path / "model.json", tmp_path / "ran"
    model = lf.fit("y ~ log(dose)", frame)
    model.save(file)
    text, code = file.read_text(), json.dumps(f"open({str(trace)!r}, 'w')")[1:-1]
    file.write_text(text.replace("log(dose)", code))
    assert_allclose(lf.load(file).predict_proba(frame), model.predict_proba(frame))
    for edited in code, "eval", "np", "lag":
        file.write_text(text.replace('"call": "log"', f'"call": "{edited}"'))
        with pytest.raises(ValueError, match="not known"):
            lf.load(file)
    assert not trace.exists()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("age + dose", "one response"),
        ("y + count ~ age", "pass trials"),
        ("y ~ age | site", "one response"),
        ("y ~ (age", "cannot be parsed"),
        ("y ~ agee", "missing: 'agee'"),
        ("y ~ log(agee)", "missing: 'agee'"),
        ("y ~ age + offset(dose)", "pass offset="),
        ("y ~ log(site)", r"log\(site\) cannot be computed"),
    ],
)
def test_a_bad_formula(frame, formula, message):
    with pytest.raises(ValueError, match=message):
        lf.fit(formula, frame)


def test_days_as_levels_are_saved(frame, tmp_path):
    frame["day"] = pd.Timestamp("2020-02-28") + pd.to_timedelta(frame["count"], "D")
    (model := lf.fit("y ~ C(day)", frame)).save(tmp_path / "model.json")
    assert_allclose(
        lf.load(tmp_path / "model.json").predict_proba(frame), model.predict_proba(frame)
    )
