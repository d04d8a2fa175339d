"""Findings -> candidate edits -> trial runs -> the repairs that held."""

from .results import Rejected, Repair, Search
from .searching import search

__all__ = ["Rejected", "Repair", "Search", "search"]
