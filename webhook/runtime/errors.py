"""The failures that a command reports in one line, with no traceback."""


class UserError(Exception):
    """Its message names a cause that the user can act on. It ends a command with status 2."""
