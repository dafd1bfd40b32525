"""Memory limits of the Linux control groups that contain this process."""

import platform
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROC_DIRECTORY = Path("/proc/self")
_LIMIT_FILES = {"cgroup": ["memory.limit_in_bytes"], "cgroup2": ["memory.max", "memory.high"]}
_MOUNT_PATH_FIELDS = slice(3, 5)  # the root and the mount point, in a line of mountinfo
_MIN_UNLIMITED_BYTES = 1 << 62  # version 1 reports "no limit" as a number near 2**63


def read_cgroup_limits() -> dict[str, int]:
    """Return the limit in bytes of each enclosing cgroup that has one.

    A key identifies its cgroup across processes and hosts.
    """
    limits: dict[str, int] = {}
    for directory, file_names in _find_cgroup_directories():
        for file_name in file_names:
            text = _read_text(directory / file_name).strip()
            if text.isdecimal() and int(text) < _MIN_UNLIMITED_BYTES:
                key = f"{platform.node()}:{directory.stat().st_ino}"
                limits[key] = min(int(text), limits.get(key, _MIN_UNLIMITED_BYTES))
    return limits


def _read_group_paths() -> dict[str, PurePosixPath]:
    """Return the path of this process's memory cgroup, for each type of cgroup file system."""
    group_paths = {}
    for line in _read_text(_PROC_DIRECTORY / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            group_paths["cgroup2"] = PurePosixPath(path)
        elif "memory" in controllers.split(","):
            group_paths["cgroup"] = PurePosixPath(path)
    return group_paths


def _find_cgroup_directories() -> Iterator[tuple[Path, list[str]]]:
    """Yield this process's cgroup and its visible ancestors, with their limit files' names."""
    group_paths = _read_group_paths()
    for line in _read_text(_PROC_DIRECTORY / "mountinfo").splitlines():
        mount_fields, _, filesystem_fields = line.partition(" - ")
        filesystem_type, _, _ = filesystem_fields.partition(" ")
        if filesystem_type not in group_paths:
            continue
        # A container mounts a subtree, so a group's path is relative to the root of the mount.
        mount_root, mount_point = map(_unescape_path, mount_fields.split(" ")[_MOUNT_PATH_FIELDS])
        if group_paths[filesystem_type].is_relative_to(mount_root):
            relative_path = group_paths[filesystem_type].relative_to(mount_root)
            for ancestor in (relative_path, *relative_path.parents):
                yield Path(mount_point, ancestor), _LIMIT_FILES[filesystem_type]


def _unescape_path(text: str) -> str:
    """Decode the octal escapes that mountinfo uses for whitespace and backslashes."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), text)


def _read_text(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:  # not Linux, or the memory controller is not enabled in this group
        return ""
