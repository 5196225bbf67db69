import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def for_good() -> Iterator[None]:
    """What is loaded here lives as long as the process, so no collection need ever look at it."""
    gc.disable()
    yield
    gc.freeze()
    gc.set_threshold(10_000)  # Building queries makes a great many short-lived objects.
    gc.enable()
