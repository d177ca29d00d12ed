"""The errors that tokenmill raises about tokenizers."""


class LoadError(OSError, ValueError):
    """A tokenizer's files are missing or broken. The message names the file and the cause.

    transformers raises either base class for such faults, so handlers written for it keep working.
    """


class UnsupportedError(LoadError):
    """The files are sound, but ask for a class, component or pattern that tokenmill cannot run exactly."""
