"""What the user sees of a run: terminal text, views as plain data, and the front end that draws those views."""
