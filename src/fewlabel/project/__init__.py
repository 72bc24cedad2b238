"""`Project`, and the steps behind its methods."""

from fewlabel.project.facade import Project

__all__ = ["Project"]
