from collections.abc import Callable


def application(_: object, start_response: Callable[..., object]) -> list[bytes]:
    heap = b"x" * (1 << 20)
    start_response("200 OK", [("Content-Length", "5")])
    return [b"hello" if heap else b""]
