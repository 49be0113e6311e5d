from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report_support import MARKUP

from reviewrank_dagster.report import markdown

MARKDOWN_SYNTAX = st.lists(st.sampled_from([*"`|\\*_[]()<>!#&~-+1. \na", "www.a.com", "http://a.b", "a@b.co"])).map(
    "".join
)


@given(MARKDOWN_SYNTAX)
@example(MARKUP)
@example("a\\|*b*")
@example("1. www.example.com")
def test_markdown_shows_any_text_as_text(text):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    cells = [
        token for token in parser.parse(markdown.format_table(["a", "b"], [[text, "end"]])) if token.type == "inline"
    ]
    assert [cell.content for cell in cells[3:]] == ["end"]
    assert {child.type for child in cells[2].children} <= {"text", "code_inline"}
    assert "".join(child.content for child in cells[2].children).replace("¦", "|").split() == (
        text.replace("\x1b", " ").split()
    )
    bare = "".join(child.content for child in cells[2].children if child.type == "text")
    assert not any(address in bare for address in ("www.", "://", "@"))
    assert {token.type for token in parser.parse(markdown.escape_text(text))} <= {
        "paragraph_open",
        "inline",
        "paragraph_close",
    }
