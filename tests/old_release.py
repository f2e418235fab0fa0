"""What release 0.2.0 saved and pickled, and everything that a user can read from each object.

To write tests/saved_by_0_2_0, run this file where `import logreg_fast` gives that release.
"""

import json
import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import logreg_fast as lf

FOLDER = Path(__file__).parent / "saved_by_0_2_0"
NEW_ROWS = pd.DataFrame({"a": [-1.5, 0.25, 2.0], "b": [0.5, -0.75, 1.25]})
PREDICTIONS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


def make_objects():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    latent = X.a.to_numpy() + rng.logistic(size=60)
    y, three = np.where(latent > 0, "yes", "no"), np.digitize(latent, [-1, 1])
    plain, dose = lf.infer(X, y), lf.infer(X[["a"]], y)
    rare = X.assign(b=np.where((y == "yes") & (X.b > 1), X.b, 0))
    groups = np.append(np.arange(59) % 2, 2)  # the last has one row, so fails
    return {
        "model": lf.fit(X, y, l2=1),
        "aliased model": lf.fit(X.assign(b=X.a), three),
        "inference": plain,
        "dose inference": dose,
        "multinomial inference": lf.infer(X, three),
        "separated inference": lf.infer(rare, y),
        "clustered inference": lf.infer(X, y, covariance="HC1", groups=np.arange(60) % 12),
        "Firth inference": lf.infer(X, y, firth=True, intervals="profile"),
        "marginal effects": plain.marginal_effects(X),
        "interval": plain.odds_ratios(),
        "likelihood-ratio test": plain.compare(dose),
        "path": lf.path(X, y, n_strengths=3),
        "cross-validation": lf.cross_validate(X, three, folds=3, n_strengths=4, min_ratio=0.1),
        "many fits": lf.fit_many(X, y, groups=groups, l2=1),
        "objective": lf.Objective(X, y, l2=1, weights=rng.random(60), offset=X.b, intercept=False),
        "sparse objective": lf.Objective(csr_array(X.to_numpy()), three),
        "estimator": lf.LogisticRegression(C=2).fit(X, y),
        "searching estimator": lf.LogisticRegressionCV(Cs=2, cv=2).fit(X, three),
    }


def results_of_methods(item, objects):
    if isinstance(item, lf.Objective):
        w = np.linspace(-1, 1, item.size)
        methods = (item.loss, item.loss_gradient, item.hessian)
        return [*(method(w) for method in methods), item.hessian_product(w, w[::-1])]
    if isinstance(item, lf.Inference):
        rows = NEW_ROWS[list(item.model.feature_names)]
        results = [item.odds_ratios(), item.marginal_effects(rows), item.predict_interval(rows)]
        if item is objects["dose inference"]:
            results += [item.effective_dose(0.25), item.compare(objects["inference"])]
        return [*results, item.to_frame().to_numpy()]
    if isinstance(item, lf.Path | lf.ManyFits):
        return [len(item), item[0], item[1]]
    if hasattr(item, "predict"):
        rows = NEW_ROWS[list(getattr(item, "feature_names", "ab"))]
        return [getattr(item, name)(rows) for name in PREDICTIONS]
    return list(item) if isinstance(item, tuple) else []


def describe(item, objects):
    """Its public attributes and the results of its methods, as JSON could hold them."""
    if type(item).__module__.startswith("logreg_fast"):
        public = {name: getattr(item, name) for name in dir(item) if not name.startswith("_")}
        item = {name: value for name, value in public.items() if not callable(value)} | {
            "methods": results_of_methods(item, objects)
        }
    if isinstance(item, Mapping):
        return {str(key): describe(value, objects) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [describe(value, objects) for value in item]
    return item.tolist() if isinstance(item, np.ndarray | np.generic) else item


if __name__ == "__main__":
    assert not hasattr(lf.Model, "has_offset"), "this is a later release than 0.2.0"
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        objects = make_objects()
    objects["model"].save(FOLDER / "model.json")
    (FOLDER / "objects.pickle").write_bytes(pickle.dumps(objects))
    (FOLDER / "inference.protocol_0.pickle").write_bytes(pickle.dumps(objects["inference"], 0))
    (FOLDER / "expected.json").write_text(json.dumps(describe(objects, objects)) + "\n")
