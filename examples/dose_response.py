"""Fit a dose-response curve to grouped counts, and find the dose that kills half."""

import logreg_fast as lf

log_dose = [1, 2, 3, 4, 5, 6]
deaths = [28, 53, 93, 126, 172, 197]
exposed = 250

result = lf.infer(log_dose, deaths, trials=exposed)
print(result)

print("\nlog dose  deaths  expected")
expected = exposed * result.model.predict_proba(log_dose)[:, 1]
for row in zip(log_dose, deaths, expected, strict=True):
    print("{:8}  {:6}  {:8.1f}".format(*row))

ld50, lower, upper = result.effective_dose(0.5)
print(f"\nMedian lethal log dose: {ld50:.5f}, with 95% interval {lower:.3f} to {upper:.3f}")

ax = lf.plot.response_curve(result, log_dose, deaths, trials=exposed)
ax.errorbar(ld50, 0.5, xerr=[[ld50 - lower], [upper - ld50]], color="C3", capsize=4, label="LD50")
ax.set(xlabel="log dose", ylabel="probability of death")
ax.legend()
ax.figure.savefig("dose_response.png")
print("Saved dose_response.png")
