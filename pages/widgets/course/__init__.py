"""The home page, a lesson in each of its modes, and the reference."""
