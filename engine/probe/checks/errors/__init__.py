"""Observers that each add the evidence for one of PyTorch's errors, beyond what ErrorCause records for all."""
