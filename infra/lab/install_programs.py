"""Installs the lab's pinned programs into a cache, and prints their directory.

They come from conda-forge. With `--aws`, moto, MiniStack and Kubernetes' Python client are added from PyPI.
With `--control-plane` there are only etcd and Kubernetes' servers, which is what `kubefn test` needs.
With `--terraform` there are only OpenTofu, its providers, and the linters of Terraform and of workflows.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

SERVERS = "kubernetes-server==1.34.3"
ETCD = "etcd==3.4.16"
PACKAGES = [
    SERVERS,
    "kubernetes-client==1.34.3",
    ETCD,
    "minio-server==2025.01.20.14.49.07",
    "kustomize==5.8.1",
    "kubernetes-helm==4.2.0",
    "go-yq==4.53.2",
    "jq==1.7.1",
    "openssl==3.6.5",
]
HELM_3 = "kubernetes-helm==3.19.0"
FROM_PYPI = ["moto[server]==5.2.7", "kubernetes==34.1.0"]
MINISTACK = "ministack==1.5.33"
TERRAFORM = [
    "opentofu==1.11.5",
    "terraform-provider-aws==6.46.0",
    "terraform-provider-external==2.4.0",
    "tflint==0.62.1",
    "actionlint==1.7.12",
]
COMPLETE = ".complete"
RATTLER = "py-rattler>=0.15,<1"
INSTALL_WITH_RATTLER = """
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def main():
    records = await solve(["conda-forge"], sys.argv[2:], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=sys.argv[1], show_progress=True)

asyncio.run(main())
os._exit(0)  # rattler's threads can crash the interpreter as it shuts down
"""


def run(*command: str, pythonpath: Path | None = None) -> None:
    """Runs a program with its output on stderr, since stdout is for the directory alone."""
    extra = {"PYTHONPATH": str(pythonpath)} if pythonpath else {}
    subprocess.run(command, check=True, stdout=sys.stderr, env={**os.environ, **extra})


def install_packages(packages: list[str], prefix: Path, cache: Path) -> None:
    """Installs with micromamba if the machine has it, and otherwise with rattler from PyPI."""
    print(f"Installing {', '.join(packages)} into {prefix}. This happens once.", file=sys.stderr)
    # An interrupted installation may have left some files.
    shutil.rmtree(prefix, ignore_errors=True)
    if shutil.which("micromamba"):
        channels = ["--override-channels", "-c", "conda-forge"]
        run("micromamba", "create", "--yes", "--prefix", str(prefix), *channels, *packages)
        return
    tools = cache / "rattler"
    pip_install = [sys.executable, "-m", "pip", "install", "--quiet"]
    run(*pip_install, "--upgrade", "--target", str(tools), RATTLER)
    run(sys.executable, "-c", INSTALL_WITH_RATTLER, str(prefix), *packages, pythonpath=tools)


def install_from_pypi(packages: list[str], environment: Path) -> None:
    """Installs into a virtual environment of their own, unless that has been done."""
    marker = environment / ".installed"
    if marker.exists() and marker.read_text().split() == packages:
        return
    run(sys.executable, "-m", "venv", "--clear", str(environment))
    pip_install = [str(environment / "bin/pip"), "install", "--quiet"]
    run(*pip_install, "--disable-pip-version-check", "--no-compile", *packages)
    marker.write_text(" ".join(packages))


def prefix_for(name: str, packages: list[str], cache: Path) -> Path:
    """Each set of versions has a directory of its own, so a changed pin causes a new installation."""
    versions = " ".join(packages)
    return cache / f"{name}-{hashlib.sha256(versions.encode()).hexdigest()[:12]}"


def install_lab(prefix: Path, cache: Path) -> None:
    if not (prefix / COMPLETE).exists():
        install_packages(PACKAGES, prefix, cache)
        install_packages([HELM_3], prefix / "helm3", cache)
        (prefix / COMPLETE).touch()
    if "--aws" in sys.argv:
        install_from_pypi(FROM_PYPI, prefix / "moto")
        install_from_pypi([MINISTACK], prefix / "ministack")


def install_terraform(prefix: Path, cache: Path) -> None:
    if (prefix / COMPLETE).exists():
        return
    install_packages(TERRAFORM, prefix, cache)
    # The providers are laid out as a mirror of Terraform's registry, and OpenTofu asks for its own.
    mirror = prefix / "plugins"
    (mirror / "registry.terraform.io").rename(mirror / "registry.opentofu.org")
    settings = f'provider_installation {{\n  filesystem_mirror {{ path = "{mirror}" }}\n}}\n'
    (prefix / "offline.tfrc").write_text(settings)
    (prefix / COMPLETE).touch()


def main() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubefn"
    prefix = prefix_for("lab", [*PACKAGES, HELM_3, *FROM_PYPI], cache)
    cache.mkdir(parents=True, exist_ok=True)
    # Several labs may start at once.
    with (cache / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if "--terraform" in sys.argv:
            prefix = prefix_for("terraform", TERRAFORM, cache)
            install_terraform(prefix, cache)
        elif "--control-plane" not in sys.argv:
            install_lab(prefix, cache)
        elif not (prefix / COMPLETE).exists():
            prefix = prefix_for("control-plane", [SERVERS, ETCD], cache)
            if not (prefix / COMPLETE).exists():
                install_packages([SERVERS, ETCD], prefix, cache)
                (prefix / COMPLETE).touch()
    print(prefix / "bin")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.cmd[0]} failed with exit code {error.returncode}")
