"""Cuts and damages a tape in many places, and checks what `report` says.

usage: spoil.py CALLTAPE TAPE
"""
import json
import subprocess
import sys
from pathlib import Path

PLACES = 25

calltape, tape = sys.argv[1:]
whole = Path(tape).read_bytes()
spoiled = Path(tape + ".spoiled")


def report(path: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([calltape, "report", "--json", path],
                          capture_output=True, text=True)


def counts(text: str) -> dict[str, int]:
    return {row["name"]: row["calls"] for row in json.loads(text)["functions"]}


def check(what: str, content: bytes, causes: list[str]) -> None:
    spoiled.write_bytes(content)
    result = report(spoiled)
    assert result.returncode in (0, 1), (what, result)
    assert any(cause in result.stderr for cause in causes), (what, result)
    if result.returncode == 0:
        assert json.loads(result.stdout)["damaged"], (what, result)
        for name, calls in counts(result.stdout).items():
            assert calls <= truth[name], (what, result)


truth = counts(report(Path(tape)).stdout)
for place in [*range(1, len(whole), len(whole) // PLACES), len(whole) - 1]:
    check(f"cut at {place}", whole[:place], ["cut short"])
    flipped = whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1:]
    check(f"flip at {place}", flipped, ["damaged", "cut short"])
