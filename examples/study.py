"""From a raw table to odds ratios, tests of terms, marginal effects and a forest plot."""

import numpy as np
import pandas as pd

import logreg_fast as lf

rng = np.random.default_rng(0)
births = pd.DataFrame({"age": rng.integers(16, 45, 900), "smokes": rng.random(900) < 0.35})
births["clinic"] = rng.choice(["city", "coast", "hills", None], 900, p=[0.4, 0.3, 0.27, 0.03])
births["care"] = pd.Categorical(rng.choice(["early", "late", "none"], 900))
risk = -0.3 - 0.03 * births.age + 0.8 * births.smokes + 0.7 * (births.care == "none")
births["low"] = rng.random(900) < lf.sigmoid(risk)

result = lf.infer("low ~ age + smokes + clinic + care", births, missing="drop")
print(result.odds_ratios())
print(result.test_terms(births))
print(result.marginal_effects(births))
lf.plot.odds_ratios(result).figure.savefig("study.png", dpi=150)
