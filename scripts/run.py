"""Sets up .venv with nothing but Python, then runs a task in it: demo, test or lint.

Any Python from 3.6 can start this, so that it can find the right one or say what to install.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
PINNED = (ROOT / ".python-version").read_text().strip()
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
_IDENTIFY = "import os, sys; print(ascii([os.path.realpath(sys.base_prefix), sys.version]))"


def identity(*python: str) -> bytes:
    """The installation behind a command or an environment. Empty if it does not run."""
    try:
        return subprocess.check_output(
            [*python, "-c", _IDENTIFY], cwd=ROOT, stderr=subprocess.DEVNULL
        )
    except (OSError, subprocess.CalledProcessError):
        return b""


def chosen_python() -> "list[str]":
    """The command of the pinned Python, or else of this one if it is newer."""
    running, pinned = sys.version_info[:2], tuple(map(int, PINNED.split(".")))
    if running != pinned:
        for command in ([f"python{PINNED}"], ["py", f"-{PINNED}"]):
            if identity(*command):
                return command
    if running < pinned:
        sys.exit(f"Install Python {PINNED}: lodmesh cannot run on {running[0]}.{running[1]}.")
    return [sys.executable]


def make_venv(python: "list[str]") -> None:
    has_pip = any(Path(PYTHON).parent.glob("pip*"))
    if not has_pip or identity(PYTHON) != identity(*python):
        if VENV.is_symlink():  # what it points to is not ours to clear
            VENV.unlink()
        call([*python, "-m", "venv", "--clear", str(VENV)])


def call(command: "list[str]") -> None:
    status = subprocess.call(command, cwd=ROOT)
    if status:
        sys.exit(status)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(f"usage: python scripts/run.py {{{','.join(TASKS)}}} [ARGUMENT...]")
    extras, commands = TASKS[sys.argv[1]]
    make_venv(chosen_python())
    print("Installing lodmesh in .venv", flush=True)
    install = ["-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
    for command in [install, *commands[:-1], commands[-1] + sys.argv[2:]]:
        call([PYTHON, *command])


if __name__ == "__main__":
    main()
