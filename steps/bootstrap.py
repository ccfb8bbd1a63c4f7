"""Let a script in steps/ or local/ run without `. ./path.sh`. Each script imports this module before any other.

If the recipe's environment is not set, the script is started again under path.sh. Any python3 on the PATH may be the
first to run this file, so it keeps to the syntax of Python 3.6. local/bootstrap.py links here.
"""

import os
import signal
import sys
from importlib.machinery import PathFinder

ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
STEPS, LOCAL = (os.path.realpath(os.path.join(ROOT, name)) for name in ("steps", "local"))
RESTARTED = "EIGENVOX_RESTARTED"
# path.sh gets neither the script's input nor its output, which may be archives in a pipe.
RESTART = '. "$1" </dev/null >&2 && shift && exec python3 "$@"'


def is_recipe_script() -> bool:
    """Whether the running program is one of the recipe's scripts. Other programs may import those as modules."""
    program = getattr(sys.modules["__main__"], "__file__", "")
    return bool(program) and os.path.dirname(os.path.realpath(program)) in (STEPS, LOCAL)


def is_environment_set() -> bool:
    """Whether path.sh has been sourced, and this Python has the recipe's packages."""
    directories = [os.path.realpath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    return STEPS in directories and PathFinder.find_spec("python_speech_features") is not None


def exit_quietly_on_ctrl_c() -> None:
    """Print no traceback after Ctrl-C, even if an interrupted import has turned it into another error."""

    def interrupt(*_: object) -> None:
        sys.excepthook = lambda *_: sys.exit(130)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # A background job ignores Ctrl-C.
        signal.signal(signal.SIGINT, interrupt)


if is_recipe_script():
    exit_quietly_on_ctrl_c()
    if not os.environ.pop(RESTARTED, "") and not is_environment_set():
        os.environ[RESTARTED] = "1"
        os.execvp("bash", ["bash", "-c", RESTART, "bash", os.path.join(ROOT, "path.sh"), "--", *sys.argv])
