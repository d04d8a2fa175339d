"""A lesson's Markdown as HTML."""

from functools import lru_cache

from markdown_it import MarkdownIt

# Lessons are passed around between teachers: no raw HTML, and no image, which would be an outside request.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")


@lru_cache(maxsize=512)
def prose(markdown: str) -> str:
    return str(_MARKDOWN.render(markdown))
