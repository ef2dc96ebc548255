"""A Celery application that queues its own work: one long task and many short ones, all of which leak.

It uses the broker at ./redis.sock, and writes "begin NAME PID" and "end NAME PID" to ./tasks.
"""

import os
import time

from celery import Celery, signals

SHORT_TASKS = 80

app = Celery(broker=f"redis+socket://{os.getcwd()}/redis.sock")
app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True)
kept = []


def note(event, name):
    with open("tasks", "a") as file:
        file.write(f"{event} {name} {os.getpid()}\n")


@app.task
def long():
    note("begin", "long")
    kept.append(b"x" * (60 << 20))
    while not os.path.exists("go"):
        time.sleep(0.5)
    note("end", "long")


@app.task
def short(number):
    note("begin", number)
    kept.append(b"x" * (1 << 20))
    note("end", number)


@signals.worker_ready.connect
def queue_work(**_):
    long.delay()
    for number in range(SHORT_TASKS):
        short.delay(number)
