"""Run a command, and write its seconds, CPU seconds and peak bytes to the file named first.

Linux starts a child's peak memory at its parent's, so the parent has to be as small as this one.
"""

import os
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    wall = time.perf_counter() - started
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(report, "w") as file:  # noqa: PTH123 - pathlib would add to the floor.
        print(wall, usage.ru_utime + usage.ru_stime, peak, file=file)
    sys.exit(os.waitstatus_to_exitcode(status))
