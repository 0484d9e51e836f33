"""Serves a file on a loopback port to a command, and does not hang up.

usage: serve.py FILE [--interrupt] COMMAND...

The command gets tcp://127.0.0.1:PORT as its last argument. With --interrupt
it gets SIGINT once it has read all of the file.
"""
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path


def has_read_all(connection):
    """Whether the kernel holds no bytes for either end."""
    port = f":{connection.getpeername()[1]:04X} "
    rows = Path("/proc/net/tcp").read_text().splitlines()
    return all("00000000:00000000 " in row[37:55]
               for row in rows if port in row)


data = Path(sys.argv[1]).read_bytes()
interrupt = sys.argv[2] == "--interrupt"
with socket.create_server(("127.0.0.1", 0)) as server:
    server.settimeout(60)
    child = subprocess.Popen(sys.argv[3 if interrupt else 2:]
                             + [f"tcp://127.0.0.1:{server.getsockname()[1]}"])
    connection, _ = server.accept()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for start in range(0, len(data), 333):
        connection.sendall(data[start:start + 333])
    if interrupt:
        while not has_read_all(connection):
            time.sleep(0.01)
        child.send_signal(signal.SIGINT)
    sys.exit(child.wait(60))
