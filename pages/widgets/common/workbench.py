"""The workbench, for any page that shows a run."""

import time
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Protocol, TypeVar, cast

import msgspec
import streamlit as st

from engine.recent import Recent
from engine.render.view import Heading, Outcome, RunView, Toggle

from ..server import services
from ..server.curve_socket import Training

PATIENCE = 0.8  # Seconds that a rerun waits for its run, before it shows the waiting view and is asked again.
_LONGEST_PATIENCE = 4


class Shown(NamedTuple):
    """A run's view, ready to send."""

    outcome: Outcome
    json: msgspec.Raw

    @classmethod
    def of(cls, view: RunView) -> "Shown":
        return cls(view.verdict.kind, msgspec.Raw(msgspec.json.encode(view)))

    @property
    def runs(self) -> bool:
        """Whether the script got far enough to be worth training."""
        return self.outcome not in ("raises", "problem", "waiting")


class Cancellable(Protocol):
    def cancel(self) -> None: ...


C = TypeVar("C", bound=Cancellable)
_views: Recent[Shown] = Recent(64 << 20, lambda shown: len(shown.json))


def follow(identity: Hashable, start: Callable[[], C], *, slot: str = "run") -> C:
    """This session's run of `identity`, started once however many reruns ask. The slot's last run is cancelled."""
    held = st.session_state.get(f"following-{slot}")
    if held and held[0] == identity:
        return cast(C, held[1])
    drop(slot)
    started = start()
    st.session_state[f"following-{slot}"] = (identity, started)
    return started


def drop(slot: str = "run") -> None:
    if held := st.session_state.pop(f"following-{slot}", None):
        held[1].cancel()


def patience_at(place: int) -> float:
    """Far back in the queue, a page that shows its place is held longer: answering it takes time from the runs."""
    return min(PATIENCE + place / 10, _LONGEST_PATIENCE) if st.session_state.get("waiting") else PATIENCE


def recall(key: Hashable) -> Shown | None:
    return _views.get(key)


def remember(key: Hashable, view: RunView) -> Shown:
    """Keep a view for all sessions, unless its run met a problem, which the next run may not."""
    shown = Shown.of(view)
    if shown.outcome not in ("problem", "waiting"):
        _views.put(key, shown)
    return shown


def bench_data(
    run: Shown | RunView,
    *,
    heading: Heading | None = None,
    toggles: Sequence[Toggle] = (),
    training: Training | None = None,
    notices: Sequence[str] = (),
    goes_on: bool = False,
) -> dict[str, object]:
    """What assets/bench.js draws.

    The toggles that are on are the address's `fix` parameters. The page reruns while its view is waiting, or
    `goes_on` says that a later verdict is to come.
    """
    shown = run if isinstance(run, Shown) else Shown.of(run)
    st.session_state.waiting = shown.outcome == "waiting"
    return {
        "heading": heading or Heading(),
        "toggles": toggles,
        "chosen": st.query_params.get_all("fix"),
        "notices": [*notices, *services.sandbox().gaps()],
        "run": shown.json,
        "training": training,
        # Unchanged data would not be delivered.
        "waiting": time.time() if shown.outcome == "waiting" or goes_on else None,
    }
