"""Finished runs, the least recently used leaving first."""

from collections import OrderedDict


class Cache:
    """Holds encoded runs: their size is exact, and no caller can change another's copy. The queue locks it."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._size = 0
        self._entries: OrderedDict[bytes, bytes] = OrderedDict()

    def get(self, key: bytes) -> bytes | None:
        if key in self._entries:
            self._entries.move_to_end(key)
        return self._entries.get(key)

    def put(self, key: bytes, data: bytes) -> None:
        if key in self._entries or len(data) > self._capacity:
            return
        self._entries[key] = data
        self._size += len(data)
        while self._size > self._capacity:
            self._size -= len(self._entries.popitem(last=False)[1])
