from support.planting import noisy, planted
from support.screens import lab, screen_text, until
from terrarium_tui.text.figures import estimate_text

TEAM = "office/team-double-charge"


async def test_one_key_finds_the_cause_and_enter_opens_it_beside_a_run_without_it():
    run = planted(TEAM, noisy(TEAM, 1), ["Ada", 3, 0, 0])
    async with lab(run.path).run_test(size=(80, 24)) as pilot:
        await pilot.press("B")
        await until(pilot, "model calls")
        await pilot.press("y")
        await until(
            pilot,
            lambda: getattr(pilot.app.screen, "head", None) and pilot.app.screen.head.blamer.found,
        )
        await pilot.press("B")
        effect = estimate_text(pilot.app.screen.head.blamer.found.suspects[0].estimate, signed=True)
        assert effect.startswith("-1.00 [-1.00, ")
        await until(pilot, f"◆ {effect}")
        assert "▁◆" in screen_text(pilot.app)
        assert "█ " in screen_text(pilot.app)
        await pilot.press("enter")
        await until(pilot, "someone@else")
        assert {"FAIL", "PASS"} <= set(screen_text(pilot.app).split())
