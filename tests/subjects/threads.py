"""threads.py KIND: Python contends (gil, lock) or is idle (idle, processes) for two seconds, or waits (deadlock, input)."""

import queue
import socket
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

lock = threading.Lock()
requests, replies = queue.Queue(), queue.Queue()
pool = ThreadPoolExecutor(8)


def compute():
    sum(range(10_000))


def take_turns():
    with lock:
        time.sleep(0.005)
    time.sleep(0.001)


def serve():
    replies.put(requests.get())


def call():
    list(pool.map(time.sleep, [0.002] * 8))
    requests.put(1)
    replies.get()
    time.sleep(0.02)


def cross(first, second, both_hold):
    with first:
        both_hold.wait()
        second.acquire()


def repeat(step):
    while True:
        step()


if sys.argv[1] == "processes":
    with ProcessPoolExecutor(4) as workers:
        for number in range(40):
            workers.submit(abs, number).result()
            time.sleep(0.05)
    sys.exit()

if sys.argv[1] == "deadlock":
    other, both_hold = threading.Lock(), threading.Barrier(2)
    list(pool.map(cross, [lock, other], [other, lock], [both_hold] * 2))

if sys.argv[1] == "input":
    list(pool.map(time.sleep, [0.01] * 8))
    socket.create_server(("127.0.0.1", 0)).accept()

steps = {"gil": [compute] * 3, "lock": [take_turns] * 4, "idle": [serve] * 3 + [call]}
for step in steps[sys.argv[1]]:
    threading.Thread(target=repeat, args=[step], daemon=True).start()
time.sleep(2)
