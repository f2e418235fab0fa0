"""Divide two clouds of points, and compare Newton's method with gradient ascent.

    python two_clouds.py [FILE.csv]

The file has a header, two columns of numbers, and a class of 0 or 1.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import ConfusionMatrixDisplay, confusion_matrix
from sklearn.model_selection import train_test_split

import logreg_fast as lf

RATE, MAX_STEPS, LEAST_GAIN = 1e-5, 10_000, 1e-9

if len(sys.argv) > 1:
    table = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
    X, y = table[:, :2], table[:, 2].astype(int)
else:
    X, y = make_blobs(20_000, centers=[[0, 0], [1, 3]], random_state=0)

# Fit three quarters of the rows, and test on the rest.
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, random_state=0)
classifier = lf.LogisticRegression().fit(X_train, y_train)
confusion = confusion_matrix(classifier.predict(X_test), y_test)
print("Confusion matrix, predicted by actual:", confusion.tolist())

# The classes are equally probable where a + b * x1 + c * x2 is zero.
(a,), (b, c) = classifier.intercept_, classifier.coef_[0]
for x1 in (-4, 4):
    print(f"The dividing line passes through ({x1}, {-(a + b * x1) / c:.4f})")

# The textbook problem: all the rows, no intercept and no penalty.
model = lf.fit(X, y, intercept=False)
print(f"\nLog-likelihood without an intercept: {model.log_likelihood:.7f}")
for point in [(0, 2), (0, 4)]:
    print(f"P(class 1) at {point}: {model.predict_proba([point])[0, 1]:.5f}")

objective = lf.Objective(X, y, intercept=False)


def climb(step):
    """Step from zero until little is gained. Returns each point's distance below the maximum."""
    w, gaps = np.zeros(objective.size), []
    while len(gaps) <= MAX_STEPS:
        loss, gradient = objective.loss_gradient(w)
        gaps.append(loss + model.log_likelihood)
        if len(gaps) > 1 and gaps[-2] - gaps[-1] < LEAST_GAIN:
            break
        w -= step(w, gradient)
    return np.array(gaps)


climbs = {
    "Newton's method": climb(lambda w, gradient: np.linalg.solve(objective.hessian(w), gradient)),
    "Gradient ascent": climb(lambda w, gradient: RATE * gradient),
}

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
ConfusionMatrixDisplay(confusion).plot(ax=left, cmap="Blues", colorbar=False)
left.set(xlabel="actual", ylabel="predicted")
lf.plot.decision_boundary(classifier, X_test, y_test, ax=middle)
for name, gaps in climbs.items():
    print(f"{name}: {len(gaps) - 1} steps, ending {max(gaps[-1], 0):.1g} below the maximum")
    right.plot(gaps.clip(LEAST_GAIN), ".-", label=name)
right.set(xscale="symlog", xlabel="steps", yscale="log", ylabel="log-likelihood below maximum")
right.set(xlim=(0, None), ylim=(None, 1e7))
right.legend()
figure.savefig("two_clouds.png")
print("\nSaved two_clouds.png")
