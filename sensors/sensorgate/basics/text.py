"""Making other people's text safe to store and to show."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

MASK = "***"

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile("[\ud800-\udfff]")
_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|PRIVATE|AUTH(?!OR(?!IZ))|KEY|(^|_)(PASS|PWD|PAT|DSN)($|_)"
)
_TOKEN_SHAPES = (
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|\bgh[pousr]_[A-Za-z0-9]{30,}|\bgithub_pat_\w{22,}|\bglpat-[\w-]{20,}"
    r"|\bxox[abeprs]-[A-Za-z0-9-]{10,}|\bnpm_[A-Za-z0-9]{36}|\bpypi-AgE[\w-]{40,}"
    r"|\bsk-(?:ant-|proj-)[\w-]{20,}|\bsk-[A-Za-z0-9]{32,}|\b[sr]k_live_[A-Za-z0-9]{16,}|\bAIza[\w-]{35}"
    r"|(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[A-Za-z0-9+/=\s\\]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
)
# Trying every shape at every position is ten times as slow.
_TOKEN_STARTS = "A[KSI]|g[hil]|xox|npm_|pypi-|[sr]k[-_]|eyJ|-----B"
_URL_PASSWORD = r"(://[^\s:/@]{1,200}:)[^\s/@]{1,200}(?=@)"
# Masking a shorter value would blank out ordinary words and numbers.
_SHORTEST_SECRET = 4
_SWITCHES = ("true", "false", "none", "null")


def clean(text: str) -> str:
    """Replace what is not valid Unicode, such as the bytes of a file name that is not UTF-8."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def plain(text: str) -> str:
    """Drop colour, cursor and direction codes; keep newlines and tabs."""
    return text if text.isprintable() else _CONTROLS.sub("", _ESCAPES.sub("", clean(text)))


def head(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def secret_values(variables: Mapping[str, str]) -> list[str]:
    """The values, and their lines, of the variables whose names suggest a secret."""
    values = [value for name, value in variables.items() if _SECRET_NAME.search(name.upper())]
    pieces = {piece.strip() for value in values for piece in (value, *value.splitlines())}
    pieces |= {json.dumps(piece, ensure_ascii=only)[1:-1] for piece in pieces for only in (True, False)}
    wanted = (piece for piece in pieces if len(piece) >= _SHORTEST_SECRET and piece.lower() not in _SWITCHES)
    return sorted(wanted, key=len, reverse=True)


def mask(text: str, secrets: Iterable[str] = ()) -> str:
    """Plain text with the given secrets and well-known token shapes blanked out."""
    text = plain(text)
    for secret in secrets:
        if len(secret) > _SHORTEST_SECRET + 1:
            text = text.replace(secret, MASK)
        else:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
    return re.sub(_URL_PASSWORD, rf"\1{MASK}", re.sub(f"(?={_TOKEN_STARTS})(?:{_TOKEN_SHAPES})", MASK, text))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def abbreviated_list(names: Sequence[str], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(head(clean(name), 200) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
