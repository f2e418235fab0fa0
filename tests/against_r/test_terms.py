"""Tests of terms, diagnostics, HC3 and surveys, against R's car, sandwich and survey."""

import json

import numpy as np
import pandas as pd
import pytest
from against_r.stored import FOLDER, assert_attributes
from datasets import shared_file
from numpy.testing import assert_allclose

import logreg_fast as lf

R = json.loads((FOLDER / "terms.json").read_text())
FRAME = pd.read_csv(FOLDER / "terms.csv")
MODELS = {
    "three_way": ("y ~ site * arm * age + log(dose)", {}),
    "nested": ("y ~ poly(age, 2) + site + site:dose", {}),
    "no_intercept": ("y ~ 0 + site + smoker * age", {}),
    "counts": ("k ~ site * smoker + age", {"trials": "m", "offset": "o"}),
}
IN_DOMAIN = (FRAME.layer > 1) & ((FRAME.layer < 5) | (FRAME.unit > 1))
SURVEYS = {
    "clusters": {"groups": "unit", "strata": "layer"},
    "rows": {"strata": "layer"},
    "domain": {"groups": "unit", "strata": "layer", "sampling_weights": FRAME.v * IN_DOMAIN},
    "missing_clusters": {"groups": "unit", "strata": "layer", "missing": "drop"},
    "missing_rows": {"strata": FRAME.layer, "missing": "drop"},
    "missing_no_strata": {"missing": "drop"},
}


def assert_by_term(table, column, expected, rtol=1e-6):
    assert_allclose(getattr(table, column), [expected[name] for name in table.names], rtol)


@pytest.mark.parametrize("name", MODELS)
def test_glm(name):
    (formula, options), expected = MODELS[name], R["glm"][name]
    result, hc3 = (lf.infer(formula, FRAME, covariance=c, **options) for c in ("model", "HC3"))
    for table, key in [
        (result.test_terms(), "wald"),
        (result.test_terms(FRAME), "likelihood_ratio"),
        (hc3.test_terms(), "hc3_wald"),
    ]:
        assert_by_term(table, "statistic", expected[key])
        assert_by_term(table, "df", expected["df"])
    assert_allclose(np.sort(hc3.std_error), expected["hc3"], 1e-6)
    for fit in (result, hc3):
        assert_attributes(fit.diagnostics(FRAME).to_frame()[:8], expected["diagnostics"])


def test_multinomial_likelihood_ratios():
    tests = lf.infer("labels ~ site * smoker + dose", FRAME).test_terms(FRAME)
    assert_by_term(tests, "statistic", R["multinomial"], 1e-5)
    assert tests.df.tolist() == [4, 2, 2, 4]


@pytest.mark.parametrize("name", SURVEYS)
def test_surveys(name):
    formula = f"y ~ site + smoker + {'gappy' if 'missing' in name else 'age'}"
    result = lf.infer(formula, FRAME, **{"sampling_weights": "v"} | SURVEYS[name])
    expected, test = dict(R["survey"][name]), result.test(["site"])
    assert_allclose([*test.statistic, *test.p_value], expected.pop("site"), 1e-6)
    assert_attributes(result, expected)


def real_case(name):
    case = json.loads(shared_file(f"tables/{name}.json").read_text())
    frame = pd.read_parquet(shared_file(f"tables/{case['table']}.parquet"))
    return case, frame, lf.infer(case["formula"], frame, **case["arguments"])


def test_birth_weights():
    case, frame, result = real_case("birthwt_terms")
    expected, effects = case["expected"], result.marginal_effects(frame).to_frame()
    assert sorted(effects.index) == sorted(expected["effects"])
    for name, effect in expected["effects"].items():
        assert_attributes(effects.loc[name], effect, 1e-5)
    assert_allclose(result.test_terms().statistic, expected["term_tests"]["wald"], 1e-5)
    ratios = result.test_terms(frame).statistic
    assert_allclose(ratios, expected["term_tests"]["likelihood_ratio"], 1e-5)
    assert_attributes(result.diagnostics(frame).to_frame()[:5], expected["first_five_rows"], 1e-5)
    hc3 = lf.infer(case["formula"], frame, covariance="HC3")
    assert_allclose(hc3.std_error, expected["se_hc3"], 1e-5)


def test_a_national_survey():
    case, _, result = real_case("nhanes_survey")
    expected = {name: case["expected"][name] for name in ("estimate", "std_error", "p_value")}
    assert_attributes(result, expected | {"df_residual": case["expected"]["df"]}, 1e-5)
