"""Minimise a smooth upper bound on the count of mistakes, with SciPy's optimiser.

With labels of -1 and +1, a row is a mistake when its margin, label times score, is not positive.
The count of mistakes has no useful gradient. The logistic loss in bits, log2(1 + exp(-margin)),
has one, and is at least 1 for every mistake.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import logreg_fast as lf

rng = np.random.default_rng(0)
X = rng.normal(size=(1000, 5))
y = np.where(1 + X @ [3, -2, 1, 0, 2] + rng.logistic(size=1000) > 0, 1, -1)

objective = lf.Objective(X, y)
steps = [np.zeros(objective.size)]
solution = minimize(
    objective.loss_gradient,
    steps[0],
    jac=True,
    hessp=objective.hessian_product,
    method="trust-ncg",
    callback=steps.append,
)

bounds = [objective.loss(w) / np.log(2) for w in steps]
mistakes = [np.count_nonzero(y * (w[0] + X @ w[1:]) <= 0) for w in steps]
print("step    bound  mistakes")
for step, (bound, count) in enumerate(zip(bounds, mistakes, strict=True)):
    print(f"{step:4}  {bound:7.2f}  {count:8}")

model = lf.fit(X, y)
print("\nSciPy: ", solution.x.round(4))
print("lf.fit:", np.append(model.intercept, model.coef).round(4))

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
margin = np.linspace(-3, 3, 601)
left.plot(margin, lf.log1pexp(-margin) / np.log(2), label="logistic loss in bits")
left.plot(margin, margin <= 0, label="mistakes")
left.set(xlabel="margin", title="One row")
left.legend()
right.plot(bounds, "o-", mistakes, "o-")
right.set(xlabel="step", title="All the rows", ylim=(0, None))
figure.savefig("loss_bound.png")
print("\nSaved loss_bound.png")
