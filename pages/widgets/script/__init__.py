"""The page that checks a user's own script."""
