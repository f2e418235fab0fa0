"""Forecast the shares of several groups from survey year and birth cohort, neither of them scaled.

    python forecast.py [FILE.csv]

The file has a header and three columns: year, cohort and group.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import logreg_fast as lf

HORIZON = 20


def invent_survey(n=30_000):
    """Each cohort rents more than the last, and people move out and buy as they age."""
    rng = np.random.default_rng(0)
    year, age = rng.choice(np.arange(1972, 2011, 2), n), rng.integers(18, 90, n)
    cohort = year - age
    scores = np.column_stack([0.02 * age, 0.02 * (cohort - 1930), 1 - 0.04 * age])
    choice = np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)
    return np.column_stack([year, cohort]), np.array(["owns", "rents", "with family"])[choice]


if len(sys.argv) > 1:
    table = np.loadtxt(sys.argv[1], dtype=object, delimiter=",", skiprows=1)
    X, y = table[:, :2].astype(float), table[:, 2]
else:
    X, y = invent_survey()

model = lf.fit(X, y)
print(f"Log-likelihood: {model.log_likelihood:.5f}")

# Adding to both columns gives people of the latest survey's ages, born that much later.
years = np.unique(X[:, 0])
latest = X[X[:, 0] == years[-1]]
ahead = np.arange(HORIZON + 1)
forecast = np.array([model.predict_proba(latest + k).mean(axis=0) for k in ahead])

print(f"\n{'Shares in':12} {years[-1]:7.0f} {years[-1] + HORIZON:7.0f}")
for group, now, then in zip(model.classes, forecast[0], forecast[-1], strict=True):
    print(f"{group:12} {now:.5f} {then:.5f}")

fitted = np.array([model.predict_proba(X[X[:, 0] == year]).mean(axis=0) for year in years])
figure, ax = plt.subplots(layout="constrained")
for k, group in enumerate(model.classes):
    observed = [np.mean(y[X[:, 0] == year] == group) for year in years]
    ax.plot(years, observed, ".", color=f"C{k}")
    ax.plot(years, fitted[:, k], color=f"C{k}")
    ax.plot(years[-1] + ahead, forecast[:, k], "--", color=f"C{k}")
    end = years[-1] + HORIZON + 1, forecast[-1, k]
    ax.text(*end, group, color=f"C{k}", va="center", parse_math=False)
ax.set(xlabel="year", ylabel="share", title="Observed (dots), fitted and forecast (dashes)")
ax.spines[["top", "right"]].set_visible(False)
figure.savefig("forecast.png")
print("\nSaved forecast.png")
