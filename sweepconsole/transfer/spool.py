import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

from sweeps.problems import Problem

T = TypeVar("T")


class Spool(Generic[T]):
    """A list in an unnamed temporary file: appended to first, then read any number of times."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        with _explaining_disk_errors():
            self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._length))

    def __del__(self) -> None:
        with suppress(OSError):  # On a full disk, closing retries the write and fails again.
            self._file.close()

    def append(self, item: T) -> None:
        with _explaining_disk_errors():
            pickle.dump(item, self._file)
        self._length += 1


@contextmanager
def _explaining_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Problem(
            f"Cannot write to the temporary folder {tempfile.gettempdir()}: {error.strerror}. "
            "Make room there, or name another in TMPDIR."
        ) from None
