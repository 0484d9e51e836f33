"""Records a program and prints its output, then its calls, for FileCheck.

usage: trace.py CALLTAPE EMULATOR PROGRAM [ARGS...]

EMULATOR may be empty.

    calls NAME COUNT FILE:LINE
    edge CALLER -> CALLEE COUNT [via POINTER at FILE:LINE]

Both lists are sorted by name. Fails if the program does or events were lost.
"""
import json
import subprocess
import sys
from typing import Any


def view(calltape: str, command: str, tape: str) -> Any:
    return json.loads(subprocess.check_output(
        [calltape, command, "--json", tape]))


def describe_edge(edge: Any) -> str:
    text = f"edge {edge['caller']} -> {edge['callee']} {edge['calls']}"
    if edge["kind"] == "indirect":
        text += " via {via} at {file}:{line}".format(**edge["site"])
    return text


def main(calltape: str, emulator: str, program: str, *arguments: str) -> None:
    tape = program + ".tape"
    subprocess.check_call([calltape, "record", "-o", tape, "--",
                           *emulator.split(), program, *arguments])
    report = view(calltape, "report", tape)
    if report["lost_events"]:
        sys.exit(f"{report['lost_events']} events were lost")
    print(*sorted("calls {name} {calls} {file}:{line}".format(**function)
                  for function in report["functions"]), sep="\n")
    print(*sorted(map(describe_edge, view(calltape, "graph", tape)["edges"])),
          sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
