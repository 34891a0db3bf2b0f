"""The one kind of error that is the user's to fix."""


class InputError(Exception):
    """Says what is wrong, where, and what to do. It is shown without a traceback; any other error is a bug."""
