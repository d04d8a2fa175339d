"""The order in which a question's choices are shown."""

import hashlib

from .schema import Prediction


def shown_order(prediction: Prediction) -> list[int]:
    """The choices' numbers, from 1, shuffled. Everyone gets the same order, so a room can talk of "choice B"."""

    def rank(number: int) -> bytes:
        return hashlib.sha256(f"{prediction.question}\n{prediction.choices[number - 1]}".encode()).digest()

    return sorted(range(1, len(prediction.choices) + 1), key=rank)
