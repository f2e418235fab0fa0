"""Frames with factors, and formulas."""
