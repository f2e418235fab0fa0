"""Find the 8 columns that matter among 5,000 sparse ones, with a cross-validated lasso."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import sparse

import logreg_fast as lf

rng = np.random.default_rng(0)
n_rows, n_columns = 4000, 5000
X = sparse.csr_array(rng.integers(50, size=(n_rows, n_columns), dtype=np.uint8) == 0)
relevant = np.sort(rng.choice(n_columns, 8, replace=False))
y = rng.random(n_rows) < lf.sigmoid(X[:, relevant] @ np.tile([3.0, -3.0], 4))

result = lf.cross_validate(X, y, n_strengths=30, min_ratio=0.15)
print(result)
print("Relevant columns:", relevant.tolist())
for name, model in (("best", result.best), ("one_se", result.one_se)):
    kept = np.flatnonzero(model.coef)
    print(f"{name} keeps {len(kept)} columns, {np.isin(kept, relevant).sum()} of them relevant")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
lf.plot.coefficient_path(result.path, ax=left)
lf.plot.cross_validation(result, ax=right)
figure.savefig("feature_selection.png")
print("Saved feature_selection.png")
