"""ledger.py JOB ARGUMENTS...: jobs of fixed work, in the current folder, for the gate to judge."""

import os
import sqlite3
import sys


def insert(journal_mode, synchronous, rows_per_commit):
    db = sqlite3.connect("ledger.db")
    db.execute(f"pragma journal_mode = {journal_mode}")
    db.execute(f"pragma synchronous = {synchronous}")
    db.execute("create table entries (note blob)")
    for row in range(1, 81):
        db.execute("insert into entries values (randomblob(600))")
        if row % int(rows_per_commit) == 0:
            db.commit()
    db.close()


def look_up(index):
    db = sqlite3.connect("ledger.db")
    db.execute("create table entries (account integer, amount integer)")
    db.executemany("insert into entries values (?, ?)", ((n % 5000, n) for n in range(20_000)))
    if index == "indexed":
        db.execute("create index by_account on entries (account)")
    db.commit()
    for account in range(400):
        db.execute("select sum(amount) from entries where account = ?", (account,)).fetchall()


def export(mib, syncs):
    pieces = int(mib) * 32
    with open("export.csv", "wb", buffering=0) as file:
        for piece in range(1, pieces + 1):
            file.write(bytes(1 << 15))
            if piece * int(syncs) % pieces < int(syncs):
                os.fdatasync(file)


{"insert": insert, "look-up": look_up, "export": export}[sys.argv[1]](*sys.argv[2:])
