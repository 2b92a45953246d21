"""The addresses of streams, and showing them without their secrets."""

import re

_STREAM = re.compile(r"(rtsps?|https?)://|camera:", re.IGNORECASE)
_HARMLESS = re.compile(r"(channel|subtype|stream|camera|profile|resolution|fps|action)=\w{1,12}", re.IGNORECASE)


def is_stream(text: str) -> bool:
    return bool(_STREAM.match(text))


def without_secrets(text: str) -> str:
    """Drop the user and password, and every `name=value` that is not known to be harmless.

    Passwords are often typed unescaped, so all before the last @ goes.
    """
    if not (scheme := re.search(r"\b(rtsps?|https?|rtmps?|srt|ftp):/+", text, re.IGNORECASE)):
        return text
    before, at, place = text[scheme.end() :].rpartition("@")
    if at and re.search(r"[/?&]\w+=", before):  # Then the @ may be part of a value.
        return f"{text[: scheme.end()]}***"
    hidden = re.sub(r"(\w+)=[^&]*", lambda pair: pair[0] if _HARMLESS.fullmatch(pair[0]) else f"{pair[1]}=***", place)
    return text[: scheme.end()] + hidden
