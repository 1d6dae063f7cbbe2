"""A progress bar that appears only once work has lasted a second, and only on a terminal."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

_DELAY = 1.0  # seconds


class Progress:
    """Counts shares of some work, such as a pass over the rows. The bar is erased at its end."""

    def __init__(self, wanted: bool, work: str = "reading rows") -> None:
        self._label = work
        self._enabled = wanted and sys.stderr is not None and sys.stderr.isatty()
        self._start = time.monotonic()
        self._done = 0.0
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, share: float | None) -> None:
        """Count one part. Without a `share`, the bar only shows that work goes on."""
        self._done += share or 0.0
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._done)
        elif self._enabled and time.monotonic() - self._start > _DELAY:
            from rich.console import Console
            from rich.progress import Progress as Bar

            self._bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
            task = self._bar.add_task(self._label, total=None if share is None else 1.0)
            self._bar.update(task, completed=self._done)
            self._bar.start()
