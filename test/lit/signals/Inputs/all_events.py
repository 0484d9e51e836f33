"""Reads the output of `calltape info --json`, and prints the number of kept and lost events together."""
import json
import sys

info = json.load(sys.stdin)
print(info["events"] + info["lost_events"])
