"""Hold Ctrl-C and SIGTERM back until the training loop is between steps."""

import signal
import threading
from typing import Any, Self


class HeldSignals:
    """In this context a signal only sets `pending`, until `release`. A second acts at once."""

    def __init__(self) -> None:
        self.pending: int | None = None
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._hold)
        return self

    def __exit__(self, *_: object) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())
        number, self.pending = self.pending, None
        if number:
            signal.raise_signal(number)

    def release(self) -> None:
        """Let the program's own handler have the signal. If it returns, go on holding."""
        self.__exit__()
        self.__enter__()

    def _hold(self, number: int, _: Any) -> None:
        if self.pending:
            self.release()
        else:
            self.pending = number
