"""Keeps each leaf's account: whose gradients its `.grad` holds, and which updates consumed them."""

import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import torch
from msgspec import Struct

from . import private
from .inferred_updates import InferredUpdates
from .losses import Term
from .state import WINDOW, State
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
    def __init__(self, state: State, *, gradient_values: int) -> None:
        """Keeps up to `gradient_values` values of each gradient that an update consumes, or with 0, none."""
        self.gradient_values = gradient_values
        self.inferred = InferredUpdates()
        self.accounts: dict[Tracked, Account] = {}
        self.optimizers: list[OptimizerRecord] = []
        self.terms: dict[Term, None] = {}
        self.update_kinds: dict[UpdateKey, tuple[Account, int]] = {}
        self.routes: dict[tuple[Term, Account, OptimizerRecord | None], None] = {}
        self._state = state
        self._records: weakref.WeakKeyDictionary[torch.optim.Optimizer, OptimizerRecord] = weakref.WeakKeyDictionary()
        self._member_ids: weakref.WeakKeyDictionary[torch.optim.Optimizer, set[int]] = weakref.WeakKeyDictionary()

    def account(self, leaf: torch.Tensor) -> Account:
        tracked = self._state.tensors.track_leaf(leaf, None)
        if tracked not in self.accounts:
            if len(self.accounts) >= _MOST_ACCOUNTS:
                self._close_dead_accounts()
            self.accounts[tracked] = Account(tracked, "", isinstance(leaf, torch.nn.Parameter))
        account = self.accounts[tracked]
        if self.gradient_values and not account.key:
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
                self._infer_update(account, leaf, grad)

    def differentiated(self, leaf: torch.Tensor, gradient: torch.Tensor | None) -> None:
        account = self.account(leaf)
        account.differentiated = True
        if self.gradient_values and gradient is not None:
            account.returned = self._sample(gradient)
            self._infer_update(account, leaf, gradient)

    def _infer_update(self, account: Account, leaf: torch.Tensor, gradient: torch.Tensor) -> None:
        if self.gradient_values and not account.updates and not any(one.steps for one in account.optimizers):
            if not account.tensor.name:
                self._state.census_for_names()
            time, values = self._state.log.time, self._sample(leaf)
            self.inferred.differentiated(account.tensor, account.key, time, values, self._sample(gradient))
        if self.gradient_values and not any(record.steps for record in self.optimizers):
            self._state.look_closely(WINDOW)  # Updates by hand are not seen between samples.

    def keep_gradients(self, optimizer: torch.optim.Optimizer) -> None:
        """Between samples, this is all that is recorded of a step."""
        for account, leaf in self.members(optimizer):
            account.gradients.append(self._sample(leaf.grad))
            account.updates += leaf.grad is not None

    def _sample(self, tensor: torch.Tensor | None) -> bytes:
        if tensor is None:
            return b""
        tensor = tensor.detach()
        flat = (torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor).to_dense().reshape(-1)
        return flat[:: flat.numel() // self.gradient_values + 1].to("cpu", torch.float32, copy=True).numpy().tobytes()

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
            if self.gradient_values:
                account.gradients.append(self._sample(grad) or (account.returned if optimizer is None else b""))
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
