"""The scripts in examples/: each runs, and prints the right figures."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from datasets import shared_file
from numpy.testing import assert_allclose

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Run an example, check that it saved a picture, and return what it printed."""
    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        script = str(EXAMPLES / f"{name}.py")
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(script, run_name="__main__")
        assert plt.imread(f"{name}.png").std() > 0
        return capsys.readouterr().out

    yield run
    plt.close("all")


def after(start, output):
    """The numbers on the rest of the line that has `start`."""
    rest = output.split(start, 1)[1].splitlines()[0]
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?", rest)]


def assert_dose_response(output):
    assert_allclose(after("\nintercept", output)[:2], [-2.643675, 0.156105], rtol=5e-5)
    assert_allclose(after("\ncolumn 0", output)[:2], [0.673993, 0.039109], rtol=5e-5)
    assert after("Median lethal log dose:", output)[0] == 3.92241


def test_quickstart_needs_no_extra(python):
    script = """
        import runpy, sys
        sys.modules.update(dict.fromkeys(["dask", "matplotlib", "pandas", "sklearn"]))
        runpy.run_path(sys.argv[1])
    """
    output = python(script, EXAMPLES / "quickstart.py")
    assert_dose_response(output)
    assert re.search(r"Fitted 1,000,000 rows of 50 columns in [\d.]+ s\nConverged: True", output)
    assert after("Largest error in a coefficient:", output)[0] < 0.01


def test_two_clouds(example):
    output = example("two_clouds")
    confusion = np.reshape(after("predicted by actual:", output), (2, 2))
    assert confusion.sum() == 5000
    assert confusion.trace() > 4600
    for x1 in (-4, 4):  # the true boundary bisects the centres, (0, 0) and (1, 3)
        assert_allclose(after(f"through ({x1},", output), (5 - x1) / 3, atol=0.1)
    newton, ascent = after("Newton's method:", output), after("Gradient ascent:", output)
    assert newton[0] < 10 < 100 < ascent[0]
    assert max(newton[1], ascent[1]) < 1e-7


def test_two_clouds_from_a_file(example):
    output = example("two_clouds", shared_file("data/two_clouds.csv"))
    assert "[[2435, 58], [42, 2465]]" in output
    # As scikit-learn's Newton solver gives them at tol=1e-12.
    assert after("through (-4,", output) + after("through (4,", output) == [0.6436, 3.0176]
    assert after("without an intercept:", output) == [-8139.3682628]
    assert after("(0, 2):", output) + after("(0, 4):", output) == [0.85095, 0.97023]
    assert after("Gradient ascent:", output)[0] == 622


def test_dose_response(example):
    assert_dose_response(example("dose_response"))


def test_forecast(example):
    output = example("forecast")
    assert after("Shares in", output) == [2010, 2030]
    shares = np.array([after(group, output) for group in ("owns", "rents", "with family")])
    assert_allclose(shares.sum(axis=0), 1, atol=2e-5)
    odds = shares[1] / shares[0]  # rising by 0.02 a cohort, in the logarithm
    assert np.log(odds[1] / odds[0]) == pytest.approx(0.4, abs=0.06)


def test_forecast_from_a_file(example):
    output = example("forecast", shared_file("data/religion.csv"))
    assert after("Log-likelihood:", output) == [-57844.84465]
    groups = ["catholic", "jewish", "none", "other", "protestant"]
    shares = [after(group, output)[1] for group in groups]
    assert shares == [0.17900, 0.01188, 0.26516, 0.20004, 0.34392]


def test_loss_bound(example):
    output = example("loss_bound")
    _, bound, mistakes = np.loadtxt(output.split("\n\n")[0].splitlines()[1:], unpack=True)
    assert (bound >= mistakes).all()
    assert (np.diff(bound) <= 0).all()
    assert mistakes[-1] < 0.15 * mistakes[0]
    assert len(after("SciPy:", output)) == 6
    assert_allclose(after("SciPy:", output), after("lf.fit:", output), atol=1e-4)


def test_feature_selection(example):
    output = example("feature_selection")
    best, one_se = after("best keeps", output), after("one_se keeps", output)
    assert best[1] == one_se[1] == 8
    assert one_se[0] < best[0] < 100


def test_study(example):
    output = example("study")
    _, lower, upper = after("\nsmokes", output)
    assert lower < np.exp(0.8) < upper
    assert "Type II likelihood-ratio tests" in output
