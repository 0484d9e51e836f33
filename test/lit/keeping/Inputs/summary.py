"""Prints what a tape of `record --slow`, `--ring` or `snapshot` holds.

usage: summary.py CALLTAPE TAPE

    slow NAME MILLISECONDS      one for each slow call, sorted
    calls NAME COUNT            sorted
    events KEPT + LOST = SUM
    ending KIND                 one for each process, sorted
    damaged                     if it is
"""
import json
import subprocess
import sys


def view(command):
    return json.loads(subprocess.check_output(
        [sys.argv[1], command, "--json", sys.argv[2]]))


info, report = view("info"), view("report")
for name, ns in sorted((call["name"], call["duration_ns"])
                       for call in info.get("slow_calls", [])):
    print("slow", name, round(ns / 1e6))
for name, calls in sorted((function["name"], function["calls"])
                          for function in report["functions"]):
    if calls:
        print("calls", name, calls)
kept, lost = info["events"], info["lost_events"]
print("events", kept, "+", lost, "=", kept + lost)
for kind in sorted(process["ending"].get("signal_name")
                   or process["ending"]["kind"]
                   for process in report["processes"]):
    print("ending", kind)
if info["damaged"]:
    print("damaged")
