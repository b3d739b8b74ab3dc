"""A process that starts a program, and ends it with all that it has started.

It does so when the program exits, and when its own standard input closes, which the system sees to
even if the worker is killed. It is run as a script, so it imports nothing of the lab's.
"""

import contextlib
import os
import select
import signal
import sys
import time

GRACE_SECONDS = 1.0
CANNOT_START = 127
_ADOPT_ORPHANS = 36  # Linux's PR_SET_CHILD_SUBREAPER.


def main(executable: str, command: list[str]) -> int:
    if not os.read(0, 1):  # Until the worker says go, it may yet kill this process.
        return CANNOT_START
    if sys.platform == "linux":  # A helper that leaves its parent and session then stays in reach.
        import ctypes

        ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1, 0, 0, 0)
    signals, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    try:
        program = os.posix_spawn(
            executable,
            command,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setpgroup=0,
            setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],
        )
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return CANNOT_START
    status = _wait(program, signals)
    _end_all(program)
    return status if status >= 0 else 128 - status


def _wait(program: int, signals: int) -> int:
    """The program's exit status. Once it is told to end, it has a moment to do so in order."""
    deadline = None
    while not (ended := os.waitpid(program, os.WNOHANG))[0]:
        if deadline is None:
            ready = select.select([0, signals], [], [])[0]
            if 0 in ready or signal.SIGTERM in os.read(signals, 512):
                _signal_group(program, signal.SIGTERM)
                deadline = time.monotonic() + GRACE_SECONDS
        elif select.select([signals], [], [], max(0, deadline - time.monotonic()))[0]:
            os.read(signals, 512)
        else:
            return -signal.SIGKILL
    return os.waitstatus_to_exitcode(ended[1])


def _end_all(program: int) -> None:
    with contextlib.suppress(ChildProcessError):  # There is no child left.
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                _kill_descendants()
                time.sleep(0.005)
    _signal_group(program, signal.SIGKILL)


def _kill_descendants() -> None:
    if "psutil" not in sys.modules:  # Packages are put on the path only now, for a quick start.
        import site

        site.main()
    import psutil

    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def _signal_group(program: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(program, number)


if __name__ == "__main__":
    os._exit(main(sys.argv[1], sys.argv[2:]))
