"""JavaScript and TypeScript as tree-sitter reads them. It makes what it can of a file that does not parse."""

import re
from collections.abc import Iterable
from functools import cache

import tree_sitter_javascript
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from sensorgate.catalog.integrity.facts import Script

Span = tuple[int, int]

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_TEXT = "(comment) @comment (string) @string (regex) @string (template_string) @template"
_JSX = " (jsx_text) @prose"
_CASTS = ' (as_expression (predefined_type "any") @any)'
_STATEMENTS = """
[(expression_statement) (lexical_declaration) (variable_declaration) (return_statement) (throw_statement)
 (if_statement) (switch_statement) (for_statement) (for_in_statement) (while_statement)] @statement
"""
_GRAMMARS = {
    "javascript": (tree_sitter_javascript.language, _TEXT + _JSX),
    "typescript": (tree_sitter_typescript.language_typescript, _TEXT + _CASTS),
    "tsx": (tree_sitter_typescript.language_tsx, _TEXT + _JSX + _CASTS),
}


def scan(path: str, text: str) -> tuple[Script, list[Span]]:
    """The script, and where it casts to `any`."""
    # With one byte for each character, tree-sitter's offsets are the text's. The stand-in is valid in any token.
    source = _NOT_ASCII.sub("_", text).encode()
    grammar = _grammar(path)
    found = _captures(grammar, _GRAMMARS[grammar][1], source)
    comments = sorted(node.byte_range for node in found.get("comment", ()))
    blank = [
        *comments,
        *(node.byte_range for node in found.get("prose", ())),
        *((node.start_byte + 1, node.end_byte) for node in found.get("string", ())),
        *(span for node in found.get("template", ()) for span in _template_text(node)),
    ]
    casts = [(text.rfind("as", 0, node.start_byte), node.end_byte) for node in found.get("any", ())]
    return Script(path, text, _blanked(text, blank), comments), sorted(casts)


def statement_lines(path: str, source: bytes) -> list[int]:
    """The lines on which something that runs begins."""
    statements = _captures(_grammar(path), _STATEMENTS, source).get("statement", ())
    return sorted({node.start_point.row + 1 for node in statements})


def _grammar(path: str) -> str:
    return "tsx" if path.endswith(".tsx") else "typescript" if path.endswith("ts") else "javascript"


@cache
def _compiled(grammar: str, query: str) -> tuple[Language, Query]:
    language = Language(_GRAMMARS[grammar][0]())
    return language, Query(language, query)


def _captures(grammar: str, query: str, source: bytes) -> dict[str, list[Node]]:
    language, compiled = _compiled(grammar, query)
    return QueryCursor(compiled).captures(Parser(language).parse(source).root_node)


def _template_text(template: Node) -> Iterable[Span]:
    return (part.byte_range for part in template.named_children if part.type != "template_substitution")


def _blanked(text: str, spans: Iterable[Span]) -> str:
    pieces, copied = [], 0
    for start, end in sorted(spans):
        if start >= copied:
            pieces += [text[copied:start], " " * (end - start)]
            copied = end
    return "".join((*pieces, text[copied:]))
