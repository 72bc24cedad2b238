"""Texts, images and table rows to vectors."""
