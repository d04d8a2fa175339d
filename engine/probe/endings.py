"""How a script ends, and what becomes of the threads that outlive it."""

import threading
from typing import Literal


class StopRun(BaseException):
    """Job.steps was reached. Not an Exception, so that the script's own handlers let it through."""


def ending(error: BaseException | None) -> Literal["finished", "raised", "stopped", "interrupted"]:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return "finished"
    if isinstance(error, StopRun):
        return "stopped"
    return "interrupted" if isinstance(error, KeyboardInterrupt) else "raised"


def lasting_threads() -> set[threading.Thread]:
    """The threads that Python waits for before it exits."""
    return {thread for thread in threading.enumerate() if not thread.daemon} - {threading.main_thread()}


def wait_for_threads() -> None:
    """End the main thread as Python does: open executors finish their work and close, and the rest are joined.

    No executor can be used in this process afterwards.
    """
    threading._shutdown()  # type: ignore[attr-defined]
