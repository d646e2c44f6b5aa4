"""The errors that users are meant to see."""


class EarboneError(Exception):
    """A refusal with a stable `code` and a message that names the cause and the remedy."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class AudioError(EarboneError):
    """Audio that cannot be scored."""

    duration_s = 0.0
    """If it was read to its end."""


class FormatError(AudioError):
    """A file that is not audio in a form that we read."""


class LimitError(AudioError):
    """Audio past a stated limit."""


class ParameterError(EarboneError):
    """A setting that is out of range, or that means nothing for the task."""


class DataError(EarboneError):
    """A table or a corpus that cannot be used as it is."""

    def __init__(self, message: str) -> None:
        super().__init__("invalid_data", message)


class BundleError(EarboneError):
    """A bundle that is damaged, too new, or cannot be written."""


class NotFoundError(EarboneError):
    """No such task or version."""
