"""A script is highlighted piece by piece, and no piece may end inside a string."""

from engine.render.listing import listing

SOURCE = '''# A comment with """ in it.
text = """for
if 'x' # still text
"""
joined = "for \\
while"
for i in "#": pass
'''


def test_strings_that_span_lines_stay_strings():
    lines = [line.html for line in listing("train.py", SOURCE).lines]
    assert ['class="k"' in line for line in lines] == [False] * 6 + [True]
    assert 'class="c"' not in "".join(lines[1:])
