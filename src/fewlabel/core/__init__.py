"""Types and numerical parts that every other layer shares."""
