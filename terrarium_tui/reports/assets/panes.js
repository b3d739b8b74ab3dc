// The panes of one run. Each is a function of the run and the cursor, an event's number.

const EVENTS_SHOWN = 15;
const ENTRIES_SHOWN = 40;
const BOARDS_SHOWN = 60;
const ROWS_SHOWN = 200;
const AGENTS_NAMED = 40;
const VERDICTS = new Map([
  ["PASS", ["good", "✓ PASS"]],
  ["FAIL", ["bad", "✗ FAIL"]],
  ["UNDETERMINED", ["warn", "? UNDETERMINED"]],
]);

const verdict = (name) => name && toned("figure " + VERDICTS.get(name)[0], VERDICTS.get(name)[1]);
const until = (events, cursor) => events.filter((event) => event.seq <= cursor);
const nothing = (text) => html("p", { class: "muted" }, text);

function indexed(run) {
  const ofKind = (...kinds) => run.events.filter((event) => kinds.includes(event.kind));
  return {
    ...run,
    places: new Map(run.agents.map((agent, place) => [agent, place])),
    entries: ofKind("post", "notice"),
    changes: ofKind("change"),
    scores: ofKind("score"),
  };
}

function colour(run, agent) {
  const place = run.places.get(agent);
  return place === undefined ? {} : { color: `var(--agent-${place % AGENT_COLOURS})` };
}

function timelinePane(run, cursor, go) {
  const first = Math.max(0, Math.min(cursor - 8, run.events.length - EVENTS_SHOWN));
  return run.events.slice(first, first + EVENTS_SHOWN).map((event) => {
    const when = event.seq === cursor ? "now" : event.seq > cursor ? "later" : "";
    const ink = ([text, tone, agent]) =>
      html("span", { class: tone, style: colour(run, agent) }, text);
    return html(
      "div",
      { class: `event ${when}`, click: () => go(event.seq) },
      toned("muted", event.seq),
      html("span", { style: colour(run, event.agent) }, event.agent),
      html("span", {}, event.line.map(ink)),
    );
  });
}

// The prompt comes built. A range of three numbers stands for the lines of a board's entries.
function promptFields(run, request) {
  const fields = [];
  for (const [name, start, stop] of request.prompt) {
    if (stop === undefined) fields.push([name, run.texts[start]]);
    else {
      const seen = run.entries.filter((entry) => entry.board === name).slice(start, stop);
      fields.at(-1)[1] += seen.map((entry) => run.texts[entry.sent]).join("");
    }
  }
  return fields;
}

function detailPane(run, cursor) {
  const event = run.events[cursor - 1];
  if (!event) return nothing(cursor ? "This run has ended." : "Before the first event.");
  const hidden = ["seq", "time", "line", "turn", "sent"];
  const fields =
    event.kind === "model_request"
      ? promptFields(run, event)
      : Object.entries(event).filter(([name]) => !hidden.includes(name));
  const row = ([name, value]) => [toned("muted figure", name), html("pre", {}, plain(value))];
  return table(null, fields.map(row));
}

function boardsPane(run, cursor, go) {
  const entries = until(run.entries, cursor);
  const line = (entry) =>
    html(
      "div",
      { class: `entry ${entry.seq === cursor ? "now" : ""}`, click: () => go(entry.seq) },
      html("b", { style: colour(run, entry.sender) }, entry.sender),
      toned(entry.kind === "notice" ? "muted" : "", [
        entry.agent && entry.sender !== entry.agent && toned("warn", `(really ${entry.agent}) `),
        entry.text,
      ]),
    );
  const latestFirst = [...new Set(entries.map((entry) => entry.board).reverse())];
  const sections = latestFirst.slice(0, BOARDS_SHOWN).map((id) => {
    const board = run.boards.find((each) => each.id === id) ?? { members: [] };
    const own = entries.filter((entry) => entry.board === id);
    const title = `${board.secret ? "Secret board" : "Board"} ${id} `;
    return [
      html("h3", {}, title, toned("muted", board.members.join(", "))),
      own.length > ENTRIES_SHOWN &&
        nothing(`${own.length - ENTRIES_SHOWN} earlier: step back to read them`),
      own.slice(-ENTRIES_SHOWN).map(line),
    ];
  });
  const more = latestFirst.length - BOARDS_SHOWN;
  return entries.length
    ? [sections, more > 0 && nothing(`${more} quieter boards`)]
    : nothing("No posts yet.");
}

function rowDifference(before, after) {
  const columns = Object.keys(after ?? before ?? {});
  const text = (row, column) => JSON.stringify(row[column] ?? null);
  if (!before || !after) {
    return columns.map((column) =>
      html("pre", {}, toned("muted", `${column} `), text(after ?? before, column)),
    );
  }
  return columns
    .filter((column) => text(before, column) !== text(after, column))
    .map((column) =>
      html(
        "pre",
        {},
        toned("muted", `${column} `),
        toned("bad", text(before, column)),
        " → ",
        toned("good", text(after, column)),
      ),
    );
}

function differenceTable(changes, [added, removed, changed]) {
  const rows = changes
    .slice(0, ROWS_SHOWN)
    .map(({ table: name, key, before, after }) => [
      html(
        "h3",
        {},
        !before ? toned("good", added) : !after ? toned("bad", removed) : toned("warn", changed),
        ` ${name}[${key.join(", ")}]`,
      ),
      rowDifference(before, after),
    ]);
  return [rows, changes.length > ROWS_SHOWN && nothing(`${changes.length - ROWS_SHOWN} more rows`)];
}

