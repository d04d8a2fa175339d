"""Which choice of an edited question is which choice of the earlier one."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

ALIKE = 0.6  # difflib's own threshold for a close match.
# A change to one of these makes another answer, however few letters it takes.
_DECISIVE = re.compile(r"-?\d+(?:\.\d+)?|\b(?:no|not|never|none|nothing|neither|cannot|without)\b|n['’]t\b")


def new_numbers(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """The number in `new` of each choice of `old` that is still there, as it was or reworded. Both count from 1.

    A vote that is counted for another answer is worse than one that is set aside, so a doubtful choice is left out.
    """
    numbers: dict[int, int] = {}
    gone, added = dict(enumerate(old, 1)), dict(enumerate(new, 1))
    for before, text in enumerate(old, 1):
        if after := next((number for number, other in added.items() if other == text), None):
            numbers[before] = after
            del gone[before], added[after]
    likeness = {(before, after): _likeness(gone[before], added[after]) for before in gone for after in added}
    for (before, after), score in likeness.items():
        rivals = (other for pair, other in likeness.items() if (pair[0] == before) != (pair[1] == after))
        # Words were swapped, and the result is no nearer than another of the choices was: it is a new answer.
        siblings = (_likeness(gone[before], text) for number, text in enumerate(old, 1) if number != before)
        is_new = not _words(gone[before]) <= _words(added[after]) and score <= max(siblings, default=0)
        if score >= ALIKE and score > max(rivals, default=0) and not is_new:
            numbers[before] = after
    return numbers


def _likeness(first: str, second: str) -> float:
    """From 0 to 1. A choice that only gained or lost words is alike, even if that doubled its length."""
    first, second = first.casefold(), second.casefold()
    if _decisive(first) != _decisive(second):
        return 0
    ratio = SequenceMatcher(None, first, second, autojunk=False).ratio()
    shorter, longer = sorted([_words(first), _words(second)], key=len)
    return max(ratio, ALIKE) if shorter and shorter <= longer else ratio


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _decisive(text: str) -> list[str]:
    return sorted(found if found[-1].isdigit() else "not" for found in _DECISIVE.findall(text))
