"""How a workflow tells what it is doing."""

import logging


class Observer:
    """Speaks through ``logging``. The command line has one that draws."""

    def say(self, line: str) -> None:
        logging.getLogger("automed").info(line)

    def warn(self, line: str) -> None:
        logging.getLogger("automed").warning(line)

    def advance(self, stage: str, done: float, total: float, note: str = "") -> None:
        """Called often, so only an observer that can redraw a line makes use of it."""
