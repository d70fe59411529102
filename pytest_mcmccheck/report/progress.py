"""Progress messages during long jobs."""

import os
import threading
import time

# Seconds before the first message, and between messages.
TERMINAL_INTERVALS_SECONDS = (1.0, 1.0)
LOG_INTERVALS_SECONDS = (10.0, 30.0)

_ERASE = "\x1b[K"
# Save the cursor, write without wrapping, and go back, which leaves pytest's own line intact.
_IN_PLACE = f"\x1b7\x1b[?7l{_ERASE} {{}}\x1b[?7h\x1b8"


class Progress:
    """Shows the current job and its elapsed time, from a thread, since a fit cannot print.

    Args:
        descriptor: An open file descriptor that pytest does not capture.
        in_place: Whether to rewrite one line of a terminal, rather than add lines to a log.
    """

    def __init__(self, descriptor: int, *, in_place: bool) -> None:
        self._descriptor = descriptor
        self._in_place = in_place
        self._text = ""
        self._done = threading.Event()
        self._thread: threading.Thread | None = None

    def show(self, text: str) -> None:
        """Set the current job's description; empty text ends the job."""
        if text:
            self._text = text
            if self._thread is None:
                self._done.clear()
                self._thread = threading.Thread(target=self._show_periodically, daemon=True)
                self._thread.start()
        elif self._thread is not None:
            self._done.set()
            self._thread.join()
            self._thread = None

    def _show_periodically(self) -> None:
        start_time, has_written = time.monotonic(), False
        initial_delay, interval = (
            TERMINAL_INTERVALS_SECONDS if self._in_place else LOG_INTERVALS_SECONDS
        )
        while not self._done.wait(interval if has_written else initial_delay):
            message = f"{self._text} ({time.monotonic() - start_time:.0f} s)"
            if self._in_place:
                self._write(_IN_PLACE.format(message))
            else:
                self._write(("" if has_written else "\n") + f"mcmccheck: {message}\n")
            has_written = True
        if has_written and self._in_place:
            self._write(_ERASE)

    def _write(self, text: str) -> None:
        os.write(self._descriptor, text.encode())
