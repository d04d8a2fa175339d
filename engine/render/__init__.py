"""Pictures and text made from a trace. Nothing here runs a script."""
