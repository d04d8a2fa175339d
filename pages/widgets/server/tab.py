"""The one object that we keep in Streamlit's session state."""

import secrets
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import streamlit as st

T = TypeVar("T")


@dataclass
class Tab:
    """What the server remembers of one browser tab between reruns."""

    token: str = ""  # The workshop cookie that all of this belongs to.
    id: str = field(default_factory=lambda: secrets.token_hex(16))  # Secret: whoever knows it can call `handlers`.
    owner: str = field(default_factory=lambda: secrets.token_hex(8))  # Its name in the sandbox's queue.
    handlers: dict[str, Callable[[bytes], object]] = field(default_factory=dict)
    calls: int = 0  # How many actions have finished.
    page: Hashable = None
    visit: int = 0  # Rises when the tab goes to another page.
    _states: dict[object, Any] = field(default_factory=dict)

    def state(self, kind: type[T], key: str = "") -> T:
        """A widget's own state, which starts as `kind()`."""
        state: T = self._states.setdefault((kind, key), kind())
        return state


def current_tab() -> Tab:
    tab: Tab = st.session_state.setdefault("tab", Tab())
    return tab


def reset_tab(token: str) -> None:
    st.session_state.clear()
    st.session_state.tab = Tab(token)
