"""Errors that are the user's to fix. They are shown as a message, never as a traceback."""


class KernwardError(Exception):
    """Bad input or a broken set-up. The message names the place and the cause."""


class ProblemError(KernwardError):
    """An operation cannot make a problem of its arguments.

    `word` is the offending word, if there is one; it lets the report point at the right line.
    """

    def __init__(self, message: str, word: str | None = None) -> None:
        super().__init__(message)
        self.word = word
