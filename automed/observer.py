"""How a workflow reports its messages and progress."""

import logging
import time

from automed.options import Options
from automed.options.keywords import as_arguments

_SECONDS_A_LINE = 15


class Observer:
    """Reports through ``logging``. The command line has a subclass that draws progress bars."""

    _last_line = 0.0

    def say(self, line: str) -> None:
        logging.getLogger("automed").info(line)

    def warn(self, line: str) -> None:
        logging.getLogger("automed").warning(line)

    def advance(self, stage: str, done: float, total: float, note: str = "") -> None:
        """Report progress. It is called often, so only a few of the calls give a line."""
        now = time.monotonic()
        if not self._last_line:
            self._last_line = now
        elif now - self._last_line >= _SECONDS_A_LINE and done < total:
            self._last_line = now
            self.say(f"{stage}: {done / total:.0%}.")


class PythonObserver(Observer):
    """Rewords messages to name a function's arguments instead of flags."""

    def __init__(self, options: type[Options]) -> None:
        self._options = options

    def say(self, line: str) -> None:
        super().say(as_arguments(line, self._options))

    def warn(self, line: str) -> None:
        super().warn(as_arguments(line, self._options))