function worldPane(run, cursor) {
  const rows = new Map();
  for (const change of until(run.changes, cursor)) {
    const label = JSON.stringify([change.table, change.key]);
    const before = rows.has(label) ? rows.get(label).before : change.before;
    rows.delete(label); // So that the map stays in order of last change.
    rows.set(label, { ...change, before });
  }
  const net = [...rows.values()].filter((row) => rowDifference(row.before, row.after).length);
  if (!net.length) return nothing("The world is as it began.");
  return differenceTable(net.reverse(), ["+", "−", "~"]);
}

function criteriaPane(run, cursor, go) {
  const { grade, criteria: newest } = run.summary;
  const regraded = grade && cursor >= run.scores.at(-1)?.seq && newest;
  const criteria = regraded || (until(run.scores, cursor).at(-1)?.criteria ?? []);
  const link = ({ seq }) => seq && [" ", html("button", { click: () => go(seq) }, `event ${seq}`)];
  const row = (each) => [
    verdict(each.verdict),
    [
      html("b", {}, each.id),
      each.family === "llm_judge" && toned("muted", " judged by a model"),
      html("div", { class: "muted" }, each.detail, each.evidence.slice(0, 3).map(link)),
    ],
  ];
  return criteria.length ? table(null, criteria.map(row)) : nothing("Not graded yet.");
}

function rewardPane(run, cursor) {
  const { optimum, optimum_exact: exact, random_reward: random } = run.summary;
  const guides = [
    [exact ? "optimum" : "optimum at most", optimum],
    ["random play", random],
  ];
  const range = extent([...run.scores.map((score) => score.joint), optimum, random]);
  const x = scale([0, Math.max(1, run.events.length)], 46, 470);
  const y = scale(range, 150, 14);
  const across = (value, kind) =>
    svg("line", { class: kind, x1: 46, x2: 470, y1: y(value), y2: y(value) });
  const label = (text, attributes) => svg("text", { class: "muted", ...attributes }, text);
  const steps = run.scores.map(
    (score, n) => `${n ? "H" : "M"}${x(score.seq)} ${n ? "V" : ""}${y(score.joint)}`,
  );
  const now = until(run.scores, cursor).at(-1);
  const share = ([agent, reward]) => [
    html("span", { class: "figure", style: colour(run, agent) }, `${agent} ${number(reward)}`),
    "\u2003",
  ];
  return [
    svg(
      "svg",
      { viewBox: "0 0 480 170", role: "img", "aria-label": "Joint reward by event" },
      roundTicks(range).map((tick) => [
        across(tick, "rule"),
        label(number(tick), { x: 40, y: y(tick) + 4, "text-anchor": "end" }),
      ]),
      guides.map(
        ([name, value]) =>
          value != null && [
            across(value, "guide"),
            label(`${name} ${number(value)}`, { x: 50, y: y(value) - 4 }),
          ],
      ),
      steps.length > 0 && svg("path", { class: "curve", d: `${steps.join(" ")} H470` }),
      now &&
        svg("circle", {
          class: "mark accent",
          cx: x(Math.min(cursor, run.events.length)),
          cy: y(now.joint),
          r: 3.5,
        }),
      label("event 0", { x: 46, y: 166 }),
      label(run.events.length, { x: 470, y: 166, "text-anchor": "end" }),
    ),
    now &&
      html(
        "p",
        {},
        html("b", {}, `${now.criteria?.length ? "Score" : "Joint"} ${number(now.joint)}\u2003`),
        Object.entries(now.agents ?? {})
          .slice(0, AGENTS_NAMED)
          .map(share),
      ),
  ];
}

function topologyPane(run, cursor) {
  const event = run.events[cursor - 1] ?? {};
  const reached = run.boards.find((board) => board.id === event.board)?.members ?? [];
  const named = run.agents.length <= AGENTS_NAMED;
  const point = (agent, reach = 1) => {
    const angle = (2 * Math.PI * run.places.get(agent)) / run.agents.length;
    return [240 + 130 * reach * Math.sin(angle), 115 - 82 * reach * Math.cos(angle)];
  };
  const edge = (ends) => {
    const [[x1, y1], [x2, y2]] = ends.map((agent) => point(agent));
    const lit = ends.includes(event.agent) && ends.every((agent) => reached.includes(agent));
    return svg("line", { class: lit ? "edge lit" : "edge", x1, y1, x2, y2 });
  };
  const node = (agent) => {
    const [[cx, cy], [x, y]] = [point(agent), point(agent, 1.2)];
    const acting = agent === event.agent;
    const anchor = Math.abs(x - 240) < 20 ? "middle" : x < 240 ? "end" : "start";
    return svg(
      "g",
      { class: acting ? "heading" : "", style: colour(run, agent) },
      svg("circle", { class: "mark", cx, cy, r: acting ? 9 : named ? 5 : 1.5 }),
      (named || acting) && svg("text", { x, y: y + 4, "text-anchor": anchor }, agent.slice(0, 24)),
    );
  };
  return svg(
    "svg",
    { viewBox: "0 0 480 230", role: "img", "aria-label": "Who shares a board" },
    run.edges.map(edge),
    run.agents.map(node),
  );
}
