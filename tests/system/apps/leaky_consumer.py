"""Takes jobs from a list in Redis, and keeps 1 MiB of each. On TERM it finishes its job, and exits with 0."""

import os
import signal
import time

import redis

queue = redis.Redis.from_url(os.environ["REDIS_URL"])
kept = []
stopping = []
signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))
while not stopping:
    if job := queue.blpop("jobs", 1):
        kept.append(b"x" * (1 << 20))
        time.sleep(0.04)
        queue.rpush(job[1], "ok")
