import json

import msgspec
import pytest

from engine.course import compose
from engine.grading import Examiner
from engine.render.lesson_view import attempt_view
from engine.workshop.anonymous import Anonymiser

ORIGINAL = "# Set up.\noptimizer = torch.optim.Adam(Linear(2, 1).parameters())\n"


def shown(name, added):
    script = Anonymiser(name, ORIGINAL + added, ORIGINAL).script(ORIGINAL + added)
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
    added = 'x = "#1"  # my nickname\n    """Mine,\nall mine."""\ny = """kept\n# too"""\ndef ( # unfinished'
    assert shown("One", added) == 'x = "#1"\n    """...\n"""\ny = """kept\n# too"""\ndef ('


def test_a_name_that_is_also_torchs_is_starred_once_it_is_signed():
    assert "Adam" not in shown("Adam", "assert ok, 'Adam was here'")


@pytest.fixture(scope="module")
def projected(sandbox, lesson):
    examiner = Examiner(sandbox)

    def project(name, source):
        attempt = examiner.examine(lesson, source=source)
        hidden = Anonymiser(name, source, lesson.source).attempt(attempt)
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


def test_our_own_words_are_not_starred_into_a_clue(projected, lesson):
    own, hidden = projected("An Line", lesson.source + "# An Line\n")
    assert " line " in own["verdict"]["reason"]
    assert hidden["verdict"] == own["verdict"]


def test_a_name_cannot_change_the_verdict(projected, lesson):
    _, hidden = projected("Raises", lesson.source + "raises = 1\n")
    assert hidden["verdict"]["kind"] == "raises"
