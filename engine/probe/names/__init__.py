"""The user's lines, and what the script calls its tensors, modules and optimizers."""
