"""An `Inference` as text, as HTML, as a frame and as a pickle."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from datasets import binary_and_multinomial, synthetic
from numpy.testing import assert_array_equal
from textbook import DEATHS, DOSES

import logreg_fast as lf

COLUMNS = ["estimate", "std_error", "z", "p_value", "lower", "upper"]


def dose_response(name="dose", **options):
    return lf.infer(pd.DataFrame({name: DOSES}), DEATHS, trials=250, **options)


def parse_html(table):
    return ElementTree.fromstring(f"<div>{table._repr_html_()}</div>".replace("<br>", "<br/>"))


def html_rows(table):
    return [[cell.text or "" for cell in row] for row in parse_html(table).iter("tr")]


def test_text():
    assert str(dose_response()).splitlines() == [
        "Logistic regression: log-odds of 1 against 0",
        "-" * 70,
        "term       estimate  std error       z   p-value  lower 95%  upper 95%",
        "-" * 70,
        "intercept   -2.6437    0.15611  -16.94  2.47e-64    -2.9496    -2.3377",
        "dose        0.67399   0.039109   17.23  1.48e-66    0.59734    0.75065",
        "-" * 70,
        "6 observations; model covariance; Wald intervals; Wald p-values",
        "Deviance 1.45 on 4 degrees of freedom; null deviance 383.07",
        "Log-likelihood -17.68; AIC 39.36; BIC 38.94; pseudo R-squared 0.1851",
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"level": 0.999}, "lower 99.9%"),
        ({"covariance": "HC1"}, "HC1 covariance"),
        ({"intervals": "profile"}, "profile-likelihood intervals; Wald p-values"),
        ({"firth": True}, "Firth logistic regression"),
        ({"firth": True, "intervals": "profile"}, "penalised likelihood-ratio p-values"),
    ],
)
def test_the_methods_are_named(options, words):
    result = dose_response(**options)
    assert words in str(result)
    assert words in result._repr_html_()


def test_html_has_the_cells_of_the_text():
    result = dose_response()
    assert html_rows(result)[1:] == [line.split() for line in str(result).splitlines()[4:6]]


def test_a_p_value_that_underflows_is_shown_as_a_bound():
    assert html_rows(lf.infer([0, 1], [1e4, 3e4], trials=4e4))[2][4] == "<1e-300"


def test_terms_without_estimates_say_why():
    with pytest.warns(lf.AliasingWarning), pytest.warns(lf.SeparationWarning):
        result = lf.infer([[0, 0], [1, 1]], [10, 10], trials=[20, 10])
    assert html_rows(result)[2:] == [
        ["column 0", "separated", *[""] * 5],
        ["column 1", "aliased", *[""] * 5],
    ]


@binary_and_multinomial
def test_names_and_labels_stay_text_in_html(n_classes):
    X, y = synthetic(60, 1, n_classes)
    name, labels = '<script>"a" & $b$</script>', np.array(["<b>", "<i>&amp;", "<u>"])
    result = lf.infer(pd.DataFrame({name: X[:, 0]}), labels[y])
    for table in (result, result.marginal_effects(X)):
        assert name in html_rows(table)[-1]
        assert not {"script", "b", "i", "u"} & {element.tag for element in parse_html(table).iter()}
    assert "'<b>'" in parse_html(result).find("table/caption").text


def test_control_characters_are_spelt_out_in_text():
    line = str(dose_response("a\nb\x1b[31m{}")).splitlines()[5]
    assert line.startswith(r"a\nb\x1b[31m{}  ")


def test_wide_and_combining_characters_line_up():
    plain = str(dose_response("abcde"))
    assert str(dose_response("用量e\u0301")) == plain.replace("abcde", "用量e\u0301")


def test_to_frame():
    result = dose_response()
    frame = result.to_frame()
    assert (frame.index.tolist(), frame.columns.tolist()) == (["intercept", "dose"], COLUMNS)
    assert_array_equal(frame.T, [getattr(result, name) for name in COLUMNS])
    frame.iloc[0, 0] = 0
    assert result.estimate[0] < 0


def test_a_multinomial_table_has_a_row_for_each_class_and_term():
    X, y = synthetic(90, 2, 3)
    result = lf.infer(X, np.array(["low", "mid", "top"])[y])
    frame = result.to_frame()
    assert frame.index.names == ["class", "term"]
    assert frame.loc[("top", "column 0"), "std_error"] == result.std_error[1, 1]
    assert [tuple(row[:2]) for row in html_rows(result)[1:]] == frame.index.tolist()
    assert "each class against 'low'" in str(result)
    assert result.marginal_effects(X).to_frame().index[0] == ("low", "column 0")


@binary_and_multinomial
def test_a_pickle_keeps_everything_but_the_data(n_classes):
    X, y = synthetic(5000, 2, n_classes)
    result = lf.infer(X, y, groups=np.arange(5000) // 2)
    pickled = pickle.dumps(result, protocol=4)
    copy = pickle.loads(pickled)
    assert len(pickled) < 5000
    assert str(copy) == str(result)
    assert_array_equal(copy.covariance, result.covariance)
    assert_array_equal(copy.predict_interval(X), result.predict_interval(X))
    assert str(copy.marginal_effects(X)) == str(result.marginal_effects(X))
    assert not copy.estimate.flags.writeable


def test_a_result_is_immutable():
    result = dose_response()
    with pytest.raises(AttributeError):
        result.level = 0.5
    with pytest.raises(ValueError, match="read-only"):
        result.estimate[0] = 0
