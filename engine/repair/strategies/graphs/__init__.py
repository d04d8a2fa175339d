"""Repairs for a graph that is used twice, kept too long or handed to NumPy."""
