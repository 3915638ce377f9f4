import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bosal.app.gateway.markdown import markdown_pieces, plain_pieces

FRAGMENTS = [
    *("<at id=all></at>", "<AT\nid=all>", "< person id='ou_1'>", "<button>", "![a](b)", "`", "```", "~~~", "\\", "\n"),
    *("\r", "    ", "> ", "- ", "| a |\n|---|\n", "word ", "汉字" * 2500, '"\\' * 2000, "\x01" * 1600, "line\n" * 900),
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join)


def kinds(piece):
    return [token.type for token in MarkdownIt().enable("table").parse(piece)]


@settings(max_examples=40)
@given(texts)
def test_every_piece_fits_a_card_and_mentions_nobody(text):
    for piece in markdown_pieces(text) + plain_pieces(text.replace("<", "")):
        assert len(json.dumps(json.dumps(piece, ensure_ascii=False), ensure_ascii=False).encode()) < 29_000
        assert not re.search(r"(?i)<\s*(at|person)\b", piece)
    assert "".join("".join(plain_pieces(text)).split()) == "".join(text.split())
    assert "".join(markdown_pieces(text)).count("汉") == text.count("汉")


def test_tags_show_as_text_and_code_stays_as_it_is():
    code = "```html\n<a href='x'>![b](c)</a>\n```"
    assert markdown_pieces(f"**If** a <font>b, `x<y` ![i](u)\n{code}") == [
        f"**If** a &#60;font>b, `x<y` &#33;[i](u)\n{code}"
    ]


def test_code_that_is_cut_goes_on_as_code():
    lines = [f"    value_{number} = a < b" for number in range(3000)]
    pieces = markdown_pieces("\n".join(["````python", *lines, "````"]))
    assert len(pieces) > 2
    assert [line for piece in pieces for line in piece.split("\n")[1:-1]] == lines
    assert all(piece.startswith("````python\n") and kinds(piece) == ["fence"] for piece in pieces)


def test_a_card_has_few_tables_and_a_long_one_keeps_its_head():
    table = "| a | b |\n|---|---|\n| 1 | 2 |\n"
    assert [kinds(piece).count("table_open") for piece in markdown_pieces("\n".join([table] * 7))] == [3, 3, 1]
    pieces = markdown_pieces(table + f"| {'x' * 90} | y |\n" * 400)
    assert len(pieces) == 2 and pieces[1].startswith("| a | b |\n|---|---|\n| x")
