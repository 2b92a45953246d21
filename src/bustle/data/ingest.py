"""The cache's first stage: decode each video once, into the frames and the sketch of every clip in it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bustle.data.cache import content_key, create_entry, is_cached, key_of
from bustle.data.clip_format import MAX_FRAMES, ClipFormat
from bustle.data.manifest import Manifest, Sample, Skipped
from bustle.data.recordings import frames_of
from bustle.data.sketch import Length, Sketcher, length_of, sketch_entry
from bustle.errors import UnreadableVideo
from bustle.parallel import thread_map
from bustle.progress import track

if TYPE_CHECKING:
    from bustle.video import Frame


@dataclass(frozen=True, slots=True)
class Clip:
    """A sample that decodes. `source` names its content in the cache."""

    sample: Sample
    source: str
    length: Length


class _Cutter:
    """Takes one clip's frames as they are decoded, so that memory does not grow with its length."""

    def __init__(self, sample: Sample, source: str, formats: Sequence[ClipFormat], first: "Frame") -> None:
        from bustle.video import Resampler

        self.sample, self._source, self.files = sample, source, ExitStack()
        self._sketcher = Sketcher(first, sample.box_xywh)
        wanted = {form.frames_entry(source): form for form in formats}
        self._outputs = [
            (self.files.enter_context(create_entry(path)), Resampler(form.fps), form.size)
            for path, form in wanted.items()
            if not is_cached(path)
        ]

    def add(self, frame: "Frame") -> None:
        from bustle.data import frame_codec

        self._sketcher.add(frame)
        for entry, clock, size in self._outputs:
            if repeats := clock.repeats(frame):
                if len(entry) + repeats > MAX_FRAMES:
                    raise UnreadableVideo(self.sample.path, f"a clip is limited to {MAX_FRAMES:,} frames")
                block = frame_codec.encode(frame.rgb((size, size), self.sample.box_xywh))
                for _ in range(repeats):
                    entry.append(block)

    def finish(self) -> None:
        self.files.close()
        self._sketcher.save(self._source)


def _decode_once(samples: dict[str, Sample], formats: Sequence[ClipFormat]) -> None:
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
    """Knows what the cache lacks before it does the work, so that the cost can be told first."""

    def __init__(self, manifest: Manifest, formats: Sequence[ClipFormat]) -> None:
        self._manifest, self._formats = manifest, formats
        self._causes: dict[Path, str] = {}
        paths = list(dict.fromkeys(sample.path for sample in manifest.samples))
        contents = {}
        with track("Looking at files", len(paths)) as advance:
            for path, content in zip(paths, thread_map(self._content, paths), strict=True):
                contents[path] = content
                advance()
        self._sources = {s: key_of(contents[s.path], s.start, s.end, s.box_xywh) for s in manifest.samples}
        self.missing = [sample for sample in manifest.samples if not self._is_ready(sample)]

    def _content(self, path: Path) -> str | None:
        try:
            return content_key(path)
        except OSError as error:
            if not Path(error.filename or "").is_relative_to(path):
                raise  # The fault is the cache's, not the video's.
            self._causes[path] = str(error.strerror).lower()
            return None

    def _is_ready(self, sample: Sample) -> bool:
        source = self._sources[sample]
        return all(map(is_cached, [sketch_entry(source), *(form.frames_entry(source) for form in self._formats)]))

    def run(self) -> tuple[Manifest, list[Clip]]:
        """The readable clips, and the manifest with the others moved to `skipped`."""
        by_video: dict[Path, dict[str, Sample]] = defaultdict(dict)
        for sample in self.missing:
            if sample.path not in self._causes:
                by_video[sample.path][self._sources[sample]] = sample

        def decode(path: Path) -> None:
            try:
                _decode_once(by_video[path], self._formats)
            except UnreadableVideo as error:
                self._causes[path] = error.cause

        with track("Decoding videos", len(by_video)) as advance:
            for _ in thread_map(decode, by_video):
                advance()

        failed = {
            sample: self._causes.get(sample.path, f"the video ends before frame {sample.start}")
            for sample in self.missing
            if not self._is_ready(sample)
        }
        clips = [Clip(s, source, length_of(source)) for s, source in self._sources.items() if s not in failed]
        skipped = [*self._manifest.skipped, *(Skipped(str(s.path), cause) for s, cause in failed.items())]
        return replace(self._manifest, samples=[clip.sample for clip in clips], skipped=skipped), clips
