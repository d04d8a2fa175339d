"""Runs of the lessons' own scripts, made once and kept on disk for the app, workshops, exports and the site."""

from .recorder import RecordedToggle, Recorder

__all__ = ["RecordedToggle", "Recorder"]
