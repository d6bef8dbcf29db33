"""Errors that a user can fix. A message names the cause and the remedy.

A message refers to a parameter by its Python name in backticks, as in "`output_directory` is a
file". The command line replaces that name with its own option.
"""


class InCharacterError(Exception):
    """Base class. The command line prints these without a traceback."""


class InputError(InCharacterError, ValueError):
    """A file, row or argument is malformed, or exceeds a limit."""


class ModelError(InCharacterError):
    """A model cannot be found, downloaded or loaded."""
