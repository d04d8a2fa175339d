"""One observer for each kind of fault. Every module here is loaded."""
