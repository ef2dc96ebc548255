"""The log tells workers apart, whatever the kernel calls them."""

import pytest

from harness import HOG
from harness.policies import ABOVE_32M, HEAVY

LONG = "terraform-provider-"


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("names", [("java", "java"), (f"{LONG}aws", f"{LONG}azure")])
def test_each_name_files_its_worker_in_full_and_by_pid(run, trace, work, names):
    for name in set(names):
        (work / name).symlink_to(HOG)
    script = "".join(
        f"{work}/{name} mark=worker{i} await={work}/go {HEAVY} & " for i, name in enumerate(names)
    )
    governor = run(
        "sh", "-c", f"{script}sleep 600", budget="400M", settings={**ABOVE_32M, "recycle.concurrency": 2}
    )
    pids = [trace.wait(f"worker{i}")[0].pid for i in range(2)]
    (work / "go").touch()

    messages = {event["pid"]: event["message"] for event in governor.wait_events("recycle", 2)}
    for pid, name in zip(pids, names, strict=True):
        assert f"recycled worker {pid} ({name}" in messages[pid]
