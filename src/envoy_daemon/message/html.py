"""Reduce HTML to the text that a reader would see."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

_UNSEEN = frozenset(
    ["head", "title", "style", "script", "template", "svg", "xml", "iframe", "noembed", "noframes"]
)
_BLOCKS = {
    *("article", "aside", "footer", "header", "main", "nav", "section", "form", "fieldset"),
    *("address", "blockquote", "br", "center", "div", "figure", "hr", "p", "pre", "table", "tr"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "dd", "dl", "dt", "li", "ol", "ul"),
}
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_ALT = re.compile(r"""\salt=("[^"]*"|'[^']*')""", re.IGNORECASE)
_RENAMED = {
    *("a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong"),
    *("tt", "u", "option"),
}
_TAG = re.compile(
    r"""
      <!--(?:-?>|.*?(?:--!?>|\Z))
    | <(?P<raw>style|script)\b .*? (?:</(?P=raw)[^>]*>?|\Z)
    | <(?P<end>/?) (?P<name>[a-z][^\s/<>]*+)
      (?P<rest>(?>[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+) >?
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_SPACE = re.compile(r"\s+")


def to_text(html: str) -> str:
    root = LexborHTMLParser(_TAG.sub(_simplified, html)).body
    if root is None:
        return ""
    return _read(root, thorough=False) or _read(root, thorough=True)


def _simplified(tag: re.Match[str]) -> str:
    """Keep what bears on the text. An HTML5 parser's time goes with the square of a tag's
    attributes, and it reopens unclosed formatting in every later block, which takes gigabytes."""
    if not tag["name"]:
        return "<!---->"
    name, rest = tag["name"].lower(), tag["rest"]
    kept = " hidden" if _HIDDEN.search(rest) and name not in ("html", "body") else ""
    if name == "img" and (alt := _ALT.search(rest)):
        kept += f" alt={alt[1].replace('<', '&lt;')}"
    close = "/>" if rest.endswith("/") else ">"
    return f"<{tag['end']}{'span' if name in _RENAMED else name}{kept}{close}"


def _read(root: LexborNode, *, thorough: bool) -> str:
    """`thorough` takes hidden text and pictures' captions too, for mail that has nothing else."""
    pieces: list[str] = []
    waiting: list[tuple[LexborNode | str, bool]] = [(root, False)]
    while waiting:
        node, preformatted = waiting.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif node.is_text_node:
            content = node.text_content or ""
            pieces.append(content if preformatted else _SPACE.sub(" ", content))
        elif node.is_element_node and (tag := node.tag) not in _UNSEEN:
            if thorough:
                pieces.append(f"{node.attrs.sget('alt')} " if tag == "img" else "")
            elif "hidden" in node.attrs:
                continue
            if gap := "\n" if tag in _BLOCKS else " " if tag in ("td", "th") else "":
                pieces.append(gap)
                waiting.append((gap, False))
            preformatted = preformatted or tag == "pre"
            children = [(child, preformatted) for child in node.iter(include_text=True)]
            waiting += reversed(children)
    lines = (line.strip() for line in "".join(pieces).split("\n"))
    return "\n".join(line for line in lines if line)
