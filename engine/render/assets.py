"""The browser's side of the workbench: its files, by the path under which they import each other."""

from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).parent
PAGES = HERE.parents[1] / "pages"


def scripts() -> dict[str, Path]:
    return {path.relative_to(HERE).as_posix(): path for path in sorted(HERE.rglob("*.js"))}


def styles() -> str:
    """Every style sheet, the theme first so that the others can override it."""
    sheets = sorted(HERE.rglob("*.css"), key=lambda path: (path.name != "theme.css", path))
    return "\n".join(path.read_text("utf-8") for path in sheets)


def page_styles() -> str:
    """With those of the pages around the workbench."""
    return "\n".join([styles(), *(path.read_text("utf-8") for path in sorted(PAGES.rglob("*.css")))])


def plotly_script() -> Path:
    return installed("plotly") / "package_data" / "plotly.min.js"


def installed(package: str) -> Path:
    """A package's folder, found without the cost of importing it."""
    spec = find_spec(package)
    if not spec or not spec.origin:
        raise ModuleNotFoundError(f"No module named {package!r}", name=package)
    return Path(spec.origin).parent
