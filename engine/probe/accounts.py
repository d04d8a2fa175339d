"""Closes the ledger: turns its live objects into the records of a Trace."""

from collections import Counter

from ..records import Loss, Optimizer, Parameter, Route, Share, Trace, Update
from .cuts import Cuts
from .ledger import Account, Ledger, OptimizerRecord
from .losses import Term
from .tensors import Tracked


def add_accounts(trace: Trace, ledger: Ledger, cuts: Cuts, names: dict[int, str]) -> None:
    optimizers = {record: number for number, record in enumerate(ledger.optimizers)}
    accounts = [
        a
        for a in ledger.accounts.values()
        if a.optimizers or a.updates or a.received > 1 or (a.received and a.is_parameter)
    ]
    accounts.sort(key=lambda account: account.tensor.serial)
    parameters = {account: number for number, account in enumerate(accounts)}
    trace.optimizers = [_optimizer(record, names) for record in optimizers]
    seen: Counter[str] = Counter()
    for account in accounts:
        trace.parameters.append(parameter := _parameter(account, optimizers, cuts))
        seen[account.key] += 1  # Biases that start at zero look alike, so the order tells them apart.
        parameter.key = account.key and f"{account.key}:{seen[account.key]}"
    trace.inferred = ledger.inferred.parameters()

    def owners(leaves: set[Tracked]) -> set[int]:
        held = [ledger.accounts[leaf] for leaf in leaves if leaf in ledger.accounts]
        return {optimizers[record] for account in held for record in account.optimizers if record in optimizers}

    losses: dict[Term, int] = {}

    def loss(term: Term) -> int:
        if term not in losses:
            feeds = {
                (a, b) for weights, values in term.feeds for a in owners(values) for b in owners(weights) if a != b
            }
            record = Loss(
                term.name,
                term.site,
                term.origin,
                sorted(owners(term.leaves)),
                sorted(feeds),
                term.uses_data,
                list(term.cuts),
            )
            if record not in trace.losses:
                trace.losses.append(record)
            losses[term] = trace.losses.index(record)
        return losses[term]

    for term in ledger.terms:
        loss(term)
    for (record, site, held), (account, count) in ledger.update_kinds.items():
        if account in parameters:
            shares = [Share(loss(term), reused, optimizers.get(by) if by else None) for term, reused, by in held]
            owner = optimizers.get(record) if record else None
            trace.update_kinds.append(Update(owner, site, parameters[account], list(dict.fromkeys(shares)), count))
    routes = dict.fromkeys(
        (term.name, trace.parameters[parameters[account]].network, _name(record, names) if record else None)
        for term, account, record in ledger.routes
        if account in parameters
    )
    trace.routes = [Route(*route) for route in routes]


def _name(record: OptimizerRecord, names: dict[int, str]) -> str:
    return record.name or names.get(record.id, record.class_name)


def _optimizer(record: OptimizerRecord, names: dict[int, str]) -> Optimizer:
    counted = record.steps, record.site, record.step_site, record.zero_grads, record.wiped_at, record.regrouped
    return Optimizer(_name(record, names), *counted)


def _parameter(account: Account, optimizers: dict[OptimizerRecord, int], cuts: Cuts) -> Parameter:
    tensor = account.tensor
    name = tensor.name or f"an unnamed {list(tensor.shape)} parameter"
    busiest = max(account.optimizers, key=lambda record: record.steps, default=None)
    return Parameter(
        name=name,
        network=tensor.network or name,
        key=account.key,
        shape=list(tensor.shape),
        optimizer=optimizers.get(busiest) if busiest else None,
        updates=account.updates,
        gradients=account.gradients,
        site=tensor.site,
        placement=tensor.placement,
        is_parameter=account.is_parameter,
        trainable=account.trainable,
        used=tensor.used,
        received=account.received,
        nonzero=account.nonzero,
        written=account.written,
        differentiated=account.differentiated,
        cuts=[] if account.updates else cuts.downstream_of.get(tensor, [])[:3],
    )
