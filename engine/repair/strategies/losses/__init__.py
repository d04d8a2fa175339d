"""Edits to what a loss is computed from."""
