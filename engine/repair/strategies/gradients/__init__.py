"""Repairs for gradients that raise no error and are not the ones that were meant."""
