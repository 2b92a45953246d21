"""Files that pose as videos, and name other files or addresses."""

from contextlib import suppress

import av
import pytest
from footage import numbered, save
from loopback import listening

from bustle import video
from bustle.support.errors import UnreadableVideo

HLS = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
CONCAT = "ffconcat version 1.0\nfile '{}'\n"
DASH = (
    '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011" type="static"><Period><AdaptationSet>'
    '<Representation id="1" mimeType="video/mp4"><BaseURL>{}</BaseURL></Representation></AdaptationSet></Period></MPD>'
)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.ts", "a.m3u8", "a.png"])
def test_a_playlist_opens_no_other_file_or_address(tmp_path, name):
    other, path = save(tmp_path / "other.ts", numbered(3)), tmp_path / name
    with listening() as (address, asked):
        for playlist in (HLS, CONCAT, DASH):
            for place in (other.name, other, f"{address}/other.ts"):
                path.write_text(playlist.format(place))
                for read in (video.read, video.survey):
                    with pytest.raises(UnreadableVideo):
                        read(path)
    assert asked == []


def test_ffmpeg_by_itself_would_follow_those_playlists(tmp_path):
    save(tmp_path / "other.ts", numbered(3))
    (tmp_path / "a.mp4").write_text(CONCAT.format("other.ts"))
    with av.open("a.mp4") as container:
        assert len(list(container.decode())) == 3
    with listening() as (address, asked), suppress(av.FFmpegError):
        (tmp_path / "a.m3u8").write_text(HLS.format(f"{address}/other.ts"))
        av.open("a.m3u8", options={"protocol_whitelist": "file,http,tcp"})
    assert asked


def test_a_name_is_never_a_protocol_or_a_pattern(tmp_path):
    save(tmp_path / "other.ts", numbered(3))
    save(tmp_path / "concat:other.ts|other.ts", numbered(2))
    assert len(video.read("concat:other.ts|other.ts")) == 2
    with listening() as (address, asked), pytest.raises(UnreadableVideo, match="no such file"):
        video.read(f"{address}/other.ts")
    assert asked == []
