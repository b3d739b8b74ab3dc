"""The launch form's screen."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from textual.app import ComposeResult

from terrarium_core import plugins
from terrarium_core.config.loading import ConfigSource
from terrarium_core.errors import InputError
from terrarium_core.paths import exists, typed_path
from terrarium_core.sweeps.variants import lookup
from terrarium_tui.text.lines import Fragment, Line, bold, justified, muted, wrapped
from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.background import Latest, in_background
from terrarium_tui.ui.canvas import Label
from terrarium_tui.ui.dialogs import Ask, Confirm
from terrarium_tui.ui.launch.draft import VARY, Draft
from terrarium_tui.ui.launch.outlook import Outlook, outlook_of, start_run, with_cost
from terrarium_tui.ui.launch.rows import PERSONA, FormRow, SettingList, in_form_order
from terrarium_tui.ui.launch.setting import Setting, shown
from terrarium_tui.ui.launch.ticking import Tick
from terrarium_tui.ui.screen import KeyBar, LabScreen
from terrarium_tui.ui.sweep.screen import open_sweep

MAX_TYPED_CHARS = 20_000
CHECK_AFTER_SECONDS = 0.15
OUTLOOK_LINES = 3


class LaunchScreen(LabScreen):
    ACTIONS = [
        Action("launch.start", "s", "Start the run, or the sweep", "start"),
        Action("launch.change", "enter", "Change this setting", "change"),
        Action("launch.next_choice", "right,l", "Next choice", call="cycle(1)"),
        Action("launch.previous_choice", "left,h", "Previous choice", call="cycle(-1)"),
        Action("launch.find", "slash", "Find any setting by name", "any setting"),
        Action("launch.vary", "v", "Vary this setting, which makes a sweep", "vary"),
        Action("launch.reset", "d,delete", "Take this setting, attack or defence away", "unset"),
        Action("launch.undo", "u", "Undo the last change"),
        Action("launch.save", "w", "Save as a YAML file", "save"),
        Action("launch.set", "", "Set a key by its path, as --set does"),
        Action("launch.one_run", "", "Start one run, without the study"),
    ]
    DEFAULT_CSS = f"""
    LaunchScreen SettingList {{ height: 1fr; }}
    LaunchScreen #about {{ height: 1; }}
    LaunchScreen #outlook {{ height: {OUTLOOK_LINES}; padding: 0 1; background: $lab-surface; }}
    """

    def __init__(self, name: str, source: ConfigSource) -> None:
        super().__init__()
        self._heading = name
        self.form = SettingList(Draft.of(source), classes="pane")
        self._earlier: list[Draft] = []
        self._cycling: tuple[Setting, Draft] | None = None
        self._outlook: Outlook | None = None
        self._agents: list[str] = []
        self._checker, self._pricer = Latest(self, CHECK_AFTER_SECONDS), Latest(self, 0.3)
        self._starting = self._started = False

    @property
    def draft(self) -> Draft:
        return self.form.draft

    def compose(self) -> ComposeResult:
        yield from (Label(self._headline, classes="bar"), self.form)
        yield from (Label(self._about, id="about"), Label(self._outlook_lines, id="outlook"))
        yield KeyBar()

    def on_mount(self) -> None:
        self._check()

    def on_screen_suspend(self) -> None:
        self._started |= isinstance(self.app.screen, LabScreen) and self.app.screen is not self

    def on_screen_resume(self) -> None:
        """Coming back from what it started leads on to Home."""
        if self._started and self.is_active:
            self.lab.go_back()

    def applies(self, action: Action) -> bool:
        return action.id != "launch.one_run" or self.draft.is_sweep

    # What is shown.

    def _headline(self, width: int) -> list[Line]:
        state = muted("changed, not saved " * self.draft.is_changed)
        return [justified([bold(f" Set up {self._heading}")], [state], width)]

    def _about(self, width: int) -> list[Line]:
        setting, kind = self.form.current
        if kind == "invitation":
            return []
        return [[Fragment(f" {setting.name}  "), muted(setting.takes)]]

    def _outlook_lines(self, width: int) -> list[Line]:
        if (outlook := self._outlook) is None:
            return [[muted("Checking…")]]
        if outlook.problem:
            return wrapped(f"✗ {outlook.problem}", width, "bad")
        if outlook.not_ready:
            return [[bold(outlook.runs)], *wrapped(f"! {outlook.not_ready}", width, "warn")]
        cost = wrapped(outlook.cost, width) if outlook.cost else [[muted("Estimating the cost…")]]
        return [[bold(outlook.runs)], *cost]

    def _repaint(self) -> None:
        for part in (*self.query(Label), self.query_one(KeyBar)):
            part.repaint()

    def on_line_list_moved(self) -> None:
        self._repaint()

    def _check(self) -> None:
        draft, folder = self.draft, self.lab.library.folder

        def show(outlook: Outlook) -> None:
            if draft is not self.draft:
                return
            self._outlook = outlook
            if outlook.agents not in ([], self._agents):
                self._agents = outlook.agents
                self.form.show(draft, self._agents)
            if outlook.work is not None:
                self._pricer.ask(partial(with_cost, outlook, folder), show)
            self._repaint()

        self._outlook = None
        self._checker.ask(partial(outlook_of, draft, folder), show)
        self._repaint()

    def _become(self, draft: Draft, row: FormRow | None = None) -> None:
        self._cycling = None
        if draft is not self.draft:
            self._earlier.append(self.draft)
        self.form.show(draft, self._agents, row)
        self._check()

    # Changing a setting.

    def on_line_list_chosen(self) -> None:
        with self.acting():
            self.action_change()

    def action_change(self) -> None:
        setting, kind = self.form.current
        if kind == "setting":
            self._edit(setting)
        elif kind == "axis":
            self._vary(setting)
        elif setting is PERSONA:
            self._pick("Whose persona?", lambda each: each.path[-1] == "persona", self._edit)
        else:
            self.action_vary()

    def action_find(self) -> None:
        self._pick("Change which setting?", lambda _: True, self._edit)

    def _pick(
        self, title: str, offered: Callable[[Setting], bool], then: Callable[[Setting], None]
    ) -> None:
        settings = filter(offered, in_form_order(self.form.settings))
        options = [(each.name, each.takes, each) for each in settings]
        self.choose(title, options, then)

    def _edit(self, setting: Setting) -> None:
        if not setting.adds and self.draft.axis_of(setting) is not None:
            self._vary(setting)
        elif choices := setting.choices:
            now = self.draft.value(setting)
            options = [(shown(each), "in use" * (each == now), [each]) for each in choices]
            options += [("a Python file…", "", [])] * (setting.plugin is not None)
            self.choose(setting.name, options, partial(self._chosen, setting))
        elif setting.adds:
            self._set(setting, {})
        else:
            self._type(setting)

    def _chosen(self, setting: Setting, chosen: list[Any]) -> None:
        def file(typed: str) -> str:
            if not plugins.is_file(typed := typed.strip()):
                raise InputError("Name it as file.py, or as file.py:Class.")
            return typed

        if chosen:
            self._set(setting, chosen[0])
        else:
            self.ask(Ask(f"The file of the {setting.plugin}", file), partial(self._set, setting))

    def _type(self, setting: Setting) -> None:
        def parse(typed: str) -> Draft:
            if not typed.strip():
                return self.draft if setting.names_item else self.draft.without(setting)
            return self.draft.with_value(setting, setting.parse(typed))

        self._ask_text(setting.name, setting.path, parse, FormRow(setting))

    def _ask_text(
        self, title: str, path: tuple[str, ...], parse: Callable[[str], Draft], row: FormRow
    ) -> None:
        value = lookup(self.draft.data, path)
        text = "" if value is None or self.draft.hides(path) else shown(value)
        if len(text) > MAX_TYPED_CHARS:
            raise InputError("This value is too long for one line. Edit it in the config's file.")
        hint = row.setting.takes
        hint = f"values with commas between; each is {hint}" if row.kind == "axis" else hint
        dialog = Ask(title, parse, text, hint)
        self.ask(dialog, lambda draft: self._become(draft, row))

    def _set(self, setting: Setting, value: Any) -> None:
        if not setting.adds:
            self._become(self.draft.with_value(setting, value), FormRow(setting))
            return
        self._become(self.draft.with_value(setting, {"type": value} if setting.plugin else value))
        own = (each for each in self.form.settings if each.path[:-2] == setting.path)
        self.form.show(self.draft, self._agents, FormRow([e for e in own if e.names_item][-1]))
        self._repaint()

    def action_cycle(self, step: int) -> None:
        setting, kind = self.form.current
        choices = setting.choices
        if kind != "setting" or setting.adds or not choices or self.draft.axis_of(setting):
            return
        now = self.draft.value(setting)
        now = self.draft.default(setting) if now is None else now
        value = choices[(choices.index(now) + step) % len(choices) if now in choices else 0]
        # Passing through another world or attack must not cost this one its settings.
        same = self._cycling is not None and self._cycling[0].path == setting.path
        start = self._cycling[1] if self._cycling and same else self.draft
        self._become(start.with_value(setting, value), FormRow(setting))
        self._cycling = setting, start

    def action_vary(self) -> None:
        setting, kind = self.form.current
        if kind == "invitation" or (kind == "setting" and setting.path[0] == VARY[0]):
            self._pick("Vary which setting?", lambda each: each.path[0] != VARY[0], self._vary)
        else:
            self._vary(setting)

    def _vary(self, setting: Setting) -> None:
        draft, row = self.draft, FormRow(setting, "axis")
        key = draft.axis_of(setting) or setting.name
        if setting.name == "simulation.seed":
            self._edit(next(each for each in self.form.settings if each.name == "experiment.seeds"))
        elif values := setting.choices:
            if setting.adds:  # Each is tried alone, with the settings that it has here.
                own = {str(item.get("type")): item for item in draft.value(setting) or ()}
                values = [[], *([own.get(name, {"type": name})] for name in values)]
            now = draft.axes.get(key)
            dialog = Tick(f"Vary {key}", values, now if isinstance(now, list) else [])
            self.ask(dialog, lambda ticked: self._become(draft.varying(key, ticked), row))
        else:
            self._ask_text(
                f"Vary {key}",
                (*VARY, key),
                lambda t: draft.varying(key, setting.parse_several(t)),
                row,
            )

    def action_reset(self) -> None:
        setting, kind = self.form.current
        if (axis := self.draft.axis_of(setting)) and (kind == "axis" or not setting.adds):
            self._become(self.draft.varying(axis, []))
        elif kind == "setting" and not setting.adds:
            self._become(self.draft.without(setting))

    def action_set(self) -> None:
        dialog = Ask("Set a key", lambda t: self.draft.overridden([t]), hint="path.to.key=VALUE")
        self.ask(dialog, self._become)

    def action_undo(self) -> None:
        if self._earlier:
            self._cycling = None
            self.form.show(self._earlier.pop(), self._agents)
            self._check()

    def action_back(self) -> None:
        if self.draft.is_changed:
            question = Confirm("Leave the form?", "Your changes are not saved, and would be lost.")
            self.ask(question, lambda _: self.lab.go_back())
        else:
            super().action_back()

    # Saving and starting.

    def action_save(self) -> None:
        self.draft.check_can_be_saved()
        self._name_it("Save as", self._save)

    def _name_it(self, title: str, then: Callable[[Path | None], None], hint: str = "") -> None:
        """``then`` gets the file to write. With a ``hint``, the name may be left empty."""

        def parse(typed: str) -> list[Path]:
            if not (name := typed.strip()) and not hint:
                raise InputError("Type a name for the file.")
            suffix = "" if name.lower().endswith((".yaml", ".yml")) else ".yaml"
            return [typed_path(name + suffix)] if name else []

        def named(paths: list[Path]) -> None:
            if paths and exists(paths[0]):
                question = f"{paths[0]} is there already. It would be replaced, comments and all."
                self.ask(Confirm("Replace the file?", question), lambda _: then(paths[0]))
            else:
                then(paths[0] if paths else None)

        names = (f"study{f'-{number}' * (number > 1)}.yaml" for number in count(1))
        self.ask(Ask(title, parse, next(n for n in names if not exists(Path(n))), hint), named)

    def _save(self, path: Path | None) -> None:
        if path is not None:
            self._become(self.draft.saved_as(path))
            self._heading, self._earlier = str(path), []
            self._repaint()
            self.lab.say(f"Saved {path.absolute()}")

    def action_one_run(self) -> None:
        self._start(Draft(self.draft.source.without("experiment", "llm_models"), self.draft.stored))

    def action_start(self) -> None:
        draft, outlook = self.draft, self._outlook
        if outlook and (problem := outlook.problem or (outlook.not_ready * draft.is_sweep)):
            raise InputError(problem)
        if draft.is_sweep and draft.is_changed and not draft.secrets:
            # Only its config can carry a sweep on, so it should have a file.
            hint = "with no name it is not saved, and cannot be carried on later"
            self._name_it("Name the study", partial(self._start, draft), hint)
        else:
            self._start(draft)

    def _start(self, draft: Draft, path: Path | None = None) -> None:
        async def start() -> None:
            try:
                with self.acting():
                    await self._launch(draft, path)
            finally:
                self._starting = False

        if not self._starting:
            self._starting = True
            self.run_worker(start(), group="start")

    async def _launch(self, draft: Draft, path: Path | None) -> None:
        library, source = self.lab.library, draft.source
        known = self._outlook if draft is self.draft else None
        outlook = known or await in_background(partial(outlook_of, draft, library.folder))
        if problem := outlook.problem or (outlook.not_ready * draft.is_sweep):
            raise InputError(problem)
        if draft.is_sweep:
            self._save(path)
            open_sweep(self.app, self.draft.source)
            return
        if outlook.not_ready:
            offer = "Run it with the rule-based baseline agents, which need no key?"
            question = Confirm("This model is not ready", f"{outlook.not_ready}\n\n{offer}")
            if not await self.app.push_screen_wait(question):
                return
            source = source.override(provider="baseline")
        self.lab.open_run(await asyncio.to_thread(start_run, source, library), follow=True)
