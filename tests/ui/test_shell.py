"""What holds on every screen: rebound keys, themes, odd terminals and files that change."""

from support.watching import events_of, tally_run, watching
from terrarium_tui.ui.preferences import config_folder


async def test_a_key_moves_from_one_action_of_a_run_to_another():
    config_folder().mkdir(parents=True)
    (config_folder() / "keys.yaml").write_text("run.next_write: f\nrun.follow: []\nrun.reset: []")
    run = tally_run()
    async with watching(run) as viewer:
        await viewer.press("w", "f", "0")
        assert viewer.head.seq == events_of(run, "change")[0].seq
