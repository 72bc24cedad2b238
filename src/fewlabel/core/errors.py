"""The errors that a user can act on. Each message is one line: what is wrong, where, and the fix."""


class FewlabelError(Exception):
    """Something that the user can fix, such as a missing project or a model that does not download."""


class InputError(FewlabelError, ValueError):
    """A file, array or option that cannot be used as it is."""


class EmptyFileError(InputError):
    """A file with no rows."""


class CollapseError(FewlabelError):
    """A training run that ended in NaN, in one class for everything, or without using an unlabelled row."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"Training collapsed, so its model is not kept: {self.cause}."
