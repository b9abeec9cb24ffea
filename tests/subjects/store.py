"""store.py KIND FOLDER RATE: makes RATE changes a second to a store in FOLDER, until it is killed.

Each line of output has a change's end in microseconds since the epoch, and its latency.
"""

import errno
import os
import random
import socket
import sqlite3
import sys
import time


def sqlite(folder, mode):
    db = sqlite3.connect(f"{folder}/ledger.db", isolation_level=None)
    db.execute(f"pragma journal_mode = {mode}")
    db.execute("pragma synchronous = full")
    db.execute("create table entries (note blob)")
    return lambda: db.execute("insert into entries values (randomblob(600))")


def redis(folder):
    server = socket.socket(socket.AF_UNIX)
    server.connect(f"{folder}/socket")
    return lambda: (server.sendall(b"incr visits\r\n"), server.recv(64))


def lmdb(folder):
    # Only the benchmark installs it.
    import lmdb

    db = lmdb.open(f"{folder}/ledger.mdb", map_size=1 << 28)

    def put():
        with db.begin(write=True) as transaction:
            transaction.put(random.randbytes(8), random.randbytes(600))

    return put


def log(folder):
    file = os.open(f"{folder}/events.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def append():
        # At a cgroup v1 memory limit that kills nothing, a write can fail for want of a page.
        while True:
            try:
                return os.write(file, bytes(1 << 17))
            except OSError as error:
                if error.errno != errno.ENOMEM:
                    raise

    return append


kind, folder, rate = sys.argv[1:]
stores = {"redis": redis, "lmdb": lmdb, "log": log}
change = stores.get(kind, lambda folder: sqlite(folder, kind))(folder)
while True:
    time.sleep(random.expovariate(float(rate)))
    start = time.time()
    change()
    end = time.time()
    print(int(end * 1e6), int((end - start) * 1e6), flush=True)
