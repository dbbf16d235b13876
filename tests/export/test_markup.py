from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from lodmesh.io.markup import html_table, markup

TEXT = st.text(st.sampled_from("<>&\"'{};# aé]"))


@given(TEXT)
def test_a_value_is_read_back_as_it_was_written(text):
    inner = t"<b one='{text}'>{text}</b>"
    root = ElementTree.fromstring(markup(t'<a two="{text}">{inner}</a>'))
    (child,) = root
    assert [root.get("two"), child.get("one"), child.text or ""] == [text] * 3


def test_conversions_and_formats_apply_before_escaping():
    assert markup(t"<i>{1234.5:,.2f} {'<'!r}</i>") == "<i>1,234.50 &#x27;&lt;&#x27;</i>"


@given(TEXT, st.lists(st.lists(TEXT, min_size=2, max_size=2), min_size=1, max_size=3))
def test_a_table_has_one_header_and_keeps_its_cells(caption, rows):
    title, *lines = ElementTree.fromstring(markup(html_table(caption, *rows)))
    assert (title.text or "") == caption
    assert [[cell.text or "" for cell in line] for line in lines] == rows
    assert [line[0].tag for line in lines] == ["th", *["td"] * (len(rows) - 1)]
