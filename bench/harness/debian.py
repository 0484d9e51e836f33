"""Programs from Debian's packages, through the machine's own apt sources."""
import shutil
from pathlib import Path

from harness.shell import Failure, attempt, fresh_folder, progress, run


def require(*packages: str) -> None:
    missing = [package for package in packages if not is_installed(package)]
    if missing:
        raise Failure(f"some packages are missing; as root, run: apt-get install {' '.join(missing)}")


def is_installed(package: str) -> bool:
    return attempt(["dpkg-query", "-W", "-f", "${db:Status-Status}", package]).output.startswith("installed")


def upstream_source(package: str, work: Path) -> Path:
    """Unpacks a source package's original tarball, once. Needs no root and leaves apt's settings alone."""
    tree = work / "sources" / package
    if tree.exists():
        return tree
    progress(f"fetching the source of {package}")
    download = fresh_folder(work / "sources" / f"{package}.download")
    unpacked = fresh_folder(download / "tree")
    run(["apt-get", *private_apt_options(work / "apt"), "source", "--download-only", package], download)
    [tarball] = (path for path in download.glob("*.orig.tar.*") if path.suffix != ".asc")
    run(["tar", "--extract", "--no-same-owner", "--strip-components=1", "--file", tarball], unpacked)
    unpacked.rename(tree)
    shutil.rmtree(download)
    return tree


def private_apt_options(folder: Path) -> list[str]:
    """Sets up source lists in `folder` that mirror the machine's Debian lists of binary packages."""
    entries = run(["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)",
                   "Origin: Debian", "Created-By: Packages"]).output.splitlines()
    if not entries:
        raise Failure("apt knows no Debian archive; as root, run: apt-get update")
    for part in ("lists/partial", "parts", "cache"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "sources.list").write_text("".join(f"{entry}\n" for entry in sorted(set(entries))))
    options = [f"-oDir::Etc::SourceList={folder}/sources.list", f"-oDir::Etc::SourceParts={folder}/parts",
               f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}/cache"]
    run(["apt-get", *options, "update"])
    return options
