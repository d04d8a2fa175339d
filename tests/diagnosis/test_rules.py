"""A kind that is only half added fails on import."""

import dataclasses
from typing import Literal, get_args

import pytest

from engine.diagnosis import RULES, rules
from engine.records import Kind


def test_a_kind_needs_a_rule(monkeypatch):
    monkeypatch.setattr(rules, "Kind", Literal[(*get_args(Kind), "new-kind")])
    with pytest.raises(ImportError, match="new-kind"):
        rules._load()


def test_a_rule_needs_its_kind_listed(monkeypatch):
    monkeypatch.setattr(rules, "Kind", Literal[get_args(Kind)[1:]])
    with pytest.raises(ImportError, match=get_args(Kind)[0]):
        rules._load()


def test_a_rule_must_explain_or_find_something():
    with pytest.raises(TypeError, match="needs `errors` or `find`"):
        dataclasses.replace(RULES["graph-leak"], find=None)
