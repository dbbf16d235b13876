"""Sets up .venv with nothing but Python, then runs a task in it: demo, test or lint."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# For each task, the extras that it needs and its commands. Further arguments go to the last.
TASKS = {
    "demo": ("", [["scripts/demo.py"]]),
    "test": ("[test]", [["-m", "pytest", "-n", "auto", "--maxprocesses", "4"]]),
    "lint": (
        "[test,lint]",
        [
            ["-m", "ruff", "check", "."],
            ["-m", "ruff", "format", "--check", "."],
            ["-c", "from importlinter.cli import lint_imports_command as run; run()"],
            ["-m", "mypy"],
        ],
    ),
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(f"usage: python scripts/run.py {{{','.join(TASKS)}}} [ARGUMENT...]")
    extras, commands = TASKS[sys.argv[1]]
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    print("Installing lodmesh in .venv", flush=True)
    install = ["-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
    for command in [install, *commands[:-1], commands[-1] + sys.argv[2:]]:
        if status := subprocess.call([PYTHON, *command], cwd=ROOT):
            sys.exit(status)


if __name__ == "__main__":
    main()
