"""Keeps each leaf's account: whose gradients its `.grad` holds, and which updates consumed them."""

import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import torch
from msgspec import Struct

from ..records.facts import MOST_GRADIENT_VALUES
from . import private
from .losses import Term
from .state import State
from .tensors import Tracked, fingerprint, shape_of

_MOST_ACCOUNTS = 5_000
_MOST_HELD = 6
_MOST_UPDATE_KINDS = 200


@dataclass(slots=True, eq=False)
class OptimizerRecord:
    id: int
    class_name: str
    site: int | None
    name: str | None = None
    steps: int = 0
    step_site: int | None = None
    zero_grads: int = 0
    wiped_at: int | None = None
    regrouped: bool = False


class Deposit(Struct, eq=False):
    """One backward pass, shared by all the leaves that it reached."""

    time: int
    terms: list[Term]
    spent: dict[OptimizerRecord, int] = {}  # When each optimizer first stepped on it.


class Held(Struct, eq=False):
    deposit: Deposit
    consumed_by: set[OptimizerRecord | None] = set()


@dataclass(slots=True, eq=False)
class Account:
    tensor: Tracked
    key: str
    is_parameter: bool
    trainable: bool = False
    optimizers: list[OptimizerRecord] = field(default_factory=list)
    held: list[Held] = field(default_factory=list)
    window: int = 0
    stamp: tuple[int, int] = (0, 0)  # `.grad` as the last backward pass left it.
    read: bool = False  # Since the last backward pass.
    applied: bool = False  # By hand, since it was last read.
    returned: bytes = b""  # What autograd.grad last gave for it.
    received: int = 0
    updates: int = 0
    nonzero: bool = False
    written: bool = False
    differentiated: bool = False
    gradients: list[bytes] = field(default_factory=list)


ShareKey = tuple[Term, bool, OptimizerRecord | None]
UpdateKey = tuple[OptimizerRecord | None, int | None, tuple[ShareKey, ...]]


