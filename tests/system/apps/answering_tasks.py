"""A Celery task that keeps 1 MiB, and then answers on a list."""

import os
import time

import redis
from celery import Celery

app = Celery(broker=os.environ["REDIS_URL"])
app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True)
kept = []


@app.task(name="leak")
def leak(key):
    kept.append(b"x" * (1 << 20))
    time.sleep(0.04)
    redis.Redis.from_url(os.environ["REDIS_URL"]).rpush(key, "ok")
