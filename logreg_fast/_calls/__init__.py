"""The public calls: each reads its arguments, runs the pipeline and wraps the result."""
