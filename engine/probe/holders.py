"""Finds the variables through which a script keeps a graph."""

from collections.abc import Iterator

from ..records import Holder
from .census import Census, Place
from .graph import Shadow
from .state import State
from .tensors import node_of

_MOST_HOLDERS = 4
_STORES = ("CopySlices", "IndexPutBackward0", "CopyBackwards", "IndexCopyBackward0", "IndexAddBackward0")


def held_shadows(state: State, census: Census) -> Iterator[tuple[Place, Shadow]]:
    for place, tensor in census.tensors:
        if shadow := state.graph.find(node_of(tensor)):
            yield place, shadow


def holder_of(place: Place, shadow: Shadow) -> Holder:
    return Holder(place.name, shadow.call.site, written=shadow.op in _STORES, collection=place.collection)


def holders_on(path: list[Shadow], before: int, state: State, census: Census) -> list[Holder]:
    """What holds the nodes on `path` that were made before a time: stores first, since all else is read from them.

    By the time of the failure a variable often holds this step's value, made by the same call as the old one.
    """
    held = sorted(held_shadows(state, census), key=lambda found: _lasting(found[0]), reverse=True)[::-1]
    exact = {shadow: place for place, shadow in held}
    twins = {(shadow.call.site, shadow.op): place for place, shadow in held}
    holders: dict[tuple[str, int | None], Holder] = {}
    old = [shadow for shadow in path if shadow.call.time < before]
    for position, shadow in enumerate(old):
        twin = twins.get((shadow.call.site, shadow.op))
        place = exact.get(shadow) or (
            twin if twin and (not position or twin.collection or shadow.op in _STORES) else None
        )
        if place:
            holders.pop((place.pattern, shadow.call.site), None)
            holders[place.pattern, shadow.call.site] = holder_of(place, shadow)
    from_the_loss = list(holders.values())
    stores = [holder for holder in reversed(from_the_loss) if holder.written or holder.collection]
    return (stores + [holder for holder in from_the_loss if holder not in stores])[:_MOST_HOLDERS]


def _lasting(place: Place) -> tuple[bool, bool]:
    """A list or an attribute outlives the step; a plain variable may not."""
    return place.collection, "." in place.pattern
