"""Acts when the script imports a module, so that we never import it ahead of the script."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


@contextmanager
def after_import(name: str, action: Callable[[], None]) -> Iterator[None]:
    """Call `action` as soon as that module has been imported, which may be at once."""
    if name in sys.modules:
        action()
        yield
        return
    finder = _Finder(name, action)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        finder.action = None
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)


class _Finder:
    """Lets the finders after it find the module, and adds the action to its loader."""

    def __init__(self, name: str, action: Callable[[], None] | None) -> None:
        self._name, self.action = name, action

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                self._add_action(spec.loader)
                return spec
        return None

    def _add_action(self, loader: Any) -> None:
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            loader.exec_module = execute
            execute(module)
            action, self.action = self.action, None
            if action:
                action()

        loader.exec_module = exec_module
