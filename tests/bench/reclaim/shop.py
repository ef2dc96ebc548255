"""For gunicorn: GET /1,2,3 answers with the value of those orders."""

import json
import os
from collections.abc import Callable
from pathlib import Path

with Path(os.environ["ORDERS"]).open() as lines:
    ORDERS = list(lines)


def application(
    request: dict[str, str], respond: Callable[[str, list[tuple[str, str]]], None]
) -> list[bytes]:
    orders = (json.loads(ORDERS[int(number)]) for number in request["PATH_INFO"][1:].split(","))
    body = b"%d\n" % sum(item["unit_price"] * item["count"] for order in orders for item in order["items"])
    respond("200 OK", [("Content-Length", str(len(body)))])
    return [body]
