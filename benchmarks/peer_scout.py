"""Inspect Scout's side of ``scan.py``. It runs in its own environment, and prints a count."""

from __future__ import annotations

import argparse
import asyncio
import json
from pathlib import Path

import inspect_scout as scout
from inspect_ai.model import messages_from_openai


async def load(file: Path, database: str) -> int:
    runs = map(json.loads, file.read_text().splitlines())
    transcripts = [
        scout.Transcript(transcript_id=str(n), messages=await messages_from_openai(run["traj"]))
        for n, run in enumerate(runs)
    ]
    async with scout.transcripts_db(database) as store:
        await store.insert(transcripts)
    return len(transcripts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["import", "match"])
    parser.add_argument("what", help="A file of JSON Lines to import, or a pattern to match.")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    database = str(args.folder / "transcripts")
    if args.step == "import":
        print(asyncio.run(load(Path(args.what), database)))
        return
    status = scout.scan(
        {"found": scout.grep_scanner(args.what, regex=True)},
        scout.transcripts_from(database),
        scans=str(args.folder / "scans"),
        max_processes=1,
        display="none",
    )
    print(status.summary.scanners["found"].scans)


if __name__ == "__main__":
    main()
