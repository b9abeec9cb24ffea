"""threads.py gil|lock|idle|processes: Python contends, or waits for work, for two seconds."""

import queue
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


def repeat(step):
    while True:
        step()


if sys.argv[1] == "processes":
    with ProcessPoolExecutor(4) as workers:
        for number in range(40):
            workers.submit(abs, number).result()
            time.sleep(0.05)
    sys.exit()

steps = {"gil": [compute] * 3, "lock": [take_turns] * 4, "idle": [serve] * 3 + [call]}
for step in steps[sys.argv[1]]:
    threading.Thread(target=repeat, args=[step], daemon=True).start()
time.sleep(2)
