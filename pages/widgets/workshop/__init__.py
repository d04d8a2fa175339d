"""A workshop's pages, and who may open them."""
