"""A method that a new design, family or objective forgets is an error, never a silent zero."""

import numpy as np
import pytest

from logreg_fast._native import core


def test_a_design_must_define_its_kernels():
    with pytest.raises(NotImplementedError, match="Design must define costs"):
        core.predict(core.Design(), np.zeros((1, 1)), None, core.Output.PREDICTORS, 1)
    with pytest.raises(NotImplementedError, match="must define extend_ranges"):
        core.column_extremes(core.Design())


def test_a_link_must_define_its_kernels():
    design = core.DenseDesign(np.ones((3, 1)))
    with pytest.raises(NotImplementedError, match="Link must define"):
        core.predict(design, np.zeros((1, 2)), None, core.Output.PROBABILITIES, 1, core.Link())


def test_the_error_is_raised_only_once():
    test_a_design_must_define_its_kernels()
    assert (
        core.gram(core.DenseDesign(np.ones((3, 1))), None, None, False, 1).tolist() == [[3, 3]] * 2
    )
