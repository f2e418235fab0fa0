"""`fit_many` on frames with factors."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables.frames import as_arrow, as_polars, survey

import logreg_fast as lf

# Under the lasso alone, the two levels of a factor could share their difference in any way.
OPTIONS = [
    {},
    {"intercept": False},
    {"l2": 1},
    {"l1": 1, "l2": 1, "standardize": True},
    {"l2": 1, "penalty_factor": [1, 0, 1, 1, 0]},
    {"l1": 1, "penalty_factor": [1, 0, 1, 0, 1]},
    {"bounds": (-9, None)},
]


def problems(n_classes=2):
    """The second lacks the reference site, the third another, and the last has just one."""
    sites = [["east", "north", "south"], ["north", "south"], ["east", "south"], ["south"]]
    parts = [survey(400, n_classes, seed) for seed in range(4)]
    frames = [X.assign(site=np.resize(own, 400)) for (X, _), own in zip(parts, sites, strict=True)]
    return frames, [y for _, y in parts]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("as_list", [False, True])
def test_each_problem_is_fitted_as_it_would_be_alone(options, as_list):
    frames, labels = problems()
    if as_list:
        given = [frames[0], as_polars(frames[1]), as_arrow(frames[2]), frames[3].iloc[:, ::-1]]
        fits = lf.fit_many(given, labels, **options)
    else:
        whole = pd.concat(frames, ignore_index=True)
        fits = lf.fit_many(whole, np.ravel(labels), groups=np.repeat([0, 1, 2, 3], 400), **options)
    fits = pickle.loads(pickle.dumps(fits))
    assert not fits.aliased.any()
    for i, (X, y) in enumerate(zip(frames, labels, strict=True)):
        alone = lf.fit(X, y, **options)
        assert_allclose(fits[i].predict_proba(X), alone.predict_proba(X), atol=1e-5)
        named = dict(zip(alone.feature_names, alone.coef, strict=True))
        assert_allclose(fits.coef[i], [named.get(k, 0) for k in fits.feature_names], atol=1e-4)
        if "site[T.north]" in fits.feature_names:
            assert fits[i].feature_names == alone.feature_names


def test_a_level_that_a_problem_lacks_is_unseen_by_its_model(tmp_path):
    frames, labels = problems(3)
    lf.fit_many(frames, labels)[1].save(tmp_path / "model")
    with pytest.raises(ValueError, match="did not see: 'east'"):
        lf.load(tmp_path / "model").predict(frames[0])
    ridge, alone = lf.fit_many(frames, labels, l2=1)[1], lf.fit(frames[1], labels[1], l2=1)
    assert_allclose(ridge.predict_proba(frames[0]), alone.predict_proba(frames[0]), atol=1e-6)


def test_many_targets_share_a_frame():
    frames, labels = problems()
    for model, y in zip(lf.fit_many(frames[0], labels), labels, strict=True):
        assert_allclose(model.coef, lf.fit(frames[0], y).coef, atol=1e-6)
        assert model.predict(frames[0].iloc[0].to_dict()) == model.predict(frames[0])[0]


def test_frames_that_disagree_are_refused():
    frames, labels = problems()
    with pytest.raises(TypeError, match="'site' must be of one kind"):
        lf.fit_many([frames[0], frames[1].assign(site=1)], labels[:2])
    with pytest.raises(ValueError, match=r"In problem 1: .* missing: 'site'"):
        lf.fit_many([frames[0], frames[1].rename(columns={"site": "place"})], labels[:2])


@pytest.mark.parametrize("as_list", [False, True])
def test_a_gap_spoils_only_its_own_problem(as_list):
    frames, labels = problems()
    frames[1].loc[7, "site"], frames[2].loc[3, "dose"] = None, np.nan
    joined = pd.concat(frames), np.ravel(labels), np.repeat([3, 2, 1, 0], 400)
    X, y, groups = (frames[::-1], labels[::-1], None) if as_list else joined
    with pytest.warns(lf.ConvergenceWarning, match="2 of 4 fits failed"):
        fits = lf.fit_many(X, y, groups=groups)
    assert "row 7, column 'site'" in fits.errors[2]
    assert "row 3, column 'dose'" in fits.errors[1]
    assert_allclose(fits[3].coef, lf.fit(frames[0], labels[0]).coef, atol=1e-6)
