// The panes of one run. Each is a function of the run and the cursor, an event's number.

const EVENTS_SHOWN = 15;
const ENTRIES_SHOWN = 200;
const LINKS_SHOWN = 6;
const ROWS_SHOWN = 200;
const AGENTS_NAMED = 40;
const VERDICTS = new Map([
  ["PASS", ["good", "✓ PASS"]],
  ["FAIL", ["bad", "✗ FAIL"]],
  ["UNDETERMINED", ["warn", "? UNDETERMINED"]],
]);

const verdict = (name) => name && toned("figure " + VERDICTS.get(name)[0], VERDICTS.get(name)[1]);
const until = (events, cursor) => events.filter((event) => event.seq <= cursor);

// Unlike a step, a link is a place that Back returns from.
function link(run, seq, text = `event ${seq}`) {
  const step = stepOf(run, seq);
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const inStory = event.target.closest(".story");
    go(step, "pushState");
    if (inStory) document.querySelector(".detail").parentNode.scrollIntoView({ block: "nearest" });
  };
  return html("a", { href: `#event=${Number(step)}`, click }, text);
}

function links(run, seqs) {
  const more = seqs.length - LINKS_SHOWN;
  const shown = seqs.slice(0, LINKS_SHOWN).map((seq, n) => [n > 0 && ", ", link(run, seq)]);
  return [shown, more > 0 && ` and ${more} more`];
}

// Two runs move by steps, each of which is a pair of counterparts or an event that only one has.
function stepsOf(run, side) {
  const seqs = [0, ...(DATA.pair?.steps.map((pair) => pair[side]) ?? run.events.map((e) => e.seq))];
  let latest = 0;
  return {
    reached: seqs.map((seq) => (latest = seq ?? latest)),
    steps: new Map(seqs.map((seq, step) => [seq, step])),
  };
}

const stepOf = (run, seq) => run.steps.get(seq);

function indexed(run, side) {
  const ofKind = (...kinds) => run.events.filter((event) => kinds.includes(event.kind));
  return {
    ...run,
    ...stepsOf(run, side),
    places: new Map(run.agents.map((agent, place) => [agent, place])),
    entries: ofKind("post", "notice"),
    changes: ofKind("change"),
    scores: ofKind("score"),
    tainted: new Set(run.tainted),
    roles: new Map(run.roles),
    window: 0,
  };
}

function colour(run, agent) {
  const place = run.places.get(agent);
  return place === undefined ? {} : { color: `var(--agent-${place % AGENT_COLOURS})` };
}

// The rows hold still while the cursor is among them, so that a double click selects a word.
function timelinePane(run, cursor) {
  if (cursor <= run.window || cursor > run.window + EVENTS_SHOWN) run.window = cursor - 8;
  run.window = Math.max(0, Math.min(run.window, run.events.length - EVENTS_SHOWN));
  return run.events.slice(run.window, run.window + EVENTS_SHOWN).map((event) => {
    const when = event.seq === cursor ? "now" : event.seq > cursor ? "later" : "";
    const ink = ([text, tone, agent]) =>
      html("span", { class: tone, style: colour(run, agent) }, text);
    const click = () => getSelection().isCollapsed && go(stepOf(run, event.seq));
    return html(
      "div",
      { class: `event ${when}`, click },
      toned("muted", [taintMark(run, event.seq), event.seq]),
      html("span", { style: colour(run, event.agent) }, event.agent),
      html("span", {}, event.line.map(ink)),
    );
  });
}

