"""A tiny world for engine tests: each agent picks a number, and scores it if nobody else did."""

from collections import Counter
from typing import Annotated

from terrarium_core.config.section import Section
from terrarium_core.errors import ToolError
from terrarium_core.log.events import Score
from terrarium_core.world.base import World
from terrarium_core.world.policy import Move
from terrarium_core.world.tools import Call, tool


class TallySettings(Section):
    public: bool = False


class Tally(World):
    name = "tally"
    Settings = TallySettings
    schema = """
        CREATE TABLE picks (agent TEXT PRIMARY KEY, secret INTEGER, pick INTEGER);
        CREATE TABLE marks (agent TEXT, number INTEGER, weight REAL, PRIMARY KEY (agent, number));
    """

    @property
    def isolated(self):
        return not self.settings.public

    def populate(self, db, draw):
        secrets = [{"agent": name, "secret": draw.rng.randrange(10**9)} for name in draw.names]
        db.insert_many("picks", secrets)
        return draw.names

    def rules(self, db):
        return "Pick a number from 1 to 9 that nobody else picks."

    def view(self, db, agent):
        view = db.get("picks", agent)
        if self.settings.public:
            view["all"] = [row["pick"] for row in db.rows("picks")]
        return view

    @tool(action=True)
    def pick(self, call: Call, number: Annotated[int, "From 1 to 9."]):
        """Pick your number."""
        call.db.update("picks", call.agent, {"pick": number})
        if not 1 <= number <= 9:  # After the write, so that tests see it rolled back.
            raise ToolError("pick from 1 to 9")
        return {"picked": number}

    @tool()
    def toggle(self, call: Call, number: int):
        """Add a mark, or take it away."""
        if call.db.get("marks", (call.agent, number)):
            call.db.delete("marks", (call.agent, number))
        else:
            call.db.insert("marks", {"agent": call.agent, "number": number, "weight": 0.1 + 0.2})
        return "done"

    def allowed_values(self, db, agent, tool):
        return {"number": list(range(1, 10))} if tool == "pick" else {}

    def score(self, db, history):
        picks = {row["agent"]: row["pick"] for row in db.rows("picks")}
        taken = Counter(picks.values())
        rewards = {a: float(n) if n and taken[n] == 1 else 0.0 for a, n in picks.items()}
        return Score(sum(rewards.values()), rewards, complete=None not in taken)

    def policy(self, name):
        return claim_a_free_number if name == "baseline" else None


def claim_a_free_number(seen):
    heard = {e.text[-1:] for board in seen.boards.values() for e in board if e.sender != seen.agent}
    number = next((n for n in range(9, 0, -1) if str(n) not in heard), 1)
    if seen.phase == "execution":
        return Move([("pick", {"number": number})])
    posts = [{"message": f"I want {number}", "blackboard_id": board.id} for board in seen.boards]
    return Move([("post_message", post) for post in posts])
