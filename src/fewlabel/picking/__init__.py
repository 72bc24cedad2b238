"""Choosing what to label. A selector takes a `Pool` and a count, and returns rows, best first."""