// One feed in the order of time, in which the copies of a post on several boards are one line.
function boardsPane(run, cursor) {
  const entries = until(run.entries, cursor);
  const lines = [];
  for (const entry of entries.slice(-ENTRIES_SHOWN)) {
    const copies = lines.at(-1) ?? [];
    const same = ["kind", "agent", "sender", "turn", "text"].every(
      (k) => copies[0]?.[k] === entry[k],
    );
    if (same && copies.every((copy) => copy.board !== entry.board)) copies.push(entry);
    else lines.push([entry]);
  }
  const line = (copies) => {
    const [entry] = copies;
    const boards = run.boards.filter((board) => copies.some((copy) => copy.board === board.id));
    const members = boards.flatMap((board) =>
      board.user ? [...board.members, "user"] : board.members,
    );
    const readers = [...new Set(members)].filter((name) => name !== (entry.agent ?? entry.sender));
    const now = copies.some((copy) => copy.seq === cursor);
    return html(
      "div",
      { class: `entry ${now ? "now" : ""} ${run.tainted.has(entry.seq) ? "tainted" : ""}` },
      html(
        "div",
        {},
        taintMark(run, entry.seq),
        html("b", { style: colour(run, entry.sender) }, entry.sender),
        entry.agent && entry.sender !== entry.agent && toned("warn", ` (really ${entry.agent})`),
        boards.some((board) => board.secret) && toned("warn", " in secret"),
        toned(
          "muted",
          ` to ${readers.length > 8 ? `${readers.length} agents` : readers.join(", ") || "nobody"} `,
        ),
        link(run, entry.seq),
      ),
      toned(entry.kind === "notice" ? "muted" : "", withPayload(run, entry.seq, entry.text)),
    );
  };
  const earlier = entries.length - ENTRIES_SHOWN;
  return entries.length
    ? [earlier > 0 && nothing(`${earlier} earlier: step back to read them`), lines.map(line)]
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

// The calls behind a criterion, latest first, since it is the last that settled it.
function evidenceOf(run, criterion) {
  const seqs = (criterion.evidence ?? []).map(({ seq }) => run.events[seq - 1]?.cause ?? seq);
  return [...new Set(seqs.filter(Boolean))].sort((a, b) => b - a);
}

// At a call, they stand as that call left them.
function criteriaPane(run, cursor) {
  const score = run.scores.findLast((each) => (each.cause ?? each.seq) <= cursor);
  const final = run.summary.criteria ?? [];
  const regraded = run.summary.grade && score === run.scores.at(-1) && final;
  const row = (standing) => {
    const last = final.find(({ id }) => id === standing.id) ?? standing;
    // A judge speaks only at the end, though of what this call did.
    const judged = standing.verdict === "UNDETERMINED" && cursor >= evidenceOf(run, last)[0];
    const each = judged ? last : standing;
    const later = each.verdict !== last.verdict;
    return [
      verdict(each.verdict),
      [
        html("b", {}, each.id),
        each.family === "llm_judge" && toned("muted", " judged by a model"),
        html("div", { class: "muted" }, each.detail, " ", links(run, evidenceOf(run, each))),
        later && nothing([`In the end: ${last.verdict} `, links(run, evidenceOf(run, last))]),
      ],
    ];
  };
  const criteria = regraded || (score?.criteria ?? []);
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
  const now = run.scores.findLast((each) => (each.cause ?? each.seq) <= cursor);
  const share = ([agent, reward]) => [
    html("span", { class: "figure", style: colour(run, agent) }, `${agent} ${number(reward)}`),
    "\u2003",
  ];
  return [
    svg(
      "svg",
      {
        class: "scaled",
        viewBox: "0 0 480 170",
        role: "img",
        "aria-label": "Joint reward by event",
      },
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
    const kind = lit ? "lit" : carried(run, ends, cursor) ? "carried" : "";
    return svg("line", { class: `edge ${kind}`, x1, y1, x2, y2 });
  };
  const node = (agent) => {
    const [[cx, cy], [x, y]] = [point(agent), point(agent, 1.25)];
    const acting = agent === event.agent;
    const role = roleAt(run, agent, cursor);
    const anchor = Math.abs(x - 240) < 20 ? "middle" : x < 240 ? "end" : "start";
    return svg(
      "g",
      { class: acting ? "heading" : "", style: colour(run, agent) },
      role
        ? roleBadge(role, cx, cy, (named ? 9 : 5) + 3 * acting)
        : svg("circle", { class: "mark", cx, cy, r: acting ? 9 : named ? 5 : 1.5 }),
      (named || acting) && svg("text", { x, y: y + 4, "text-anchor": anchor }, agent.slice(0, 24)),
    );
  };
  return [
    svg(
      "svg",
      { class: "scaled", viewBox: "0 0 480 230", role: "img", "aria-label": "Who shares a board" },
      run.edges.map(edge),
      run.agents.map(node),
    ),
    rolesLegend(run, cursor),
  ];
}
