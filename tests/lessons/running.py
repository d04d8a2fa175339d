"""Run a lesson's script on plain PyTorch, with no tracer."""

from contextlib import suppress
from types import SimpleNamespace

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from engine.course import compose, load_course

COURSE = load_course()


class EnoughError(Exception):
    pass


def run(name, fixes="", measure=lambda s: None, *, before=None, steps=None, edits=()):
    """The script's variables, and in `measured` what `measure` gave before each step of the optimizer `before`."""
    source, script, measured = compose(COURSE.get(name), fixes.split()), {}, []
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)

    def record(optimizer, args, kwargs):
        if before is None or optimizer is script[before]:
            measured.append(measure(SimpleNamespace(**script)))
            if len(measured) == steps:
                raise EnoughError

    with register_optimizer_step_pre_hook(record), torch.random.fork_rng(), suppress(EnoughError):
        exec(compile(source, "train.py", "exec"), script)
    return SimpleNamespace(**script, measured=measured)


def gradient(network):
    return torch.cat([p.grad.flatten() for p in network.parameters()])


def relative_error(got, right):
    return ((got - right).norm() / right.norm()).item()
