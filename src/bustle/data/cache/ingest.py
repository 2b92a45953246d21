"""The cache's first stage: decode each video once, into the frames and the thumbnails of every clip in it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bustle.data.cache.disk_space import FRAME_BYTES_A_PIXEL, require_disk_space, typical_length
from bustle.data.cache.entries import content_key, create_entry, is_cached, key_of
from bustle.data.cache.sharing import share_out
from bustle.data.cache.thumbnails import Length, Thumbnailer, length_of, thumbnails_entry
from bustle.data.manifest import Manifest, Sample, Skipped
from bustle.data.preprocessing import MAX_FRAMES, FrameEncoder, Preprocessing
from bustle.data.recordings import frames_of, seconds_of, timeline_of
from bustle.support.blame import blaming
from bustle.support.errors import UnreadableVideo
from bustle.support.parallel import thread_map
from bustle.support.progress import track

if TYPE_CHECKING:
    from bustle.video import Frame

Spread = Callable[[Callable[[], None], int], None]  # Runs some work on other processes too: at most so many.
_WORTH_MEASURING = 1000  # Frames. A clip that gets so far is measured, so that one past the limit is refused early.
CLIPS_A_WORKER = 16  # Fewer would not pay for starting it.


@dataclass(frozen=True, slots=True)
class Clip:
    """A sample that decodes. `source` names its content in the cache."""

    sample: Sample
    source: str
    length: Length


class _Cutter:
    """Takes one clip's frames as they are decoded, so that memory does not grow with its length."""

    def __init__(self, sample: Sample, source: str, formats: Sequence[Preprocessing], first: "Frame") -> None:
        self.sample, self._source, self.files = sample, source, ExitStack()
        self._thumbnailer, self._rates = Thumbnailer(first, sample.box_xywh), [form.fps for form in formats]
        wanted = {form.frames_entry(source): form for form in formats}
        self._outputs = [
            (self.files.enter_context(create_entry(path)), FrameEncoder(form, sample.box_xywh))
            for path, form in wanted.items()
            if not is_cached(path)
        ]

    def _require_length(self, frames: float) -> None:
        if frames > MAX_FRAMES:
            raise UnreadableVideo(self.sample.path, f"a clip is limited to {MAX_FRAMES:,} frames")

    def add(self, frame: "Frame") -> None:
        self._thumbnailer.add(frame)
        if self._thumbnailer.frames == _WORTH_MEASURING and self._rates:
            frames = len(timeline_of(self.sample.path).times[self.sample.start : self.sample.end])
            self._require_length(max(seconds_of(self.sample) * fps if fps else frames for fps in self._rates))
        for entry, encoder in self._outputs:
            for _, block in encoder.add(frame):
                self._require_length(len(entry) + 1)
                entry.append(block)

    def finish(self) -> None:
        self.files.close()
        if not is_cached(thumbnails_entry(self._source)):  # Replacing a file makes the disk flush.
            self._thumbnailer.save(self._source)


def _decode_once(samples: dict[str, Sample], formats: Sequence[Preprocessing]) -> None:
    waiting = sorted(samples, key=lambda source: samples[source].start, reverse=True)
    active: list[_Cutter] = []
    with ExitStack() as unfinished:
        for frame in frames_of(list(samples.values())):
            while waiting and samples[waiting[-1]].start <= frame.index:
                source = waiting.pop()
                active.append(_Cutter(samples[source], source, formats, frame))
                unfinished.enter_context(active[-1].files)
            for cutter in list(active):
                cutter.add(frame)
                if cutter.sample.end is not None and cutter.sample.end <= frame.index + 1:
                    cutter.finish()
                    active.remove(cutter)
            if not waiting and not active:
                break
        for cutter in active:
            cutter.finish()


class Ingest:
    """Fills the cache with a manifest's frames. It first finds what is missing, so that the cost can be told."""

    def __init__(self, manifest: Manifest, formats: Sequence[Preprocessing]) -> None:
        self._manifest, self._formats = manifest, formats
        self._causes: dict[Path, str] = {}
        paths = list(dict.fromkeys(sample.path for sample in manifest.samples))
        self._contents = contents = dict[Path, str | None]()
        with track("Looking at files", len(paths)) as advance:
            for path, content in zip(paths, thread_map(self._content, paths), strict=True):
                contents[path] = content
                advance()
        self._sources = {s: key_of(contents[s.path], s.start, s.end, s.box_xywh) for s in manifest.samples}
        self.missing = [sample for sample in manifest.samples if not self._is_ready(sample)]

    def _content(self, path: Path) -> str | None:
        try:
            with blaming(path):
                return content_key(path)
        except UnreadableVideo as error:
            self._causes[path] = error.cause
            return None

    def _is_ready(self, sample: Sample) -> bool:
        source = self._sources[sample]
        return all(map(is_cached, [thumbnails_entry(source), *(form.frames_entry(source) for form in self._formats)]))

    def _require_disk_space(self) -> None:
        frames, seconds = typical_length(self.missing)
        sizes = {(form.usual_pixels, form.fps) for form in self._formats}
        # A longer clip is refused for its length.
        pixels = sum(size * min(seconds * fps if fps else frames, MAX_FRAMES) for size, fps in sizes)
        require_disk_space("frames", len(self.missing) * pixels * FRAME_BYTES_A_PIXEL)

    def _decode(self, copies: dict[Path, list[Sample]]) -> None:
        for path, samples in copies.items():
            try:
                if missing := {self._sources[sample]: sample for sample in samples if not self._is_ready(sample)}:
                    with blaming(path):
                        _decode_once(missing, self._formats)
            except UnreadableVideo as error:
                self._causes[path] = error.cause

    def _decode_missing(self) -> None:
        videos: dict[str, dict[Path, list[Sample]]] = defaultdict(lambda: defaultdict(list))
        for sample in self.missing:
            if content := self._contents[sample.path]:
                videos[content][sample.path].append(sample)
        share_out("Decoding videos", videos, self._decode)

    def run(self, spread: Spread | None = None) -> tuple[Manifest, list[Clip]]:
        """The readable clips, and the manifest with the others moved to `skipped`."""
        if any(self._contents[sample.path] for sample in self.missing):
            self._require_disk_space()
            if spread:
                videos = len({sample.path for sample in self.missing})
                spread(self._decode_missing, min(len(self.missing) // CLIPS_A_WORKER, videos))
            self._decode_missing()  # Also after other processes, to learn why they left any out.

        failed = {
            sample: self._causes.get(sample.path, f"the video ends before frame {sample.start}")
            for sample in self.missing
            if not self._is_ready(sample)
        }
        clips = [Clip(s, source, length_of(source)) for s, source in self._sources.items() if s not in failed]
        skipped = [*self._manifest.skipped, *(Skipped(str(s.path), cause) for s, cause in failed.items())]
        return replace(self._manifest, samples=[clip.sample for clip in clips], skipped=skipped), clips
