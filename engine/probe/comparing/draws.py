"""Random numbers that depend on the loop's iteration, and not on what was drawn before.

An extra draw shifts every later one, so two right scripts would see different data. Here the first draw of each call
in iteration 7 starts from one seed, its second draw from another, and so on. An added draw then changes no other, and
a sample that is drawn again within an iteration repeats the first one.
"""

import ast
import random
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from types import CodeType, FrameType
from typing import Any
from unittest import mock

import numpy as np
import torch

from ...records import Job

_MOST_REPEATS = 5  # Each costs the grader a run.
_FOR_WEIGHTS = 1 << 20  # Or weights would start equal to data of their shape, and might have nothing to learn.
_DRAWS = "__gradclinic_draws__"
_TORCH: dict[object, str] = {
    torch: "rand rand_like randn randn_like randint randint_like randperm normal bernoulli multinomial poisson",
    torch.Tensor: "uniform_ normal_ bernoulli_ exponential_ random_ bernoulli multinomial",
    torch.nn.functional: "dropout dropout1d dropout2d dropout3d",
}
_NUMPY = "rand randn randint random random_sample normal standard_normal uniform choice permutation shuffle"
_PYTHON = "random uniform randint randrange gauss choice choices sample shuffle"


class Draws:
    """Gives each random draw its seed."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._loops: list[int] = []  # The running ones, outermost first.
        self._iteration = 0
        self._calls: dict[Hashable, int] = {}  # Numbered in the order of their first draws.
        self._drawn: Counter[int] = Counter()  # By call, in this iteration.
        self._alike: defaultdict[Hashable, list[int]] = defaultdict(list)  # By seed and shape, in this iteration.
        self._repeated: defaultdict[int, set[int]] = defaultdict(set)
        self._built: Counter[str] = Counter()
        self._modules: dict[torch.nn.Module, str] = {}

    @contextmanager
    def loop(self, number: int) -> Iterator[None]:
        self._loops.append(number)
        try:
            yield
        finally:
            self._loops.remove(number)
            self._iteration = self._iteration if self._loops else 0

    def iterate(self, number: int) -> None:
        if number == self._loops[0]:
            self._iteration += 1
            self._drawn.clear()
            self._alike.clear()

    def draw(self, script_seed: int, draw: Callable[[int], Any]) -> Any:
        """Call `draw` with the seed for this place in the script."""
        positions, constructor = [], None
        frame: FrameType | None = sys._getframe(2)
        while frame:
            code = frame.f_code
            if code.co_filename == (self._job.path or self._job.file):
                positions.append(_positions(code)[frame.f_lasti // 2])
            if code.co_name == "__init__" and isinstance(frame.f_locals.get("self"), torch.nn.Module):
                constructor = frame
            frame = frame.f_back
        module = self._module(constructor) if constructor else ""
        call = self._calls.setdefault(module or tuple(positions), len(self._calls))
        self._drawn[call] += 1
        seed = zlib.crc32(f"{script_seed} {self._iteration} {self._drawn[call]} {module}".encode())
        result = draw(seed + (call == self._job.other_draws))
        if self._iteration and self._drawn[call] == 1:
            alike = self._alike[seed, getattr(result, "shape", ())]
            alike.append(call)
            if 1 < len(alike) <= _MOST_REPEATS:
                self._repeated[alike[0]].update(alike)
        return result

    def repeated(self) -> list[list[int]]:
        """Groups of calls that drew the same numbers in one iteration."""
        return [sorted(calls)[:_MOST_REPEATS] for calls in self._repeated.values()][:_MOST_REPEATS]

    def _module(self, constructor: FrameType) -> str:
        """Twin networks must start with different weights, so a module's draws depend on which one it is."""
        module, code = constructor.f_locals["self"], constructor.f_code
        if module not in self._modules:
            arguments = [constructor.f_locals.get(name) for name in code.co_varnames[: code.co_argcount]]
            kind = f"{type(module).__name__}{[value for value in arguments if isinstance(value, int)]}"
            self._built[kind] += 1
            self._modules[module] = f"{kind} {self._built[kind]}"
        return self._modules[module]


@cache
def _positions(code: CodeType) -> list[Hashable]:
    return list(code.co_positions())


class _CountIterations(ast.NodeTransformer):
    def visit_For(self, node: ast.For | ast.While) -> ast.AST:
        self.generic_visit(node)
        template = f"with {_DRAWS}.loop({node.lineno}): {_DRAWS}.iterate({node.lineno})"
        block = ast.parse(template).body[0]
        assert isinstance(block, ast.With)
        for part in ast.walk(block):
            ast.copy_location(part, node)
        node.body.insert(0, block.body[0])
        block.body = [node]
        return block

    visit_While = visit_For


def counting_iterations(source: str, file: str) -> ast.Module:
    """The script, with each loop telling `Draws` when it goes round."""
    tree: ast.Module = _CountIterations().visit(ast.parse(source, file))
    return tree


@contextmanager
def draws_by_iteration(job: Job, main_globals: dict[str, Any]) -> Iterator[Draws]:
    draws = main_globals[_DRAWS] = Draws(job)
    generator = _numpy_generator(draws)
    with ExitStack() as stack:

        def patch(owner: object, names: str, wrap: Callable[[Any], Any]) -> None:
            for name in names.split():
                stack.enter_context(mock.patch.object(owner, name, wrap(getattr(owner, name))))

        for owner, names in _TORCH.items():
            patch(owner, names, lambda draw: _torch_draw(draw, draws))
        patch(np.random, _NUMPY, lambda draw: _global_draw(draw, np.random.seed, draws))
        patch(random, _PYTHON, lambda draw: _global_draw(draw, random.seed, draws))
        patch(np.random, "default_rng", lambda make: lambda seed=None: generator(make(seed).bit_generator))
        stack.enter_context(mock.patch("gymnasium.utils.seeding.RandomNumberGenerator", generator))
        yield draws


def _torch_draw(function: Callable[..., Any], draws: Draws) -> Callable[..., Any]:
    running = False  # A function mode calls a Tensor method again by its name.

    @wraps(function)
    def seeded(*args: Any, **kwargs: Any) -> Any:
        nonlocal running
        if running:
            return function(*args, **kwargs)
        generator = kwargs.get("generator") or torch.default_generator

        def draw(seed: int) -> Any:
            generator.manual_seed(seed ^ _FOR_WEIGHTS if kwargs.get("requires_grad") else seed)
            return function(*args, **kwargs)

        state, running = generator.get_state(), True
        try:
            return draws.draw(generator.initial_seed(), draw)
        finally:
            running = False
            generator.set_state(state)

    return seeded


def _global_draw(function: Callable[..., Any], set_seed: Callable[[int], None], draws: Draws) -> Callable[..., Any]:
    def seeded(*args: Any, **kwargs: Any) -> Any:
        def draw(seed: int) -> Any:
            set_seed(seed)
            return function(*args, **kwargs)

        return draws.draw(0, draw)

    return seeded


def _numpy_generator(draws: Draws) -> type:
    def method(name: str) -> Callable[..., Any]:
        def seeded(self: np.random.Generator, *args: Any, **kwargs: Any) -> Any:
            def draw(seed: int) -> Any:
                return getattr(np.random.Generator(np.random.PCG64(seed)), name)(*args, **kwargs)

            return draws.draw(self.bit_generator.state["state"]["state"], draw)

        return seeded

    names = [name for name in vars(np.random.Generator) if name[0] != "_" and name not in ("bit_generator", "spawn")]
    return type("Generator", (np.random.Generator,), {name: method(name) for name in names})
