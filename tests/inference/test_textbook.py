"""The textbook formulas, against published figures and finite differences."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import optimize
from textbook import DEATHS, DOSES, Textbook


def test_the_dose_response_figures():
    book = Textbook(DOSES, DEATHS, trials=250)
    assert_allclose(book.w, [-2.643675, 0.673993], atol=1e-6)
    assert_allclose(book.std_error(), [0.156105, 0.039109], atol=1e-6)


def test_the_derivatives_of_firths_objective():
    book, w = Textbook(DOSES, DEATHS, trials=250, firth=True), np.array([-2.0, 0.5])
    assert_allclose(book.gradient(w), optimize.approx_fprime(w, book.objective), rtol=1e-5)
