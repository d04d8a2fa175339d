from typing import Literal, NamedTuple

import msgspec
import pytest

from tools.payload_types import TypesFile, generate


def test_the_generated_types_are_current():
    stale = [path.name for path, text in generate().items() if path.read_text("utf-8") != text]
    assert not stale, "Run python -m tools.payload_types"


class Point(NamedTuple):
    x: int
    label: str | None = None


class Sparse(msgspec.Struct, omit_defaults=True, rename="camel"):
    all_points: list[Point | None]
    kind: Literal["a", "b"] = "a"


def test_types_follow_what_msgspec_encodes():
    assert msgspec.json.encode(Sparse([Point(1), None])) == b'{"allPoints":[[1,null],null]}'
    text = TypesFile("pages/payloads.d.ts", {}).text([__name__])
    assert "export type Point = [x: number, label: string | null];" in text
    assert 'export type Sparse = {\n  allPoints: (Point | null)[];\n  kind?: "a" | "b";\n};' in text


def test_a_type_from_an_earlier_file_is_imported():
    text = TypesFile("pages/payloads.d.ts", {Point: "engine/payloads.d.ts"}).text([__name__])
    assert 'import type { Point } from "../engine/payloads.js";' in text
    assert "export type Point" not in text


def test_two_classes_of_one_name_are_refused():
    twins = tuple[Point, msgspec.defstruct("Point", ["y"])]
    with pytest.raises(ValueError, match="Rename one"):
        TypesFile("payloads.d.ts", {}).spell(msgspec.inspect.type_info(twins))
