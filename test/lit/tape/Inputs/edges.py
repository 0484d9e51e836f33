"""Prints who called whom in some tapes, and all that went wrong.

usage: edges.py CALLTAPE [--any-caller NAME]... [--endings] TAPE...

    CALLER -> CALLEE COUNT      sorted by callee; the caller may be (none)
    ending HOW [in STACK]       one for each process, sorted
    lost COUNT                  unless it is 0
    problem SENTENCE

--any-caller adds up the callers of a function, such as a signal handler, as *.
"""
import argparse
import collections
import json
import subprocess
from typing import Any


def describe_ending(ending: Any) -> str:
    how = ending.get("signal_name") or ending["kind"]
    if ending.get("status") is not None:
        how += f" {ending['status']}"
    stack = " <- ".join(ending.get("stack", []))
    return f"ending {how} in {stack}" if stack else f"ending {how}"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("calltape")
    parser.add_argument("--any-caller", action="append", default=[])
    parser.add_argument("--endings", action="store_true")
    parser.add_argument("tapes", nargs="+")
    options = parser.parse_args()

    def view(command: str) -> Any:
        return json.loads(subprocess.check_output(
            [options.calltape, command, "--json", *options.tapes]))

    graph = view("graph")
    counts: collections.Counter[tuple[str, str]] = collections.Counter()
    for edge in graph["edges"]:
        callee = edge["callee"]
        caller = "*" if callee in options.any_caller else edge["caller"]
        counts[callee, caller or "(none)"] += edge["calls"]
    for (callee, caller), count in sorted(counts.items()):
        print(caller, "->", callee, count)
    if options.endings:
        for line in sorted(describe_ending(process["ending"])
                           for process in view("report")["processes"]):
            print(line)
    if graph["lost_events"]:
        print("lost", graph["lost_events"])
    for problem in graph["problems"]:
        print("problem", problem)


if __name__ == "__main__":
    main()
