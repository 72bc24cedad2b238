"""Each function here is a method. Its keyword arguments are its settings."""
