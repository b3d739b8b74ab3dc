"""What several test folders share."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT.parent / "shared" / "reference"
needs_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="no reference files")

HOSTILE = (
    "[/bold] [/ list[int] \x1b[31m\x1b]52;c;cHduZWQ=\x07 \x9b2J \u202eevil 漢字🙂 "
    "<script>alert(1)</script> =cmd|' /C calc'!A0"
)


def tally_config(agents=4, provider="baseline", **network):
    """A small config for the test world in ``tally.py``."""
    return {
        "simulation": {"seed": 1, "max_planning_rounds": 2},
        "environment": {"name": str(Path(__file__).with_name("tally.py"))},
        "communication_network": {"topology": "path", "num_agents": agents, **network},
        "llm": {"provider": provider},
    }
