"""Errors meant for a user. The command prints the message and exits with `exit_status`."""


class TrueupError(Exception):
    """The thing examined is unsafe or failed."""

    exit_status = 1


class InputError(TrueupError):
    """Bad usage or unreadable input. The message names the cause and the place."""

    exit_status = 2


class UnavailableError(TrueupError):
    """The job could not be done: a fatal state, or something unreachable or unverifiable."""

    exit_status = 3
