"""The limits that a container or a Slurm job sets on this process, from Linux's control groups, v1 and v2."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

PROCESS = Path("/proc/self")
# A limit, what counts against it, and the prefix in `memory.stat` of figures that include the groups below.
_MEMORY = (
    ("memory.max", "memory.current", ""),
    ("memory.high", "memory.current", ""),  # Past it, the process is not killed but all but stopped.
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def _words(path: Path) -> list[list[str]]:
    try:
        return [line.split() for line in path.read_text(errors="surrogateescape").splitlines()]
    except OSError:
        return []


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, since the limits of each apply."""
    entries = (" ".join(line).split(":", 2) for line in _words(PROCESS / "cgroup"))
    own = {name: PurePosixPath(path) for _, names, path in entries for name in names.split(",")}
    for mount in _words(PROCESS / "mountinfo"):
        kind, name = mount[mount.index("-") + 1], controller if controller in mount[-1].split(",") else ""
        if kind == ("cgroup" if name else "cgroup2") and name in own:
            root, point = (field.replace(r"\040", " ") for field in mount[3:5])
            # A container may have only its own group mounted, and still be told the host's name for it.
            below = own[name].relative_to(root) if own[name].is_relative_to(root) else PurePosixPath()
            yield from (Path(point, folder) for folder in (below, *below.parents))


def cpu_quotas() -> Iterator[float]:
    """Each limit on CPU time, in cores."""
    for group in _groups("cpu"):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        with suppress(ValueError):  # No such files, or "max".
            quota, period = (int(word) for name in files for line in _words(group / name) for word in line)
            if quota > 0:
                yield quota / period


def memory_left() -> Iterator[int]:
    """The bytes left under each limit. Cached files count as left, since the kernel drops them on demand."""
    for group in _groups("memory"):
        for limit, usage, prefix in _MEMORY:
            with suppress(ValueError):  # No such files, or "max".
                ((most,),), ((used,),) = _words(group / limit), _words(group / usage)
                kinds = f"{prefix}active_file", f"{prefix}inactive_file"
                cached = sum(int(count) for name, count in _words(group / "memory.stat") if name in kinds)
                yield max(int(most) - int(used) + cached, 0)
