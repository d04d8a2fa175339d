"""The engine behind the app and the command."""
