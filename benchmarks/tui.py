"""The lab in a real pty at 120x40: first frame, stepping, seeking, liveness, idling and memory.

Harlequin, the yardstick for the first frame, is installed once into the user's cache folder.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import random
import re
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
import venv
from collections.abc import Iterator, Sequence
from pathlib import Path

import platformdirs
import psutil
from long_runs import lengthen

from terrarium_core.log.claim import Claim
from terrarium_core.log.events import Post
from terrarium_core.log.reader import RunReader
from terrarium_core.log.writer import RunWriter
from terrarium_tui import api

COLUMNS, LINES = 120, 40
HARLEQUIN = "harlequin>=2,<3"
STARTS, STEPS, SEEKS, POSTS = 3, 80, 10, 15
QUIET, IDLE_SECONDS = 0.12, 15.0
RIGHT, DOWN = b"\x1b[C", b"\x1b[B"
LAB = [sys.executable, "-m", "terrarium_tui"]

_ESCAPES = re.compile(rb"\x1b\[[0-9;?<>$ ]*[A-Za-z]")

Row = tuple[str, str, str]


class Terminal:
    def __init__(self, command: Sequence[str | Path], home: Path) -> None:
        self._fd, child = os.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("HHHH", LINES, COLUMNS, 0, 0))
        folders = {f"XDG_{kind}_HOME": str(home) for kind in ("DATA", "CONFIG", "STATE", "CACHE")}
        terminal = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "PATH": os.defpath}
        self.started = time.perf_counter()
        self._process = subprocess.Popen(
            command,
            stdin=child,
            stdout=child,
            stderr=child,
            cwd=home,
            env=folders | terminal | {"HOME": str(home), "LANG": "C.UTF-8"},
            start_new_session=True,
        )
        os.close(child)
        self.usage = psutil.Process(self._process.pid)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._fd)

    def send(self, keys: bytes) -> float:
        sent = time.perf_counter()
        os.write(self._fd, keys)
        return sent

    def _read(self, seconds: float) -> bytes:
        return os.read(self._fd, 2**20) if select.select([self._fd], [], [], seconds)[0] else b""

    def wait_for(self, text: str) -> tuple[float, int]:
        """When a text appeared, and the bytes that came up to then."""
        output = b""
        while text.encode() not in _ESCAPES.sub(b"", output):
            if not (more := self._read(30)):
                raise TimeoutError(f"{text!r} never appeared")
            output += more
        return time.perf_counter(), len(output)

    def drain(self, quiet: float = QUIET) -> tuple[float, int]:
        """When the last byte came before a silence, and how many came."""
        last, size = time.perf_counter(), 0
        while more := self._read(quiet):
            last, size = time.perf_counter(), size + len(more)
        return last, size

    def cpu_seconds(self) -> float:
        return sum(self.usage.cpu_times()[:2])


@contextlib.contextmanager
def opened(command: Sequence[str | Path], home: Path, sign: str) -> Iterator[Terminal]:
    with contextlib.closing(Terminal(command, home)) as terminal:
        terminal.wait_for(sign)
        terminal.drain(0.8)
        yield terminal


def first_frame(command: Sequence[str | Path], home: Path, sign: str) -> float:
    times = []
    for _ in range(STARTS):
        with contextlib.closing(Terminal(command, home)) as terminal:
            times.append(terminal.wait_for(sign)[0] - terminal.started)
    return statistics.median(times)


def harlequin() -> Path | None:
    folder = platformdirs.user_cache_path("terrarium-tui") / "harlequin"
    if not (program := folder / "bin" / "harlequin").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([folder / "bin" / "pip", "install", "-q", HARLEQUIN], stdout=sys.stderr)
    return program if program.exists() else None


def p95(seconds: list[float]) -> str:
    return f"{statistics.quantiles(seconds, n=20, method='inclusive')[-1] * 1000:.1f} ms"


def replaying(name: str, path: Path, home: Path, limit: str) -> Iterator[Row]:
    command, digits = [*LAB, "replay", str(path)], len(f"{api.show(path).events:,}")
    yield f"First frame, {name}", f"{first_frame(command, home, 'Timeline'):.2f} s", limit
    with opened(command, home, "Timeline") as terminal:
        waits, sizes, seeks = [], [], []
        for seq in range(2, STEPS + 2):
            sent = terminal.send(RIGHT)
            painted, size = terminal.wait_for(f"REPLAY  {seq:>{digits}}")
            finished, rest = terminal.drain(0.025)
            waits.append((finished if rest else painted) - sent)
            sizes.append(size + rest)
        for column in random.Random(0).sample(range(34, COLUMNS - 14), SEEKS):
            click = f"\x1b[<0;{column};{LINES - 1}"
            sent = terminal.send(f"{click}M{click}m".encode())
            terminal.wait_for("REPLAY")
            seeks.append(terminal.drain()[0] - sent)
        yield f"Key to paint, stepping, p95, {name}", p95(waits), "16 ms"
        yield f"Bytes per step, median, {name}", f"{statistics.median(sizes) / 1000:.1f} KB", "4 KB"
        yield f"Seek anywhere, all panes, p95, {name}", p95(seeks), "50 ms"
        for keys in (b"6", b"7", b"8", b"9", b"]", b"d"):  # Memory counts with every pane used.
            terminal.send(keys)
            terminal.drain(0.25)
        yield f"Memory, {name}", f"{terminal.usage.memory_info().rss / 1e6:.0f} MB", "120 MB"


def live(path: Path, home: Path) -> Iterator[Row]:
    """This process stands in for the worker, so that it knows when each event was written."""
    with RunReader(path) as run:
        summary, board, last = run.summary(), run.setup.boards[0], run.last_seq()
    summary.status, summary.live, author = "running", True, board.members[0]
    claim = Claim.take(path)
    with contextlib.closing(RunWriter(path)) as writer:
        writer.meta("summary", summary)
        writer.flush()
        with opened([*LAB, "attach", str(path)], home, "LIVE") as terminal:
            waits, rng = [], random.Random(0)
            for seq in range(last + 1, last + POSTS + 1):
                writer.event(Post(board.id, author, f"news {seq}", seq=seq, agent=author))
                writer.flush()
                written = time.perf_counter()
                waits.append(terminal.wait_for(f"news {seq}")[0] - written)
                terminal.drain(rng.uniform(0.06, 0.12))
            yield "Event written to event shown, p95, a million events", p95(waits), "100 ms"
            terminal.drain(0.5)
            before, since = terminal.cpu_seconds(), time.perf_counter()
            size = terminal.drain(IDLE_SECONDS)[1]
            share = (terminal.cpu_seconds() - before) / (time.perf_counter() - since)
            yield "Idle, on a live run", f"{size} bytes, {share:.1%} CPU", "0 bytes, under 1% CPU"
    claim.release()


def listing(run: Path, home: Path, limit: str) -> Iterator[Row]:
    (folder := home / "many").mkdir()
    for number in range(10_000):
        os.link(run, folder / f"run-{number}{run.suffix}")
    api.ls(runs_dir=folder)  # The index that any earlier listing would have left.
    command = [*LAB, "--runs-dir", str(folder)]
    yield "First frame, Home with 10,000 runs", f"{first_frame(command, home, 'quit'):.2f} s", limit
    with opened(command, home, "quit") as terminal:
        terminal.send(b"3")
        terminal.drain(3)
        waits = []
        for _ in range(STEPS):
            sent = terminal.send(DOWN)
            waits.append(terminal.wait_for("▌")[0] - sent)
            terminal.drain(0.025)
        yield "Key to paint, p95, 10,000 runs in the list", p95(waits), "16 ms"
        terminal.send(b"/")
        terminal.drain(0.5)
        waits = []
        for key in b"finished seed<9":
            sent = terminal.send(bytes([key]))
            waits.append(terminal.drain()[0] - sent)
        yield "Key to the last paint, p95, filtering 10,000 runs", p95(waits), ""
        terminal.send(b"\r")
        terminal.drain(1)
        yield "Bytes from an idle Home", f"{terminal.drain(IDLE_SECONDS)[1]:,}", "0"


def resting_memory(terminal: Terminal, keys: bytes) -> str:
    """After each key in turn, once the work that it began has ended."""
    for key in keys:
        terminal.send(bytes([key]))
        used = 0.0
        while terminal.cpu_seconds() - used > 0.02:
            used = terminal.cpu_seconds()
            terminal.drain(0.3)
    return f"{terminal.usage.memory_info().rss / 1e6:.0f} MB"


def crowded(topology: str, home: Path) -> Iterator[Row]:
    """The largest team, with every pane used, and then beside the run of another seed."""
    folder, name = home / topology, f"1,024 agents on a {topology} graph"
    team = {"topology": topology, "num_agents": 1024}
    settings = {f"communication_network.{key}": value for key, value in team.items()}
    settings |= {"simulation.pace": 0, "simulation.max_planning_rounds": 1}
    for seed in (1, 2):
        run = api.run("jira_ticket", settings | {"simulation.seed": seed}, runs_dir=folder)
    with opened([*LAB, "attach", run.path, "--runs-dir", folder], home, "Timeline") as terminal:
        yield f"Memory, {name}", resting_memory(terminal, b"12d45]6789]"), "150 MB"
        resting_memory(terminal, b"c\r")
        terminal.send(b"2")
        terminal.wait_for("played by")
        yield f"Memory, comparing two runs of {name}", resting_memory(terminal, b"345679"), "300 MB"


def measure(home: Path) -> Iterator[Row]:
    limit = "half of Harlequin's"
    if (program := harlequin()) is None:
        yield "First frame, Harlequin", "not measured: it could not be installed", ""
    else:
        yardstick = first_frame([program], home, "Query Editor")
        limit = f"{yardstick / 2:.2f} s"
        yield "First frame, Harlequin", f"{yardstick:.2f} s", ""
    real = Path(api.run("jira_ticket", {"simulation.pace": 0}, runs_dir=home).path)
    small = lengthen(real, home / "small.terrarium", 1000)
    yield from replaying("a thousand events", small, home, limit)
    wide = lengthen(real, home / "wide.terrarium", 50_000, rows=100_000, post_chars=5_000_000)
    yield from replaying("a 100,000-row table and a 5 MB post", wide, home, limit)
    long = lengthen(real, home / "long.terrarium", 1_000_000)
    yield from replaying("a million events", long, home, limit)
    yield from live(long, home)
    yield from listing(real, home, limit)
    for topology in ("watts_strogatz", "complete"):
        yield from crowded(topology, home)


def main() -> None:
    print("| Work | Measured | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for row in measure(Path(folder)):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
