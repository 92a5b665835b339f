"""Symbolic shapes: each dim as a formula in the input dims, its class, and its size."""
