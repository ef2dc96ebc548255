import os

from celery import Celery

PORT = int(os.environ["PORT"])
app = Celery(broker=f"redis://127.0.0.1:{PORT}")
app.conf.update(worker_pool_restarts=True, task_acks_late=True, task_reject_on_worker_lost=True)


def hello(key: str) -> None:
    with app.pool.acquire() as broker:
        broker.default_channel.client.rpush(key, "hello")


app.task(hello, name="tasks.hello")
