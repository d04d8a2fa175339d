"""The browser's side of the workbench: its files, by the path under which they import each other."""

from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).parent


def scripts() -> dict[str, Path]:
    return {path.relative_to(HERE).as_posix(): path for path in sorted(HERE.rglob("*.js"))}


def styles() -> str:
    """Every style sheet, the theme first so that the others can override it."""
    sheets = sorted(HERE.rglob("*.css"), key=lambda path: (path.name != "theme.css", path))
    return "\n".join(path.read_text("utf-8") for path in sheets)


def plotly_script() -> Path:
    """The one in the installed package, found without the cost of importing that."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"
