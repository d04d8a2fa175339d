"""The lecturer's view."""
