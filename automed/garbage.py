"""Python's garbage collector, in a process of automed's own."""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_garbage_rarely() -> None:
    """At the default rate, collecting takes a tenth of the start-up."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Or Python would walk all imported libraries as it exits.
