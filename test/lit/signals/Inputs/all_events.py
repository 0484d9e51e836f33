"""Reads `calltape info --json` and prints the events kept and lost."""
import json
import sys

info = json.load(sys.stdin)
print("kept", info["events"], "lost", info["lost_events"])
