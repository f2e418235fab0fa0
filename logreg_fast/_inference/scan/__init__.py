"""A test of each of many columns, beside the same covariates."""
