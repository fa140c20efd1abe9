"""The errors that leanset raises on purpose. Each message names the cause and the fix."""


class LeansetError(Exception):
    """The base of them all. The CLI prints the message and exits with `exit_status`."""

    exit_status = 1


class InputError(LeansetError, ValueError):
    """The table, a setting or the command line cannot be used as given."""

    exit_status = 2


class GateRefusal(LeansetError):
    """The subset is not good enough to publish."""

    exit_status = 3


class StorageError(LeansetError):
    """A disk or an object store failed, or holds something other than what was written."""


class MissingObject(StorageError):
    """There is no file or object at a location."""


class InputChanged(LeansetError):
    """An input file was rewritten or removed after it was listed."""


class MissingDependency(LeansetError):
    """An optional package or a program, such as Java, is not installed."""
