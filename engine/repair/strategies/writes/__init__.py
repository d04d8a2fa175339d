"""Repairs for an in-place write, or a step, that changes what a backward pass needs."""
