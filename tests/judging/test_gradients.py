"""The corners of comparing gradients that real scripts reach only by luck."""

import numpy as np
import pytest

from engine.judging.gradients import closest, compare
from engine.records import Optimizer, Parameter, Trace


def parameter(network, key, *gradients):
    data = [np.array(gradient, np.float32).tobytes() for gradient in gradients]
    return Parameter(f"{network}.{key}", network, key, [2], updates=sum(map(bool, data)), gradients=data)


def trace(*parameters, ending="stopped", optimizers=2):
    return Trace(ending, parameters=list(parameters), optimizers=[Optimizer("opt")] * optimizers)


A, B = [1, 2], [3, -1]


def test_parameters_that_start_equal_are_told_apart_by_their_gradients():
    reference = trace(parameter("actor", "zeros", A, A), parameter("critic", "zeros", B, B))
    match = compare(trace(parameter("v", "zeros", B, B), parameter("pi", "zeros", A, A)), reference)
    assert match.agrees
    assert match.names == {"actor": "pi", "critic": "v"}


def test_a_target_network_is_not_mistaken_for_its_original():
    reference = trace(parameter("target", "k"), parameter("q", "k", A))
    assert compare(trace(parameter("q", "k", A), parameter("target", "k")), reference).agrees
    assert not compare(trace(parameter("q", "k", A), parameter("target", "k", A)), reference).agrees


@pytest.mark.parametrize(
    ("updates", "ending", "agrees"),
    [(3, "stopped", True), (2, "stopped", True), (1, "stopped", False), (2, "finished", False), (0, "stopped", False)],
)
def test_only_the_step_limit_excuses_one_missing_update(updates, ending, agrees):
    reference = trace(parameter("a", "a", A, A, A), parameter("b", "b", B, B, B), ending=ending)
    run = trace(parameter("a", "a", A, A, A), parameter("b", "b", *[B] * updates), ending=ending)
    assert compare(run, reference).agrees == agrees


@pytest.mark.parametrize(("factor", "agrees"), [(1 + 1e-5, True), (1 + 1e-3, False), (np.nan, False), (np.inf, False)])
def test_rounding_passes_and_little_else(factor, agrees):
    run = trace(parameter("a", "a", A, np.multiply(B, factor)))
    assert compare(run, trace(parameter("a", "a", A, B))).agrees == agrees


def test_no_gradient_equals_a_zero_gradient():
    assert compare(trace(parameter("a", "a", [], A)), trace(parameter("a", "a", [0, 0], A))).agrees


def test_a_gradient_of_the_wrong_size_is_wrong():
    match = compare(trace(parameter("a", "a", [1, 2, 3])), trace(parameter("a", "a", A)))
    assert [comparison.matches for comparison in match.comparisons()] == [False]


def test_a_run_is_compared_with_the_solution_from_which_fewest_networks_differ():
    run = trace(parameter("a", "a", [9, 9]), parameter("b", "b", B))
    one_differs = trace(parameter("a", "a", A), parameter("b", "b", B))
    both_differ = trace(parameter("a", "a", [9, 8]), parameter("b", "b", [3, 0]))
    assert closest(run, [both_differ, one_differs]).reference is one_differs
