"""Minimise an objective, without asking whether its minimum exists or is unique."""
