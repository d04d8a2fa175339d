"""The join code, the host key and learners' tokens."""

import hashlib
import hmac
import secrets
import time
from collections import deque
from collections.abc import Callable

ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # Nothing that is mistaken for something else from the back of a room.
JOIN_GROUPS = 2  # 39 bits.
HOST_GROUPS = 6  # 117 bits.


def new_key(groups: int) -> str:
    return "-".join("".join(secrets.choice(ALPHABET) for _ in range(4)) for _ in range(groups))


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def matches(typed: str, key: str) -> bool:
    """In constant time, and whatever the case, spaces and dashes."""
    first, second = ("".join(filter(str.isalnum, text.upper())) for text in (typed, key))
    return hmac.compare_digest(digest(first), digest(second))


class Brake:
    """How long to hold the answer to a guess.

    A whole room may share one address with a guesser, so nobody is ever turned away. Instead, after wrong guesses
    every answer waits. The right ones wait too: otherwise a guesser would hang up on any that was not instant.
    """

    STEP = 0.25
    LONGEST = 3.0
    MEMORY = 60.0

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._wrong: deque[float] = deque(maxlen=round(self.LONGEST / self.STEP))

    def delay(self, *, right: bool) -> float:
        now = self._clock()
        if not right:
            self._wrong.append(now)
        return self.STEP * sum(now - then < self.MEMORY for then in self._wrong)
