"""usage: peak_memory.py MEGABYTES COMMAND...: fails if it needs more."""
import resource
import subprocess
import sys

subprocess.check_call(sys.argv[2:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
if peak > int(sys.argv[1]):
    sys.exit(f"the command needed {peak} MB")