class Ledger:
    def __init__(self, state: State, *, keep_gradients: bool) -> None:
        self.accounts: dict[Tracked, Account] = {}
        self.optimizers: list[OptimizerRecord] = []
        self.terms: dict[Term, None] = {}
        self.update_kinds: dict[UpdateKey, tuple[Account, int]] = {}
        self.routes: dict[tuple[Term, Account, OptimizerRecord | None], None] = {}
        self._state, self._keep_gradients = state, keep_gradients
        self._records: weakref.WeakKeyDictionary[torch.optim.Optimizer, OptimizerRecord] = weakref.WeakKeyDictionary()
        self._member_ids: weakref.WeakKeyDictionary[torch.optim.Optimizer, set[int]] = weakref.WeakKeyDictionary()

    def account(self, leaf: torch.Tensor) -> Account:
        tracked = self._state.tensors.track_leaf(leaf, None)
        if tracked not in self.accounts:
            if len(self.accounts) >= _MOST_ACCOUNTS:
                self._close_dead_accounts()
            self.accounts[tracked] = Account(tracked, "", isinstance(leaf, torch.nn.Parameter))
        account = self.accounts[tracked]
        if self._keep_gradients and not account.key:
            account.key = f"{list(shape_of(leaf))}:{fingerprint(leaf)}"
        return account

    def _close_dead_accounts(self) -> None:
        self.accounts = {
            tracked: account
            for tracked, account in self.accounts.items()
            if tracked.leaf and tracked.leaf() is not None
        }

    def optimizer(self, optimizer: torch.optim.Optimizer, site: int | None = None) -> OptimizerRecord:
        record = self._records.get(optimizer)
        if record is None:
            record = self._records[optimizer] = OptimizerRecord(id(optimizer), type(optimizer).__name__, site)
            if len(self.optimizers) < _MOST_ACCOUNTS:
                self.optimizers.append(record)
        return record

    def enrol_unstepped(self) -> None:
        for optimizer, record in list(self._records.items()):
            if not record.steps:
                list(self.members(optimizer))

    def members(self, optimizer: torch.optim.Optimizer) -> Iterator[tuple[Account, torch.Tensor]]:
        record = self.optimizer(optimizer)
        for group in optimizer.param_groups:
            for leaf in group["params"]:
                account = self.account(leaf)
                account.trainable |= leaf.requires_grad
                if record not in account.optimizers:
                    account.optimizers.append(record)
                    record.regrouped |= record.steps > 0
                yield account, leaf

    def holds(self, leaf: torch.Tensor) -> bool:
        """Whether an optimizer was built with it."""
        for optimizer in [one for one in self._records if one not in self._member_ids]:
            self._member_ids[optimizer] = {id(one) for group in optimizer.param_groups for one in group["params"]}
        return any(id(leaf) in ids for ids in self._member_ids.values())

    def starving(self) -> set[Tracked]:
        """Leaves that an optimizer has stepped without ever finding a gradient."""
        return {
            tracked
            for tracked, account in self.accounts.items()
            if account.trainable and not account.updates and any(record.steps for record in account.optimizers)
        }

    def settle(self, account: Account, leaf: torch.Tensor) -> None:
        """Forget the deposits that have been cleared or replaced since we last looked."""
        if not account.held:
            return
        grad = leaf.grad
        # `.grad.data.zero_()` leaves the version alone, so a gradient that the script has read is checked too.
        touched = grad is not None and (account.read or account.stamp != _stamp(grad))
        replaced = grad is None or account.window != self._state.window or id(grad) != account.stamp[0]
        if replaced or (touched and grad is not None and _is_zero(grad)):
            account.held.clear()

    def cleared(self, leaves: Iterable[torch.Tensor], site: int | None) -> None:
        for leaf in leaves:
            if (tracked := self._state.tensors.find(leaf)) and (account := self.accounts.get(tracked)) and account.held:
                if not account.nonzero and not account.held[-1].consumed_by:
                    for record in account.optimizers:
                        record.wiped_at = site
                account.held.clear()

    def deposit(self, deposit: Deposit, accounts: Iterable[tuple[Account, torch.Tensor]]) -> None:
        if len(self.terms) < _MOST_UPDATE_KINDS:
            self.terms |= dict.fromkeys(deposit.terms)
        for account, leaf in accounts:
            if (grad := leaf.grad) is not None:
                account.trainable, account.read = True, False
                account.received += 1
                account.stamp, account.window = _stamp(grad), self._state.window
                account.held.append(Held(deposit))
                if len(account.held) > _MOST_HELD:
                    del account.held[_MOST_HELD // 2]

    def differentiated(self, leaf: torch.Tensor, gradient: torch.Tensor | None) -> None:
        account = self.account(leaf)
        account.differentiated = True
        if self._keep_gradients:
            account.returned = _as_bytes(gradient)

    def gradient_read(self, tensor: torch.Tensor) -> None:
        if (tracked := self._state.tensors.find(tensor)) and (account := self.accounts.get(tracked)):
            account.read, account.applied = True, False

    def written(self, tracked: Tracked, site: int | None) -> None:
        """A write that follows a read of the gradient, on a leaf that no optimizer steps, is a hand-written update."""
        account = self.accounts.get(tracked)
        if account is None or tracked.leaf is None or (leaf := tracked.leaf()) is None:
            return
        account.written = True
        by_hand = account.returned or (account.read and not account.applied)
        if by_hand and not any(record.steps for record in account.optimizers):
            self.consume(None, site, [(account, leaf)])
            account.applied, account.returned = True, b""
            self._state.log.updates = max(self._state.log.updates, account.updates)

    def consume(
        self, optimizer: OptimizerRecord | None, site: int | None, accounts: Iterable[tuple[Account, torch.Tensor]]
    ) -> None:
        kinds: dict[UpdateKey, Account] = {}
        for account, leaf in accounts:
            self.settle(account, leaf)
            grad = leaf.grad
            if self._keep_gradients:
                account.gradients.append(_as_bytes(grad) or (account.returned if optimizer is None else b""))
            if grad is not None or (optimizer is None and account.returned):
                account.updates += 1
                account.nonzero = account.nonzero or grad is None or not _is_zero(grad)
            if account.held:
                kinds.setdefault((optimizer, site, self._shares(account, optimizer)), account)
        for kind, account in kinds.items():
            if kind in self.update_kinds or len(self.update_kinds) < _MOST_UPDATE_KINDS:
                first, count = self.update_kinds.get(kind, (account, 0))
                self.update_kinds[kind] = first, count + 1

    def _shares(self, account: Account, optimizer: OptimizerRecord | None) -> tuple[ShareKey, ...]:
        shares: list[ShareKey] = []
        newest = account.held[-1].deposit.time
        for held in account.held:
            deposit = held.deposit
            spent_by = None
            if deposit.time < newest:
                earlier = (other for other, time in deposit.spent.items() if time < newest)
                spent_by = next((other for other in earlier if other not in account.optimizers), None)
            for term in deposit.terms:
                if account.tensor in term.leaves:
                    shares.append((term, optimizer in held.consumed_by, spent_by))
                    if len(self.routes) < _MOST_ACCOUNTS:
                        self.routes[term, account, optimizer] = None
            held.consumed_by.add(optimizer)
            if optimizer:
                deposit.spent.setdefault(optimizer, self._state.log.time)
        return tuple(dict.fromkeys(shares))


def _stamp(grad: torch.Tensor) -> tuple[int, int]:
    return id(grad), private.version(grad)


def _is_zero(grad: torch.Tensor) -> bool:
    return not (grad.coalesce().values() if grad.is_sparse else grad).count_nonzero()


def _as_bytes(grad: torch.Tensor | None) -> bytes:
    if grad is None:
        return b""
    grad = grad.detach()
    flat = (torch.view_as_real(grad.resolve_conj()) if grad.is_complex() else grad).to_dense().reshape(-1)
    return flat[:: flat.numel() // MOST_GRADIENT_VALUES + 1].to("cpu", torch.float32, copy=True).numpy().tobytes()
