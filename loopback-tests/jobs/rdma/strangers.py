"""usage: strangers.py PID FILE

Pesters the one TCP port on which a rank listens, creates FILE, and stays until the rank has gone.
"""

import os
import random
import resource
import select
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

pid, go = int(sys.argv[1]), Path(sys.argv[2])
rank = os.pidfd_open(pid)
listeners = subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
(address,) = (line.split()[3] for line in listeners if f"pid={pid}," in line)
host, _, port = address.rpartition(":")

resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
junk = [random.Random(seed).randbytes(5000) for seed in range(30)]
strangers = []
for words in junk + [words[:3] for words in junk] + [b""] * 1000:
    strangers.append(socket.create_connection((host.strip("[]"), int(port)), 60))
    with suppress(ConnectionError):
        strangers[-1].sendall(words)
print(len(strangers), "strangers", flush=True)
go.touch()
select.select([rank], [], [], 60)
