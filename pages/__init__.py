"""The app's pages. A package, so that no other module named pages can take its place."""
