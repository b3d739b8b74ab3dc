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


async def test_a_run_whose_file_becomes_another_runs_is_closed():
    run, other = tally_run(), tally_run({"simulation.seed": 9})
    async with watching(run) as viewer:
        other.replace(run)
        await viewer.sees("Configs")
        assert "now holds another run" in viewer.toasts[-1]
