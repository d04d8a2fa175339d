"""Makes two scripts' runs comparable, for the grader. These runs are never shown."""
