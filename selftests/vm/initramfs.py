# SPDX-License-Identifier: GPL-2.0
"""Assemble the initramfs that takes a guest from boot to the host's files."""

import lzma
import shutil
import subprocess
from pathlib import Path

BUSYBOX = Path("/bin/busybox")
BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay"]


def boot_modules(modules: Path) -> list[Path]:
    """Return the files of BOOT_MODULES and their dependencies, in load order."""
    needs: dict[str, list[str]] = {}
    for line in (modules / "modules.dep").read_text().splitlines():
        file, dependencies = line.split(":")
        name = file.rpartition("/")[2].partition(".")[0]
        needs[name] = [*reversed(dependencies.split()), file]
    # A module that is not listed is built in.
    files = [file for name in BOOT_MODULES for file in needs.get(name, [])]
    return [modules / file for file in dict.fromkeys(files)]


def stale_int3(modules: Path) -> Path:
    """Return the module that makes it safe to start a second CPU."""
    script = Path(__file__).parent / "stale_int3/build"
    return Path(subprocess.check_output([script, modules.name], text=True).rstrip("\n"))


def build(scratch: Path, modules: Path, cpus: int, job: str, userland: Path | None) -> Path:
    """Write the archive below scratch. The guest sources job, a shell script.

    A guest of another architecture has the /usr of userland in place of the host's.
    """
    here = Path(__file__).parent
    root = scratch / "root"
    for directory in ("bin", "modules", "vm"):
        (root / directory).mkdir(parents=True)
    shutil.copy(userland / "bin/busybox" if userland else BUSYBOX, root / "bin")
    if userland:
        (root / "userland").symlink_to(f"/guest{userland}")
    shutil.copy(here / "init", root)
    shutil.copy(here / "supervise", root / "vm")
    (root / "vm/job").write_text(job, errors="surrogateescape")
    files = boot_modules(modules)
    if cpus > 1 and not userland:
        files.append(stale_int3(modules))
    for index, file in enumerate(files):
        data = file.read_bytes()
        if file.suffix == ".xz":
            data = lzma.decompress(data)
        (root / f"modules/{index:02}-{file.name.removesuffix('.xz')}").write_bytes(data)

    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    archive = scratch / "initramfs"
    with archive.open("wb") as output:
        subprocess.run([BUSYBOX, "cpio", "-o", "-H", "newc"], cwd=root, input=names.encode(),
                       stdout=output, stderr=subprocess.DEVNULL, check=True)
    return archive
