"""The parts of a Trace that are not about a fault: scenes, curves and gradients."""
