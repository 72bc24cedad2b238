"""Perturbations of texts, images, vectors and table rows."""
