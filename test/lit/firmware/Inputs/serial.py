"""Sends a file to a command through a terminal, as a board's serial port does.

usage: serial.py FILE COMMAND...

The command gets the device as its last argument. Fails unless the command
leaves the device's settings as they were, and sends nothing back.
"""
import os
import select
import subprocess
import sys
import termios
import threading
import time
from pathlib import Path

board, device = os.openpty()
settings = termios.tcgetattr(device)
child = subprocess.Popen(sys.argv[2:] + [os.ttyname(device)])
try:
    deadline = time.monotonic() + 60
    while termios.tcgetattr(device) == settings and child.poll() is None:
        assert time.monotonic() < deadline, "the device was not set up"
        time.sleep(0.01)
    # The command need not read all of it.
    data = Path(sys.argv[1]).read_bytes()
    threading.Thread(target=os.write, args=(board, data), daemon=True).start()
    status = child.wait(60)
finally:
    child.kill()
assert termios.tcgetattr(device) == settings
assert status != 0 or not select.select([board], [], [], 0)[0]
sys.exit(status)
