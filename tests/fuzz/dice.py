"""Random choices that remember the traits they gave."""

import numpy as np


class Dice(np.random.Generator):
    def __init__(self, seed, dirt):
        super().__init__(np.random.PCG64(seed))
        self.traits, self.dirt = [], dirt

    def has(self, trait, chance):
        if drawn := self.random() < chance:
            self.traits.append(trait)
        return drawn

    def has_dirty(self, trait, chance):
        return self.has(trait, chance * self.dirt)

    def log_uniform(self, low, high, size=None):
        return np.exp(self.uniform(np.log(low), np.log(high), size))

    def count(self, low, high):
        """A whole number from `low` to `high`, more often small."""
        return int(self.log_uniform(low, high + 1))

    def pick(self, chances):
        """One of a dictionary's keys, whose values are their relative chances."""
        shares = np.array(list(chances.values()))
        return list(chances)[self.choice(len(shares), p=shares / shares.sum())]
