"""Fit a small table and a million rows. Needs only NumPy, SciPy and logreg_fast."""

import time

import numpy as np

import logreg_fast as lf

log_dose = [1, 2, 3, 4, 5, 6]
deaths = [28, 53, 93, 126, 172, 197]
result = lf.infer(log_dose, deaths, trials=250)
print("Deaths among 250 at each of six log doses\n")
print(result)
print(f"\nMedian lethal log dose: {result.effective_dose().estimate:.5f}")

n_rows, n_columns = 1_000_000, 50
rng = np.random.default_rng(0)
X = rng.standard_normal((n_rows, n_columns))
true_coef = rng.normal(0, 2 / np.sqrt(n_columns), n_columns)
y = rng.random(n_rows) < lf.sigmoid(X @ true_coef)

start = time.perf_counter()
model = lf.fit(X, y)
seconds = time.perf_counter() - start

print(f"\nFitted {n_rows:,} rows of {n_columns} columns in {seconds:.3f} s")
print(f"Converged: {model.converged}, in {model.n_iter} steps")
print(f"Largest error in a coefficient: {np.abs(model.coef - true_coef).max():.4f}")
print(f"Accuracy: {np.mean(model.predict(X) == y):.4f}")
