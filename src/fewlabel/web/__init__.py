"""The labelling page: a local server around a `Project`, and static files."""
