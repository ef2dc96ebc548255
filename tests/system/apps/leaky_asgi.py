"""An ASGI application that keeps 1 MiB of each request."""

import asyncio

kept = []


async def app(scope, receive, send):
    kept.append(b"x" * (1 << 20))
    await asyncio.sleep(0.04)
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"3")]})
    await send({"type": "http.response.body", "body": b"ok\n"})
