"""Every race, by group and workload. Each is a function, so no data is made until it is run."""

from . import calls, fits, frames, models, production

GROUPS = fits.RACES | frames.RACES
GROUPS |= {"models": models.RACES, "production": production.RACES, "calls": calls.RACES}
