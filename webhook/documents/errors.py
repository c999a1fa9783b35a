"""What can be wrong with a file, and the limits that it must keep."""

from policies.core.text import printable

# A dump of 10,000 pods is about 100 MiB, and the deepest CRDs in use nest some 40 levels.
MAX_FILE_BYTES = 256 * 2**20
MAX_DEPTH = 128
MAX_ALIASED_VALUES = 500_000

TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
HELM_ADVICE = "this looks like an unrendered Helm template; pass it through `helm template` first"


class DocumentError(ValueError):
    """A file cannot be read. The message names the place and the cause, on one line."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class ParseError(ValueError):
    """A cause and its line, from a parser that does not know the file's name."""

    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line
