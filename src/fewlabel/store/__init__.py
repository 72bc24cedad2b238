"""A project folder on disk: its SQLite database and its vector files."""
