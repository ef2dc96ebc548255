"""Images that hold the given files and nothing else: no shell, no /tmp and no /etc."""

import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

HERE = Path(__file__).resolve().parent
PYTHON = ["/usr/bin/python3", "-I", "-S"]
NODE = "/usr/bin/node"

# Debian keeps some of Node's own modules outside the program.
NODE_MODULES = ["acorn", "acorn-walk", "cjs-module-lexer", "undici"]
LIST_MODULES = """
import sys
sys.path.append(sys.argv[1])
import server
for name, module in sys.modules.items():
    for key in "__file__", "__cached__":
        if name != "server" and getattr(module, key, None):
            print(getattr(module, key))
"""


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def with_libraries(files: Iterable[str]) -> list[str]:
    present = [name for name in files if Path(name).exists()]
    programs = [name for name in present if name.endswith(".so") or "/bin/" in name]
    return sorted({*present, *re.findall(r"(/\S+) \(0x", output("ldd", *programs))})


def python_runtime() -> list[str]:
    return with_libraries([PYTHON[0], *output(*PYTHON, "-B", "-c", LIST_MODULES, HERE).split()])


def node_runtime() -> list[str]:
    return with_libraries([NODE, *(f"/usr/share/nodejs/{name}" for name in NODE_MODULES)])


def build(name: str, top: list[Path], runtime: list[str]) -> None:
    """`top` goes to the image's root, and each file of `runtime` keeps its path."""
    archive = Path(f"/tmp/{name}.tar")
    places = [word for file in top for word in ("-C", str(file.parent), file.name)]
    places += ["-C", "/", *(file[1:] for file in runtime)] if runtime else []
    output("tar", "-chf", archive, "--hard-dereference", *places)
    entry = ["--change", 'ENTRYPOINT=["/memgov","run","--set","recycle.method=restart"]']
    output("podman", "import", "--quiet", *entry, archive, name)
    archive.unlink()
