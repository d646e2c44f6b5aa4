"""Messages and progress bars, on standard error."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")

_LOG_EVERY_S = 30
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def progress(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """A bar on a terminal, and an occasional line in a log."""
    if console.is_terminal:
        yield from track(items, description, total, console=console, transient=True)
        return
    logged = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - logged > _LOG_EVERY_S:
            say(f"{description}: {done} of {total}")
            logged = time.monotonic()
        yield item
