"""A Celery application on a blocking broker, in ./queue. It queues the tasks named in $TASKS, which all grow.

They write "begin NAME PID" and "end NAME PID" to ./tasks. "short" grows and ends when ./begun exists;
"sleeping" and "joining" grow at once, and end when ./go exists.
"""

import os
import threading
import time

from celery import Celery, signals

app = Celery(broker="filesystem://")
app.conf.broker_transport_options = {"data_folder_in": "queue", "data_folder_out": "queue"}
kept = []


@app.task
def note(event, name):
    with open("tasks", "a") as file:
        file.write(f"{event} {name} {os.getpid()}\n")


def sleep_until(name):
    while not os.path.exists(name):
        time.sleep(0.2)


@app.task
def grow(name):
    note("begin", name)
    if name == "short":
        sleep_until("begun")
    kept.append(b"x" * (100 << 20))
    if name == "sleeping":
        sleep_until("go")
    if name == "joining":
        thread = threading.Thread(target=sleep_until, args=["go"])
        thread.start()
        thread.join()
    note("end", name)


@signals.worker_ready.connect
def queue_work(**_):
    for name in os.environ["TASKS"].split():
        grow.delay(name)
