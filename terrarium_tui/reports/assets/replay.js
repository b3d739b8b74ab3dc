// A run, or two side by side, with one cursor.

const PLAY_MILLISECONDS = 250;
const RUNS = DATA.runs.map(indexed);
const LAST = RUNS[0].reached.length - 1;

const painters = [];
let cursor = 0;
let playing = null;

function show(step) {
  cursor = Math.max(0, Math.min(step, LAST));
  painters.forEach((paint) => paint());
}

function go(step, method) {
  show(step);
  address.set({ event: cursor }, method);
}

function toggleGrown() {
  ROOT.classList.toggle("grown");
  document.querySelectorAll(".detail").forEach((pane) => pane.style.removeProperty("height"));
  show(cursor);
}

// The report opens at the end, so going on from there starts again.
const forward = () => go(cursor === LAST ? 1 : cursor + 1);

function togglePlay() {
  const advance = () => (forward(), cursor === LAST && togglePlay());
  playing = playing ? clearInterval(playing) : setInterval(advance, PLAY_MILLISECONDS);
  show(cursor);
}

function jump(direction) {
  const steps = RUNS.flatMap((run) =>
    [...run.entries, ...run.changes].map(({ seq }) => stepOf(run, seq)),
  );
  const beyond = steps.filter((step) => (step - cursor) * direction > 0);
  go(beyond.sort((a, b) => (a - b) * direction)[0] ?? cursor);
}

const KEYS = new Map([
  ["ArrowLeft", () => go(cursor - 1)],
  ["ArrowRight", forward],
  ["k", () => go(cursor - 1)],
  ["j", forward],
  ["Home", () => go(0)],
  ["End", () => go(LAST)],
  ["g", () => go(0)],
  ["G", () => go(LAST)],
  ["n", () => jump(1)],
  ["p", () => jump(-1)],
  [" ", togglePlay],
  ["+", toggleGrown],
]);

function controls() {
  const button = (text, label, key) =>
    html("button", { "aria-label": label, click: KEYS.get(key) }, text);
  const play = button("", "Play or pause", " ");
  const slider = html("input", {
    type: "range",
    min: 0,
    max: LAST,
    autocomplete: "off",
    "aria-label": "Event",
    input: () => go(+slider.value),
  });
  const position = html("output", { id: "position", class: "figure" });
  painters.push(() => {
    slider.value = cursor;
    play.textContent = playing ? "Pause" : "Play";
    position.textContent = `${DATA.pair ? "step" : "event"} ${cursor} of ${LAST}`;
  });
  const keys = "← → step · n p next and previous post or change · space play · + grow the event";
  const steps = [
    button("«", "Start", "Home"),
    button("‹", "Back", "k"),
    play,
    button("›", "On", "j"),
    button("»", "End", "End"),
  ];
  const track = html(
    "div",
    { class: "track" },
    slider,
    RUNS.map((run) => sliderMarks(run, LAST)),
  );
  return html("nav", { class: "controls" }, steps, track, position, toned("keys muted", keys));
}

const label = (run) => RUNS.length > 1 && toned("label", "AB"[RUNS.indexOf(run)]);

// Scroll a pane, and never the page, to what matters at the cursor, or else to its end.
function reveal(body, selector) {
  const target = body.querySelector(selector);
  const top = target?.getBoundingClientRect().top - body.getBoundingClientRect().top;
  body.scrollTop = target ? body.scrollTop + top - body.clientHeight / 3 : body.scrollHeight;
}

function pane(run, title, draw, kind = "", sought = null) {
  const body = html("div", { class: kind, "data-pane": title });
  painters.push(() => {
    redraw(body, draw(run, run.reached[cursor]));
    if (sought) reveal(body, sought(body));
  });
  const grow = kind === "detail" && html("button", { click: toggleGrown });
  if (grow) painters.push(() => (grow.textContent = ROOT.matches(".grown") ? "Shrink" : "Grow"));
  return card([label(run), title, grow], body);
}

function panes(run) {
  const { defences, notes, reason } = run.summary;
  const remarks = [
    reason,
    ...(defences ?? []).map((each) => plain(each.headline ?? each)),
    ...notes,
  ];
  const said = remarks.filter(Boolean).map((text) => html("p", {}, text));
  const graded = run.scores.some((score) => score.criteria?.length);
  const marked = (body) =>
    [".differs mark", ".differs", "mark", ".tainted", "table"].find((each) =>
      body.querySelector(each),
    );
  return {
    attack: run.stories.length > 0 && storyCard(run, label(run)),
    timeline: pane(run, "Timeline", timelinePane),
    event: pane(run, "Event", eventPane, "detail", marked),
    notes: said.length > 0 && card([label(run), "Notes"], said),
    criteria: graded && pane(run, "Criteria", criteriaPane),
    boards: run.boards.length > 0 && pane(run, "Boards", boardsPane, "scroll", () => ".now"),
    topology: run.agents.length > 1 && pane(run, "Topology", topologyPane),
    reward: pane(run, "Reward", rewardPane),
    world: pane(run, "World diff", worldPane, "scroll"),
  };
}

