"""Reads emulated.txt, for lit's configuration."""
from fnmatch import fnmatch
from pathlib import Path


def tests_of(name, params):
    """The paths that the suite of this name runs."""
    tests = []
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        test, *suites = line.partition("#")[0].split() or [None]
        if "*" in suites:
            suites += ["*-gcc", "aarch64"]
            suites.remove("*")
        if test and ("all" in params or any(
                fnmatch(name, f"{suite}*-lto") for suite in suites)):
            tests.append(Path(test))
    return tests
