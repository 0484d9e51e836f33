"""usage: frames.py CALLTAPE TAPE [OPTIONS]

Lists what `calltape stack --json` gives, a frame to a line. The C library
has other frames on each machine, so each run of them is one line, `libc`.
"""
import itertools
import json
import os
import subprocess
import sys

FLAGS = ["inlined", "left_by_tail_call", "after_gap", "line_is_start",
         "may_not_have_begun"]


def describe(frame):
    binary = os.path.basename(frame.get("binary", ""))
    if frame["name"].startswith("<"):
        return frame["name"]
    if binary.startswith("libc.so"):
        return "libc"
    arguments = ", ".join(f"{argument['name']}={argument['value']}"
                          for argument in frame.get("arguments", []))
    words = [frame["name"] + (f"({arguments})" if arguments else ""),
             frame["method"], "traced" if frame["traced"] else "untraced"]
    if frame["line"]:
        words.append(f"{os.path.basename(frame['file'])}:{frame['line']}")
    return " ".join(words + [flag for flag in FLAGS if frame.get(flag)])


def main():
    calltape, *arguments = sys.argv[1:]
    result = json.loads(subprocess.run(
        [calltape, "stack", "--json", *arguments], check=True,
        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout)
    for thread in result["threads"]:
        if not thread["frames"]:
            continue
        print("thread", thread["thread_name"],
              "crashed" if thread["crashed"] else "alive")
        for line, run in itertools.groupby(map(describe, thread["frames"])):
            count = len(list(run))
            print(line + (f" x{count}" if count > 1 and line != "libc" else ""))
        print("complete" if thread["complete"]
              else "incomplete: " + thread["why_incomplete"])
    for problem in result["binary_problems"]:
        print("problem:", problem)


main()
