"""Fails unless the replay on stdin has each of odd_sizes.c's texts, whole."""
import json
import sys

rows = json.load(sys.stdin)["threads"][0]["calls"]
texts = ["x" * length for length in range(64)]
assert [row["text"] for row in rows if row["kind"] == "mark"] == texts
assert [row["arguments"][0]["value"] for row in rows
        if row.get("name") == "take"] == texts
