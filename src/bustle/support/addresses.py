"""The addresses of streams, and showing them without their secrets."""

import re
from urllib.parse import unquote

_STREAM = re.compile(r"(rtsps?|https?)://|camera:", re.IGNORECASE)
_SCHEME = r"\b(?:rtsps?|https?|rtmps?|srt|ftp):/+"
_HARMLESS = re.compile(r"(channel|subtype|stream|camera|profile|resolution|fps|action)=\w{1,12}", re.IGNORECASE)
# Words of cameras' ordinary paths, many of which cannot be pronounced.
_KNOWN = re.compile(
    r"(?:h26[45]|hevc|m3u8|mpe?g4?|mp4|m?jpe?g|mjpg|hls|flv|sdp|cgi|smp|[23]gp|rtsp|http|isapi|onvif|[hs]d|av|ch|ts|id"
    r"|[nd]vr|cctv|ptz|ipc?|live|main|sub|stream|video|index|playlist|channel|preview|cam(?:era)?|(?:720|1080)p)+",
    re.IGNORECASE,
)
_PIECES = re.compile(r"(?i:h26[45]|m3u8|mp4|(?:720|1080)p)|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ONE_SOUND = re.compile(r"t?ch|[stpgw]h|ng|nd|st|ck|([^aeiou])\1")
_UNSPEAKABLE = re.compile(r"^[^aeiouy]*$|[^aeiouy]{4}|q(?!u)|[jvz][^aeiouy]|[^aeiouyn][jxz]|.{17}")
_NAMES_A_SECRET = re.compile(
    r"secret|token|passw|(?<![a-z])(?:api|stream)?key(?![a-z])|^auth$|^session$", re.IGNORECASE
)


def is_stream(text: str) -> bool:
    return bool(_STREAM.match(text))


def _is_token(part: str, before: str) -> bool:
    """Whether a part of a path reads like random characters, and not like words and short numbers."""
    pieces = _PIECES.findall(part := unquote(part))
    words = [piece.lower() for piece in pieces if not (piece.isdigit() or _KNOWN.fullmatch(piece))]
    if _NAMES_A_SECRET.fullmatch(before) or (_NAMES_A_SECRET.search(part) and not _NAMES_A_SECRET.fullmatch(part)):
        return True
    if before.lower() == "live" and len("".join(words)) >= 10:  # Where streaming servers take their key.
        return True
    odd = [word for word in words if len(word) < 3 or _UNSPEAKABLE.search(_ONE_SOUND.sub("t", word))]
    numbers = [piece for piece in pieces if piece.isdigit()]
    is_jumbled = len(odd) > 1 or any(len(word) > 3 for word in odd) or (bool(odd) and len(words) + len(numbers) > 3)
    return len(part) > 5 and (is_jumbled or any(len(number) > 4 for number in numbers))


def _without_tokens(address: re.Match[str]) -> str:
    parts = re.split(r"([/?&;#]|(?<!=)=(?=[^=/]))", address[2])
    for place, (before, part) in enumerate(zip(["", "", *parts], parts.copy(), strict=False)):
        if parts[place + 1 : place + 2] != ["="] and place % 2 == 0 and part:
            stem, ending = re.split(r"(?=(?:\.[a-z][a-z\d]{1,3})?[:,.'\"]*$)", part, maxsplit=1)
            parts[place] = f"***{ending}" if _is_token(stem, before) else part
    return address[1] + "".join(parts)


def without_secrets(text: str) -> str:
    """Drop the user and password, mask tokens in the path, and every `name=value` that is not known to be harmless.

    Passwords are often typed unescaped, so all before the last @ goes.
    """
    if not (scheme := re.search(_SCHEME, text, re.IGNORECASE)):
        return text
    before, at, place = text[scheme.end() :].rpartition("@")
    if at and re.search(r"[/?&]\w+=", before):  # Then the @ may be part of a value.
        return f"{text[: scheme.end()]}***"
    shown = re.sub(rf"({_SCHEME}[^/?;#\s]*)(\S*)", _without_tokens, scheme[0] + place, flags=re.IGNORECASE)
    shown = re.sub(r"(\w+)=[^&]*", lambda pair: pair[0] if _HARMLESS.fullmatch(pair[0]) else f"{pair[1]}=***", shown)
    return text[: scheme.start()] + shown
