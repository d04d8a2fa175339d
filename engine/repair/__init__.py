"""Findings -> candidate edits -> trial runs -> the repairs that held. `searching.search` runs them."""

from .results import Rejected, Repair, Search

__all__ = ["Rejected", "Repair", "Search"]
