"""What FFmpeg's HLS reader needs when its playlists and segments are fetched for it."""

import base64
import io
import re
from urllib.parse import urljoin

import av

# The newest segment first. Kept connections would be FFmpeg's own. A playlist that stands still is the caller's to end.
OPTIONS = {"live_start_index": "-1", "http_persistent": "0", "http_multiple": "0", "max_reload": "100000"}


def segment_seconds(playlist: str) -> int | None:
    """How long a live playlist's segments may be. None for a finished one, or one that lists other playlists."""
    target = re.search(r"#EXT-X-TARGETDURATION:(\d+)", playlist)
    return max(int(target[1]), 1) if target and "#EXT-X-ENDLIST" not in playlist else None


def for_ffmpeg(playlist: str, address: str) -> io.BytesIO:
    """The playlist with whole addresses, since FFmpeg hears of no redirect."""
    if segment_seconds(playlist):
        # FFmpeg looks again only after a segment's length, and so would hear of each up to that much late.
        playlist = re.sub(r"(#EXTINF:|#EXT-X-TARGETDURATION:)[\d.]+", r"\g<1>1", playlist)
    playlist = re.sub(r'(?m)^[^#\s].*|(?<=URI=")[^"]+', lambda link: urljoin(address, link[0].strip()), playlist)
    return io.BytesIO(playlist.encode())


def decrypted(segment: bytes, key: str, iv: str) -> io.BytesIO:
    """An AES-128 segment, through FFmpeg's own cipher."""
    address = f"crypto+data:application/octet-stream;base64,{base64.b64encode(segment).decode()}"
    with av.open(address, format="data", container_options={"key": key, "iv": iv}) as plain:
        return io.BytesIO(b"".join(map(bytes, plain.demux())))
