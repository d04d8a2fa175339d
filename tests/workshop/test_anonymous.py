import json

import msgspec
import pytest

from engine.course import compose
from engine.grading import Examiner
from engine.grading.submission import Submission
from engine.render.lesson_view import attempt_view
from engine.workshop.anonymous import Anonymiser

ORIGINAL = "# Set up.\noptimizer = torch.optim.Adam(Linear(2, 1).parameters())\n"


def shown(name, added):
    script = Anonymiser(name, ORIGINAL + added, ORIGINAL).script().rstrip("\n")
    assert script.count("\n") == (ORIGINAL + added).count("\n")
    return script.removeprefix(ORIGINAL)


@pytest.mark.parametrize(
    ("name", "written", "starred"),
    [
        ("Ada Lovelace (2)", "adalovelace_loss = ada2 + AdaNet(2)", "***********_loss = **** + ******(2)"),
        ("Ada Lovelace", "d = {'ADA': 'hi\\nada', 'k': adapt}", "d = {'***': 'hi\\n***', 'k': adapt}"),
        (
            "Ada Lovelace",
            "x = 'ask countess@example.org', h@self.weight",
            "x = 'ask ********************', h@self.weight",
        ),
        ("AdaLovelace", "lovelace = 1", "******** = 1"),
        ("Li Wei", "liwei = lwei + linear + weight", "***** = **** + linear + weight"),
        ("Zoë Müller", "zoe = 'mueller MÜLLER Zoe\u0308'", "*** = '******* ****** ****'"),
        ("学习者", "x = '我是学习者'", "x = '*****'"),
        ("Adam", "other = torch.optim.Adam([x])", "other = torch.optim.Adam([x])"),
        ("(.*", "x = 'anything'", "x = 'anything'"),
    ],
)
def test_a_name_is_starred_however_it_is_joined_up(name, written, starred):
    assert shown(name, written) == starred


def test_the_learners_comments_and_docstrings_are_dropped():
    added = 'x = "#1"  # my nickname\n"""Mine,\nall mine."""\ny = (\n"""kept\n# too""")\né = 1; "mine"; f"{x}, mine"'
    assert shown("One", added) == 'x = "#1"\n"""...\n"""\ny = (\n"""kept\n# too""")\né = 1; """..."""; """..."""'


@pytest.mark.parametrize(
    ("added", "kept"),
    [
        ("loss.backward(  # secret", "loss.backward(  …"),
        ("for step in range(3)\n    loss.backward()", "for step in range(3)\n    loss.backward()"),
        ("x = 'open  # secret", "x = …"),
        ("x = 'open  # it's a secret", "x = …"),
        ("loss.backward()  // secret?", "loss.backward()  …"),
        ("loss.backward() secret", "loss.backward()…"),
        ("x = (\nmy secret note (sorry)", "x = (\n…"),
        ('x = """open\n# secret\n"""\nf(secret)\n"""', "x = …\n…\n…\n…\n…"),
        ('def f(:\n    "secret"', "def f(:\n    …"),
    ],
)
def test_text_that_is_not_python_is_cut_where_a_comment_may_start(added, kept):
    assert shown("One", added) == kept


def test_a_name_that_is_also_torchs_is_starred_once_it_is_signed():
    assert "Adam" not in shown("Adam", "assert ok, 'Adam was here'")


@pytest.fixture(scope="module")
def projected(sandbox, lesson):
    examiner = Examiner(sandbox)

    def project(name, source):
        anonymiser = Anonymiser(name, source, lesson.source)
        attempt, hidden = (
            Submission(text).judge(examiner, lambda: lesson, name) for text in (source, anonymiser.runnable)
        )
        hidden = anonymiser.attempt(hidden)
        return [msgspec.to_builtins(attempt_view(lesson, each)) for each in (attempt, hidden)]

    return project


@pytest.mark.parametrize(
    ("fixes", "old", "new"),
    [
        ([], "prediction", "quokka_prediction"),
        ([], "size_loss.backward()", "d = {'Quokka': size_loss}; d['Quokka'].backward()"),
        ([], "size_loss.backward()", "assert False, 'by ' + 'Quo' + 'kka'"),
        (["detach", "sum-losses"], "fit_loss", "lossOfQuokka"),
        (["retain-graph"], "size_loss", "quokkaloss"),
    ],
)
def test_no_part_of_the_view_holds_the_name(projected, lesson, fixes, old, new):
    assert old in compose(lesson, fixes)
    own, hidden = projected("Quokka", compose(lesson, fixes).replace(old, new) + "print('Quokka')\n")
    assert "quokka" in json.dumps([own["verdict"], own["pictures"]]).lower()
    assert "quokka" not in json.dumps(hidden).lower()
    assert (hidden["verdict"]["kind"], bool(hidden["pictures"])) == (own["verdict"]["kind"], bool(own["pictures"]))


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import torch\nloss.backward(  # wombat\n", "line 2: syntax error: '(' was never closed."),
        ("import torch\n  x = 1  # wombat\n y = 2\nif x:\nz = 1  # wombat\n", "indentation"),
        ("Traceback (most recent call last):\nValueError: wombat was here\n", "not Python code"),
        ('{"nbformat": 4, "metadata": {}, "cells": [{"cell_type": "code", "source": "x = ( # wombat"}]}', "syntax"),
        ('"""wombat"""\nraise ValueError(__doc__)\n', "ValueError"),
        (
            "import torch\n@torch.jit.script\ndef f(x):\n    # wombat\n    return x + missing\n",
            "undefined value missing",
        ),
        (
            "import traceback\ntry:\n    1 / 0  # wombat\nexcept:\n    assert False, traceback.format_exc()\n",
            "ZeroDivisionError",
        ),
    ],
)
def test_no_error_quotes_a_comment(projected, source, said):
    own, hidden = projected("One", source)
    assert "wombat" in own["verdict"]["reason"]
    assert "wombat" not in json.dumps(hidden)
    assert said in hidden["verdict"]["reason"]


def test_nothing_that_the_script_printed_is_kept(projected, lesson):
    own, hidden = projected("One", "for _ in range(3):\n    print('wom' + 'bat return: 3')\n" + lesson.source)
    assert "wombat" in own["output"]
    assert "wombat" not in json.dumps(hidden)


def test_our_own_words_are_not_starred_into_a_clue(projected, lesson):
    own, hidden = projected("An Line", lesson.source + "# An Line\n")
    assert " line " in own["verdict"]["reason"]
    assert hidden["verdict"] == own["verdict"]


def test_a_name_cannot_change_the_verdict(projected, lesson):
    _, hidden = projected("Raises", lesson.source + "raises = 1\n")
    assert hidden["verdict"]["kind"] == "raises"
