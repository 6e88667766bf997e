"""Packs an installed Volley as the wheel volley-mpi. It is pip's build backend, and a script for `cargo xtask package`.

The wheel's data folder becomes the environment's bin, include and lib, where mpi4py looks for an MPI.
"""

import base64
import hashlib
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

METADATA = """\
Metadata-Version: 2.4
Name: volley-mpi
Version: {version}
Summary: MPI 5.0, with the standard, MPICH and Open MPI ABIs
License-Expression: MIT OR Apache-2.0
"""
WHEEL = """\
Wheel-Version: 1.0
Generator: volley
Root-Is-Purelib: false
Tag: {tag}
"""


def record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def pack(prefix: Path, folder: Path) -> str:
    """Writes the wheel into folder and returns its name. A wheel has no symbolic links, so those become copies."""
    version = subprocess.check_output([prefix / "bin/volley", "--version"], text=True).split()[-1]
    stem = f"volley_mpi-{version}"
    paths = sorted(path for path in prefix.rglob("*") if path.is_file())
    files = {f"{stem}.data/data/{path.relative_to(prefix)}": (path.read_bytes(), path.stat().st_mode) for path in paths}
    glibc = max(int(minor) for data, _ in files.values() for minor in re.findall(rb"\0GLIBC_2\.(\d+)", data))
    tag = f"py3-none-manylinux_2_{glibc}_{platform.machine()}"
    for name, text in [("METADATA", METADATA), ("WHEEL", WHEEL)]:
        files[f"{stem}.dist-info/{name}"] = (text.format(version=version, tag=tag).encode(), 0o100644)
    records = "".join(record(name, data) for name, (data, _) in files.items()) + f"{stem}.dist-info/RECORD,,\n"
    files[f"{stem}.dist-info/RECORD"] = (records.encode(), 0o100644)

    wheel = f"{stem}-{tag}.whl"
    with zipfile.ZipFile(folder / wheel, "w") as archive:
        for name, (data, mode) in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel


def build_wheel(
    wheel_directory: str, config_settings: dict[str, str] | None = None, metadata_directory: str | None = None
) -> str:
    if not shutil.which("cargo"):
        sys.exit("volley-mpi is built with cargo, which is not on PATH; install Rust, or install a built wheel")
    profile = (config_settings or {}).get("profile", "release")
    with tempfile.TemporaryDirectory() as prefix:
        subprocess.run(["cargo", "xtask", "install", "--prefix", prefix, "--profile", profile], check=True)
        return pack(Path(prefix), Path(wheel_directory))


if __name__ == "__main__":
    pack(Path(sys.argv[1]), Path(sys.argv[2]))
