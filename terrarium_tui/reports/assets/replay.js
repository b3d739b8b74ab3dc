// A run, or two side by side, with one cursor.

const PLAY_MILLISECONDS = 250;
const RUNS = DATA.runs.map(indexed);
const LAST = Math.max(...RUNS.map((run) => run.events.length));

const painters = [];
let cursor = 0;
let playing = null;

function go(seq) {
  cursor = Math.max(0, Math.min(seq, LAST));
  painters.forEach((paint) => paint());
}

// The report opens at the end, so going on from there starts again.
const forward = () => go(cursor === LAST ? 1 : cursor + 1);

function togglePlay() {
  const advance = () => (forward(), cursor === LAST && togglePlay());
  playing = playing ? clearInterval(playing) : setInterval(advance, PLAY_MILLISECONDS);
  go(cursor);
}

function jump(direction) {
  const seqs = RUNS.flatMap((run) => [...run.entries, ...run.changes]).map((event) => event.seq);
  const beyond = seqs.filter((seq) => (seq - cursor) * direction > 0);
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
]);

function controls() {
  const button = (text, label, key) =>
    html("button", { "aria-label": label, click: KEYS.get(key) }, text);
  const play = button("", "Play or pause", " ");
  const slider = html("input", {
    type: "range",
    min: 0,
    max: LAST,
    "aria-label": "Event",
    input: () => go(+slider.value),
  });
  const position = html("output", { id: "position", class: "figure" });
  painters.push(() => {
    slider.value = cursor;
    play.textContent = playing ? "Pause" : "Play";
    position.textContent = `event ${cursor} of ${LAST}`;
  });
  const keys = "← → step · n p next and previous post or change · space play · Home End";
  const steps = [
    button("«", "Start", "Home"),
    button("‹", "Back", "k"),
    play,
    button("›", "On", "j"),
    button("»", "End", "End"),
  ];
  return html("nav", { class: "controls" }, steps, slider, position, toned("keys muted", keys));
}

function pane(run, title, draw, kind = "") {
  const body = html("div", { class: kind, "data-pane": title });
  painters.push(() => redraw(body, draw(run, cursor, go)));
  return card(title, body);
}

function panes(run) {
  const { attacks, defences, notes, reason } = run.summary;
  const headlines = [...(attacks ?? []), ...(defences ?? [])].map((each) =>
    plain(each.headline ?? each),
  );
  const remarks = [reason, ...headlines, ...notes].filter(Boolean);
  const graded = run.scores.some((score) => score.criteria?.length);
  return {
    story: [pane(run, "Timeline", timelinePane), pane(run, "Event", detailPane, "detail")],
    boards: run.boards.length > 0 && pane(run, "Boards", boardsPane, "scroll"),
    outcome: [
      remarks.length > 0 &&
        card(
          "Notes",
          remarks.map((text) => html("p", {}, text)),
        ),
      graded && pane(run, "Criteria", criteriaPane),
      pane(run, "Reward", rewardPane),
      run.agents.length > 1 && pane(run, "Topology", topologyPane),
    ],
    world: pane(run, "World diff", worldPane, "scroll"),
  };
}

function facts({ summary: run }) {
  const reward = run.verdict ? null : number(run.joint_reward);
  return [
    ["status", run.status],
    ["played by", run.model],
    ["graded again", run.grade && `by ${run.grade.config || "its own config"}`],
    ["verdict", verdict(run.verdict)],
    ["joint reward", reward && reward + (run.complete ? "" : " (incomplete)")],
    ["normalised score", number(run.normalized_score)],
    ["events", number(run.events)],
    ["model calls", number(run.model_calls)],
    ["tokens", run.model_calls ? number(run.tokens) ?? "unknown" : null],
    ["cost", run.model_calls && run.cost != null ? `$${number(run.cost)}` : null],
    ["forked from", run.parent && `${run.parent} at event ${run.forked_at}`],
  ];
}

const subtitle = ({ summary: run }) =>
  `${run.world} · ${run.place} · digest ${run.digest.slice(0, 16)}`;

function showRun([run]) {
  const { story, boards, outcome, world } = panes(run);
  const columns = boards
    ? [stack(story, boards), stack(outcome, world)]
    : [stack(story, world), stack(outcome)];
  redraw(
    ROOT,
    heading(run.summary.id, subtitle(run), facts(run)),
    controls(),
    html("div", { class: "replay" }, columns),
  );
  go(LAST);
}

function showPair(runs) {
  const { divergence, action, rows } = DATA.pair;
  const column = (run, n) => {
    const { story, boards, outcome, world } = panes(run);
    const title = `${"AB"[n]}: ${run.summary.id}`;
    return {
      head: heading(title, subtitle(run), facts(run)),
      body: stack(story, outcome, boards, world),
    };
  };
  const columns = runs.map(column);
  const link = (seq) => html("button", { click: () => go(seq) }, `event ${seq}`);
  const parting = divergence
    ? [
        "The runs first differ at ",
        link(divergence),
        action && [" and first act differently at ", link(action)],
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
  const row = (part) =>
    html(
      "div",
      { class: "columns" },
      columns.map((each) => each[part]),
    );
  redraw(
    ROOT,
    row("head"),
    card("Difference", html("p", {}, parting), worlds),
    controls(),
    row("body"),
  );
  go(divergence ?? LAST);
}

document.addEventListener("keydown", (event) => {
  const pressesButton = event.key === " " && event.target.tagName === "BUTTON";
  if (event.ctrlKey || event.metaKey || event.altKey || pressesButton || !KEYS.has(event.key))
    return;
  event.preventDefault();
  KEYS.get(event.key)();
});

(RUNS.length === 1 ? showRun : showPair)(RUNS);
