import libcst as cst

from engine.records import Site
from engine.repair.code import Code
from engine.repair.edits import Edit
from engine.repair.fault import _parsed


def statement(code, text):
    return next(node for node in code.find(cst.BaseSmallStatement) if code.text(node) == text)


def test_a_moved_statement_takes_its_comments_and_leaves_the_blank_line():
    code = Code("t.py", "if x:\n\ta()\n\n\t# About b.\n\tb( 1 )  # Spaced.\n\tc()\n\td()\n")
    moved = statement(code, "b( 1 )")
    edit = Edit(code).remove(moved).after(statement(code, "d()"), moved)
    assert edit.apply() == "if x:\n\ta()\n\n\tc()\n\td()\n\t# About b.\n\tb( 1 )  # Spaced.\n"


def test_a_line_with_semicolons_is_split_only_where_it_must_be():
    code = Code("t.py", "a(); b(); c()  # Why.\n")
    assert Edit(code).before(statement(code, "c()"), "new()").apply() == "a(); b()  # Why.\nnew()\nc()\n"


def test_a_one_line_loop_becomes_a_block():
    code = Code("t.py", "for x in y: a(); b()\n")
    assert Edit(code).after(statement(code, "b()"), "c()").apply() == "for x in y:\n    a(); b()\n    c()\n"


def test_a_span_counts_bytes_and_a_chained_call_is_found_by_its_end():
    code = Code("t.py", "é = f('ü') + (g(x)\n  .h())\n")
    assert code.text(code.at(Site("t.py", 1, "", (1, 1, 5, 12)))) == "f('ü')"
    assert code.text(code.at(Site("t.py", 2, "", (2, 2, 3, 6)))) == "(g(x)\n  .h())"


def test_torch_is_called_what_the_file_calls_it_or_else_imported():
    assert Edit(Code("t.py", "import torch as th\n")).torch() == "th"
    edit = Edit(Code("t.py", "from __future__ import annotations\nfrom torch import nn\n"))
    assert edit.torch() == "torch"
    assert edit.apply() == "from __future__ import annotations\nimport torch\nfrom torch import nn\n"


def test_a_tree_too_deep_for_libcst_is_not_parsed():
    assert _parsed("t.py", "x = " + " + ".join(["1"] * 150)) is None
    assert _parsed("t.py", "x = 1 + 1") is not None
