"""HTML and XML from template strings, so that no value can be left unescaped."""

from collections.abc import Iterable, Sequence
from html import escape
from string.templatelib import Template, convert


def markup(template: Template) -> str:
    """Every value becomes text, in an element or a quoted attribute. A template stays markup."""
    pieces = []
    for piece in template:
        if isinstance(piece, str):
            pieces.append(piece)
        elif isinstance(piece.value, Template):
            pieces.append(markup(piece.value))
        else:
            pieces.append(escape(format(convert(piece.value, piece.conversion), piece.format_spec)))
    return "".join(pieces)


def joined(templates: Iterable[Template]) -> Template:
    return Template(*(piece for template in templates for piece in template))


def html_table(caption: str, header: Sequence[str], *rows: Sequence[str]) -> Template:
    lines = [joined(t"<th>{cell}</th>" for cell in header)]
    lines += [joined(t"<td>{cell}</td>" for cell in row) for row in rows]
    body = joined(t"<tr>{line}</tr>\n" for line in lines)
    return t"<table><caption>{caption}</caption>\n{body}</table>"
