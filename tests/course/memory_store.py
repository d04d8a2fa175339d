from engine.course.progress import Entry


class MemoryStore:
    """Progress that is kept only in memory."""

    def __init__(self):
        self._entries = {}

    def entries(self):
        return dict(self._entries)

    def change(self, key, edit):
        self._entries[key] = edit(self._entries.get(key, Entry()))
        return self._entries[key]

    def clear(self):
        self._entries.clear()
