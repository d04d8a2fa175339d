"""Losses that run, and give another gradient than their author expects."""
