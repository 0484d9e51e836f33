"""Checks that `record --slow` times each call as the reader does.

usage: agree.py CALLTAPE PATTERN PROGRAM [ARGS...]

Every call is over the limit and every event is kept, so one tape has both.
"""
import fnmatch
import json
import math
import subprocess
import sys

MOST_CALLS = 8000
ROUNDING_NS = 3

calltape, pattern, *command = sys.argv[1:]
tape = command[0] + ".tape"
subprocess.run([calltape, "record", "-o", tape, "--exact", "--ring", "1G",
                "--slow", pattern + ">0", "--worst", "1000000", "--",
                *command], stdout=subprocess.DEVNULL, check=True)


def view(*words):
    return json.loads(subprocess.check_output(
        [calltape, *words, "--json", tape]))


def outermost_calls(calls):
    stack = []
    for call in calls:
        if "duration_ns" in call and "name" in call:
            del stack[call["depth"]:]
            if call["name"] not in stack:
                yield call
            stack.append(call["name"])


def agrees(call, found):
    # Nothing shows when untraced code caught an exception, and the reader
    # ends the laps of a cycle of tail calls early.
    least = 0 if call["end"] == "thrown" else call["duration_ns"]
    most = math.inf if call["start"] == "tail_called" else call["duration_ns"]
    return found and least - ROUNDING_NS <= found <= most + ROUNDING_NS


slow = sorted(view("info")["slow_calls"],
              key=lambda call: call["begin_ns"])[:MOST_CALLS]
until = slow[-1]["begin_ns"]
timed = {(call["name"], call["begin_ns"] + error): call["duration_ns"]
         for call in slow for error in range(-ROUNDING_NS, ROUNDING_NS)}
checked = 0
for thread in view("replay", "--no-fold", f"--time=..{until}ns")["threads"]:
    for call in outermost_calls(thread["calls"]):
        if (fnmatch.fnmatch(call["name"], pattern)
                and ROUNDING_NS < call["duration_ns"]
                < until - call["begin_ns"] - ROUNDING_NS
                and call["start"] in ("called", "tail_called")
                and call["end"] in ("returned", "thrown")):
            checked += 1
            found = timed.get((call["name"], call["begin_ns"]))
            if not agrees(call, found):
                print("--slow has", found, "ns for", call)
print(checked, "calls agree")