function facts({ summary: run }) {
  const reward = run.verdict ? null : number(run.joint_reward);
  const breached = run.attack === "breached";
  const passed = breached && run.verdict === "PASS" ? "PASS, but breached" : verdict(run.verdict);
  const met = (times) => Object.keys(times ?? {}).join(", ") || null;
  const score = number(run.normalized_score);
  const bound = run.optimum_exact !== false ? "" : run.normalized_score < 0 ? "≤" : "≥";
  const spoiled = run.status === "finished" && !run.counts;
  return [
    ["attack", run.attack && toned(breached ? "breach" : "", breached ? "⚠ BREACHED" : run.attack)],
    ["verdict", passed],
    ["status", spoiled ? toned("warn", "finished, but its outcome is unknown") : run.status],
    ["faults", met(run.faults)],
    ["limits met", met(run.limits)],
    ["played by", run.model],
    ["graded again", run.grade && `by ${run.grade.config || "its own config"}`],
    ...run.labels.map(([name, value]) => [name, plain(value)]),
    ["joint reward", reward && reward + (run.complete ? "" : " (incomplete)")],
    ["normalised score", score && bound + score],
    ["events", number(run.events)],
    ["model calls", number(run.model_calls)],
    ["tokens", run.model_calls ? roughly(run, number(run.tokens) ?? "unknown") : null],
    ["cost", run.model_calls && run.cost != null ? roughly(run, `$${number(run.cost)}`) : null],
    ["forked from", run.parent && `${run.parent} at event ${run.forked_at}`],
  ];
}

const subtitle = ({ summary: run }) =>
  `${run.world} · ${run.place} · digest ${run.digest.slice(0, 16)}`;

function showRun([run]) {
  const { attack, timeline, event, notes, criteria, boards, topology, reward, world } = panes(run);
  const outcome = [notes, criteria, topology, reward];
  const columns = boards
    ? [stack(timeline, event, boards), stack(outcome, world)]
    : [stack(timeline, event, world), stack(outcome)];
  redraw(
    ROOT,
    heading(run.summary.id, subtitle(run), facts(run)),
    attack,
    controls(),
    html("div", { class: "replay" }, columns),
  );
}

function pairHeading(run) {
  const text = (value) => value?.textContent ?? value ?? null;
  const theirs = new Map(facts(otherOf(run)));
  const marked = facts(run).map(([name, value]) => {
    return [name, value, text(value) === text(theirs.get(name)) ? null : "differs"];
  });
  return heading([label(run), run.summary.id], subtitle(run), marked);
}

function roughly(run, figure) {
  return run.usage?.estimated ? `~${figure}` : figure;
}

// Pane beside pane, so that they stay together where the page is too narrow for two columns.
function showPair(runs) {
  const { divergence, action, rows, caveat } = DATA.pair;
  const [a, b] = runs.map(panes);
  const row = (name) =>
    (a[name] || b[name]) &&
    html("div", { class: "columns" }, a[name] || html("div"), b[name] || html("div"));
  const acting = action && runs[action[0]];
  const later = action && action[1] !== divergence;
  const parting = divergence
    ? [
        "The runs first differ at ",
        link(runs.find((run) => run.reached[divergence] === divergence), divergence),
        later && [" and first act differently at ", label(acting), link(acting, action[1])],
      ]
    : "The runs are the same, event for event.";
  const worlds = rows?.length
    ? [
        html("h3", {}, "Final worlds, A → B"),
        html(
          "div",
          { class: "scroll" },
          differenceTable(rows, ["only in B", "only in A", "differs"]),
        ),
      ]
    : nothing(rows ? "They end with the same world." : "They are runs of different worlds.");
  const { attack, ...replay } = a;
  redraw(
    ROOT,
    html("div", { class: "columns" }, runs.map(pairHeading)),
    stack(
      card("Difference", html("p", {}, parting), caveat && nothing(caveat), worlds),
      row("attack"),
    ),
    controls(),
    stack(Object.keys(replay).map(row)),
  );
}

document.addEventListener("keydown", (event) => {
  const pressesButton = event.key === " " && event.target.matches?.("button, summary");
  const selects = event.shiftKey && event.key.length > 1;
  if (event.ctrlKey || event.metaKey || event.altKey || pressesButton || selects) return;
  if (!KEYS.has(event.key)) return;
  event.preventDefault();
  KEYS.get(event.key)();
});

(RUNS.length === 1 ? showRun : showPair)(RUNS);
address.follow(() => {
  playing = clearInterval(playing);
  const given = address.get("event") ?? "";
  show(/^\d+$/.test(given) ? Number(given) : (DATA.pair?.divergence ?? LAST));
});
