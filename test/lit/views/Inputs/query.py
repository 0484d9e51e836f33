"""Parses standard input as strict UTF-8 JSON and prints each argument, a Python expression over its keys."""
import json
import sys

document = json.loads(sys.stdin.buffer.read().decode("utf-8"))
by_name = {function["name"]: function for function in document.get("functions", [])}
for expression in sys.argv[1:]:
    print(ascii(eval(expression, {**document, "by_name": by_name})))
