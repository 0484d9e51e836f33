"""Checks a snapshot of live.c: no round is torn, and the loss is exact.

usage: rounds.py CALLTAPE TAPE
"""
import json
import subprocess
import sys

STEPS = 50
# Those of main, and those of the worker before its first round.
OTHER_EVENTS = 100


def view(*command):
    return json.loads(subprocess.check_output(
        [sys.argv[1], *command, "--json", sys.argv[2]]))


def counters(value):
    if isinstance(value, dict):
        if "counter" in value:
            yield int(value["value"])
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from counters(item)


rounds = list(counters(view("replay")))
assert rounds == list(range(rounds[0], rounds[-1] + 1)), "rounds are missing"
steps = sum(function["calls"] for function in view("report")["functions"]
            if function["name"] == "step")
assert abs(steps - STEPS * len(rounds)) <= 2 * STEPS, (steps, len(rounds))
info = view("info")
assert not info["damaged"]
events = info["events"] + info["lost_events"]
per_round = 2 * STEPS
assert 0 <= events - per_round * rounds[-1] <= 2 * per_round + OTHER_EVENTS, (
    events, rounds[-1])
print("whole rounds,", "some" if info["lost_events"] else "none", "lost")
