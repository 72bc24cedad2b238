"""Tasks whose labels are sequences, on the same training loop."""
