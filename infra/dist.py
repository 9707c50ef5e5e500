"""Packs what a release needs into one archive, and writes its checksum beside it.

Usage: dist.py ARCHITECTURE FOLDER. It runs in the checkout, once `make dist` has built the parts.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

BUILT = {
    "kubefn": "target/lambda/kubefn/bootstrap",
    "kubefn-lab": "target/lambda/kubefn-lab/bootstrap",
    "kubefn-lambda.zip": "target/lambda/kubefn-lambda.zip",
    "kubefn-tools.zip": "target/lambda/kubefn-tools.zip",
    "kubefn-cdk.tgz": "target/cdk/kubefn-cdk.tgz",
}
# They keep their paths, so that the links between them work.
SOURCES = [
    "LICENSE",
    "README.md",
    "template.yaml",
    "docs",
    "examples",
    "infra/rbac.yaml",
    "infra/stacks",
    "infra/terraform",
]
COMPLETIONS = {"bash": "kubefn.bash", "zsh": "_kubefn", "fish": "kubefn.fish"}


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def copy(source: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def write_checksums(files: list[Path], listing: Path) -> None:
    """Writes what `sha256sum --check` reads."""
    lines = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(listing.parent)}\n" for file in files]
    listing.write_text("".join(lines))


def fill(folder: Path) -> None:
    for name, source in BUILT.items():
        copy(source, folder / name)
    # Asking git keeps out what a tool has left in those folders, such as Terraform's state.
    for source in output_of("git", "ls-files", *SOURCES).splitlines():
        copy(source, folder / source)
    (folder / "completions").mkdir()
    for shell, name in COMPLETIONS.items():
        (folder / "completions" / name).write_text(output_of(BUILT["kubefn"], "completions", shell))
    write_checksums(sorted(path for path in folder.rglob("*") if path.is_file()), folder / "SHA256SUMS")


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def main(architecture: str, destination: Path) -> str | None:
    _, version = output_of(BUILT["kubefn"], "--version").split()
    if json.loads(Path("infra/cdk/package.json").read_text())["version"] != version:
        return f"infra/cdk/package.json does not have the version {version}"
    name = f"kubefn-{version}-linux-{architecture}"
    archive = destination / f"{name}.tar.gz"
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "w:gz") as packed:
        fill(Path(scratch, name))
        packed.add(Path(scratch, name), arcname=name, filter=without_owner)
    write_checksums([archive], destination / f"{archive.name}.sha256")
    print(f"{archive}: {archive.stat().st_size / 1e6:.1f} MB")
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
