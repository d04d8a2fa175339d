"""Finds the variables through which a script keeps a graph."""

from collections.abc import Iterator

from ..records import Holder
from .census import Census, Place
from .graph import Shadow, below, path_to
from .state import State
from .tensors import node_of

_MOST_HOLDERS = 4
_MOST_OTHER_WAYS = 4
_MOST_NODES = 5_000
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
    entry = next((position for position, shadow in enumerate(path) if shadow.call.time < before), len(path))
    if 0 < entry < len(path) and (recurrent := _recurrent(path[entry], path[entry - 1], held)):
        return [recurrent]
    exact = {shadow: place for place, shadow in held}
    # A long collection is only sampled, so any old item from the same call stands for the one on the path.
    twins = {_call(shadow): place for place, shadow in held if shadow.call.time < before or shadow.op in _STORES}
    holders: dict[tuple[str, int | None], Holder] = {}
    for shadow in path[entry:]:
        twin = twins.get(_call(shadow))
        if place := exact.get(shadow) or (twin if twin and (twin.collection or shadow.op in _STORES) else None):
            holders.pop((place.pattern, shadow.call.site), None)
            holders[place.pattern, shadow.call.site] = holder_of(place, shadow)
    if not holders and entry < len(path):
        return [holder_of(place, path[entry]) for place, shadow in held if _call(shadow) == _call(path[entry])][-1:]
    from_the_loss = list(holders.values())
    stores = [holder for holder in reversed(from_the_loss) if holder.written or holder.collection]
    return (stores + [holder for holder in from_the_loss if holder not in stores])[:_MOST_HOLDERS]


def other_carriers(
    roots: list[Shadow], path: list[Shadow], known: list[Holder], before: int, state: State, census: Census
) -> dict[Shadow, Holder]:
    """What else leads from `roots` back into a damaged graph from before that time, apart from `path`."""
    new = [shadow for shadow in below(roots, _MOST_NODES) if shadow.call.time >= before]
    entries = {_call(old): old for shadow in new for old in shadow.inputs if old.call.time < before and not old.leaf}
    on_path, names = set(map(_call, path)), {holder.name.partition("[")[0] for holder in known}
    found = {}
    for entry in [old for call, old in entries.items() if call not in on_path][:_MOST_OTHER_WAYS]:
        damaged = (old for old in below([entry], _MOST_NODES) if any(slot.state != "intact" for slot in old.slots))
        way = [*path_to(entry, roots)[:-1], *path_to(end, [entry])] if (end := next(damaged, None)) else []
        for holder in holders_on(way, before, state, census)[:1]:
            if (name := holder.name.partition("[")[0]) not in names:
                names.add(name)
                found[next(old for old in reversed(way) if old.call.site == holder.site)] = holder
    return found


def _call(shadow: Shadow) -> tuple[int | None, str]:
    return shadow.call.site, shadow.op


def _recurrent(old: Shadow, user: Shadow, held: list[tuple[Place, Shadow]]) -> Holder | None:
    """A variable that was read, and only then given its next value, as a hidden state or a running average is."""
    renewed = [place for place, shadow in held if _call(shadow) == _call(old) and shadow.call.time >= user.call.time]
    plain = [place for place in renewed if not place.collection]
    return holder_of(plain[-1], old) if plain and old.op not in _STORES else None


def _lasting(place: Place) -> tuple[bool, bool]:
    """A list or an attribute outlives the step; a plain variable may not."""
    return place.collection, "." in place.pattern
