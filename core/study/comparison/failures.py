"""The line for each method of a comparison that fails."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ...runtime.errors import DoubtscopeError, explained, is_out_of_memory


class Failures:
    """One method's fault costs only its own row."""

    def __init__(self, say: Callable[[str], object] = id) -> None:
        self.lines: dict[str, str] = {}
        self._causes, self._say, self._said = set[str](), say, 0

    @contextmanager
    def of(self, name: str) -> Iterator[None]:
        """A fault of the system, such as a full disk, is no method's, and stops the comparison."""
        try:
            yield
        except OSError:
            raise
        except Exception as error:
            is_plain = isinstance(error, DoubtscopeError) or is_out_of_memory(error)
            cause = explained(error) if is_plain else f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
            self._causes.add(cause)
            names_it = cause.startswith((f"{name} ", f"{name}'s ", f"{name}: "))
            self.lines.setdefault(name, cause if names_it else f"{name}: {cause}")

    def tell(self, names: Sequence[str]) -> None:
        """Say the new lines, or stop if none of these methods is left. A cause that all share is said once."""
        if self.lines.keys() >= set(names):
            is_shared = len(self._causes) == 1 and len(self.lines) > 1
            raise DoubtscopeError(" ".join(self._causes if is_shared else self.lines.values()))
        for line in list(self.lines.values())[self._said :]:
            self._say(line)
        self._said = len(self.lines)
