"""Where the tests are running, and where the programs are."""

import os
from pathlib import Path

IN_GUEST = os.environ.get("MEMGOV_GUEST") == "1"
CHECKOUT = Path(__file__).resolve().parents[3]
BUILD = CHECKOUT / os.environ.get("BUILD", "build")
MEMGOV = "/usr/local/bin/memgov" if IN_GUEST else str(BUILD / "memgov")
HOG = str(BUILD / "tests/hog")
POOL = str(BUILD / "tests/pool")
