"""Holds the backward of a custom autograd Function against a numerical derivative of its forward."""
