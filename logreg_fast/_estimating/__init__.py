"""From a problem to an estimate, with its aliased and separated columns named."""
