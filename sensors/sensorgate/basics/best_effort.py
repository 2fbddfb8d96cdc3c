"""Work whose failure must not change a verdict, but must be found by whoever looks for it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def best_effort(logger: logging.Logger, what: str, *errors: type[BaseException]) -> Iterator[None]:
    """Like `contextlib.suppress`, and logs "could not WHAT" with the cause."""
    try:
        yield
    except errors:
        logger.info("could not %s", what, exc_info=True)
