"""Runs, as they are written, the manual's commands that `make test` can only check."""

from __future__ import annotations

import os
import pathlib
import subprocess
import sys

import pages
from clusters import SOURCE

REGISTRY = "registry.example.com"


def follow(need: pages.Need, stand_ins: dict[str, str], cwd: pathlib.Path = SOURCE, **variables: str) -> str:
    """Runs the blocks that have this need, with shell functions in place of some programs. Returns their output."""
    blocks = [block for block in pages.blocks("sh", "console") if block.need() == need]
    assert blocks, f"no command needs {need}"
    functions = "".join(f"{name}() {{\n{body}\n}}\n" for name, body in stand_ins.items())
    environment = {**os.environ, "REGISTRY": REGISTRY, **variables}
    output = ""
    # What uninstalls goes last.
    for block in sorted(blocks, key=lambda block: "uninstall" in block.text):
        print(f"\n{block.where}:\n{block.script()}", file=sys.stderr)
        # `a && b` does not stop a shell when a fails.
        script = f"set -euo pipefail\n{functions}{block.script().replace(' && ', '; ')}"
        done = subprocess.run(
            ["bash", "-c", script], cwd=cwd, env=environment, stdout=subprocess.PIPE, text=True, check=False
        )
        assert done.returncode == 0, f"{block.where} failed:\n{done.stdout}"
        output += done.stdout
    return output
