// A sweep: charts by any key, every condition's figures, and the grid of runs.

const COMPARISONS_SHOWN = 40;
const MARKS = new Map([
  ["failed", ["bad", "!"]],
  ["undetermined", ["warn", "?"]],
  ["unfinished", ["warn", "‖"]],
  ["running", ["accent", "▸"]],
  ["waiting", ["muted", "·"]],
]);
const RUNS = new Map(DATA.runs.map((run) => [run.id, run]));
const NAMES = new Map(DATA.names);
const FINDINGS = new Map(DATA.findings);
const CHOICES = { metric: DATA.metrics, key: DATA.keys };
const chosen = {};
const body = html("div", { class: "stack" });

const gapTone = (gap) => (gap.significant ? "accent" : "muted");
const figure = (estimate) =>
  html("span", { class: "figure" }, estimate.text, toned("muted", ` ${estimate.size}`));

function whisker(estimate, range, tone) {
  const x = (value) => `${scale(range, 3, 97)(value)}%`;
  const rule = (tick) =>
    svg("line", { class: tick ? "rule" : "guide", x1: x(tick), x2: x(tick), y1: -2, y2: 24 });
  const { value, low, high } = estimate;
  return svg(
    "svg",
    { height: 22, class: tone, role: "img", "aria-label": estimate.text },
    roundTicks(range).map(rule),
    low != null && svg("line", { class: "mark", x1: x(low), x2: x(high), y1: 11, y2: 11 }),
    value != null && svg("circle", { class: "mark", cx: x(value), cy: 11, r: 4 }),
  );
}

function forest(lines, range, tone) {
  const tick = (value) =>
    svg(
      "text",
      { x: `${scale(range, 3, 97)(value)}%`, y: 12, "text-anchor": "middle" },
      number(value),
    );
  const axis = svg("svg", { height: 16, class: "muted" }, roundTicks(range).map(tick));
  const row = (...cells) => html("div", { class: "tree" }, cells);
  const rows = lines.map(([label, estimate]) =>
    row(html("span", {}, label), whisker(estimate, range, tone(estimate)), figure(estimate)),
  );
  return html("div", { class: "forest" }, rows, row(axis));
}

function findings() {
  const marks = new Map([
    ["good", "✓ "],
    ["bad", "✗ "],
  ]);
  const line = ([tone, text]) =>
    tone === "muted" ? nothing(text) : html("p", {}, toned(tone, marks.get(tone)), text);
  const others = DATA.starred.filter((metric) => metric !== chosen.metric);
  const link = (metric, n) => [
    n > 0 && ", ",
    html("a", { href: `#${new URLSearchParams({ ...chosen, metric })}` }, NAMES.get(metric)),
  ];
  const elsewhere =
    others.length > 0 && nothing(["Other metrics with significant differences: ", others.map(link)]);
  return chosen.metric && card("In words", FINDINGS.get(chosen.metric).map(line), elsewhere);
}

function charts() {
  const all = DATA.comparisons.filter(
    ({ key, metric }) => key === chosen.key && metric === chosen.metric,
  );
  const shown = all.slice(0, COMPARISONS_SHOWN);
  const bounds = (estimates) => estimates.flatMap(({ value, low, high }) => [value, low, high]);
  const means = extent(bounds(shown.flatMap((each) => each.means.map(([, estimate]) => estimate))));
  const gaps = extent([
    0,
    ...bounds(shown.flatMap((each) => each.differences.map(([, estimate]) => estimate))),
  ]);
  const chart = (each) =>
    card(
      [`${NAMES.get(each.metric)} by ${NAMES.get(each.key)}`, each.title]
        .filter(Boolean)
        .join(" · "),
      html(
        "div",
        { class: "columns" },
        html(
          "div",
          {},
          html("h3", {}, "Mean"),
          forest(each.means, means, () => "accent"),
        ),
        each.differences.length > 0 &&
          html(
            "div",
            {},
            html(
              "h3",
              {},
              `Difference, ${[...new Set(each.differences.map(([, gap]) => gap.pairing))].join(" or ")}`,
            ),
            forest(each.differences, gaps, gapTone),
          ),
      ),
    );
  const crossed = DATA.interactions
    .filter(([metric]) => metric === chosen.metric)
    .slice(0, COMPARISONS_SHOWN)
    .map(([, ...line]) => line);
  const crossedRange = extent([0, ...bounds(crossed.map(([, gap]) => gap))]);
  const more = all.length - shown.length;
  return [
    shown.map(chart),
    more > 0 && html("p", { class: "muted" }, `${more} more settings are in the table below.`),
    crossed.length > 0 &&
      card("Differences of differences", forest(crossed, crossedRange, gapTone)),
  ];
}

function gridCell(id, range) {
  const run = RUNS.get(id);
  if (!run) return html("span", { class: "cell" });
  const value = run.metrics[chosen.metric];
  const unknown = run.state === "finished" && run.unknown.includes(chosen.metric);
  const marked = MARKS.get(unknown ? "undetermined" : run.state);
  const [tone, mark] = marked ?? ["", value == null ? "–" : ""];
  const title = [run.id, `seed ${run.seed}`, run.state, number(value), run.reason]
    .filter(Boolean)
    .join(" · ");
  const background =
    value == null
      ? ""
      : `color-mix(in srgb, var(--accent) ${scale(range, 8, 100)(value)}%, transparent)`;
  return html("span", { class: `cell ${tone}`, title, style: { background } }, mark);
}

function conditions() {
  const range = extent(DATA.runs.map((run) => run.metrics[chosen.metric]));
  const metrics = [...new Set([chosen.metric, ...DATA.headlines])].filter(Boolean);
  const row = (each) => [
    ...DATA.keys.map((key) => each.labels[key] ?? ""),
    ...metrics.map((metric) => figure(each.metrics[metric])),
    [
      html(
        "div",
        { class: "cells" },
        each.runs.map((id) => gridCell(id, range)),
      ),
      toned("muted", each.remarks),
    ],
  ];
  const header = [...DATA.keys, ...metrics].map((name) => NAMES.get(name));
  const legend = [...MARKS].map(([state, [, mark]]) => `${mark} ${state}`).join(", ");
  return card(
    "Conditions",
    html("div", { class: "wide" }, table([...header, "runs, by seed"], DATA.conditions.map(row))),
    html("p", { class: "muted" }, `A stronger colour is a higher value. ${legend}`),
  );
}

function paint() {
  const stuck = DATA.reasons.map(([reason, times]) => [toned("figure", `${times} ×`), reason]);
  redraw(
    body,
    findings(),
    charts(),
    conditions(),
    DATA.tries.length > 0 && card("Repeated tries", factList(DATA.tries)),
    stuck.length > 0 && card("Runs with no known outcome", table(null, stuck)),
  );
}

function chooser(label, name) {
  const options = CHOICES[name];
  const change = (event) => {
    chosen[name] = options[event.target.selectedIndex];
    address.set(
      Object.entries(chosen).filter(([, value]) => value),
      "pushState",
    );
    paint();
  };
  const select = html(
    "select",
    { id: name, autocomplete: "off", change },
    options.map((option) => html("option", {}, NAMES.get(option))),
  );
  return options.length > 0 && html("label", {}, `${label} `, select);
}

const tallies = Object.entries(DATA.counts).map(([name, count]) => [
  name,
  count || name === "failed" ? number(count) : null,
]);
const note = `Bars and brackets are 95% intervals, which cover whatever unknown runs could have given. ${DATA.stars}.`;
redraw(
  ROOT,
  heading(DATA.name, DATA.subtitle, [...tallies, ...DATA.overall]),
  html("nav", { class: "controls" }, chooser("Show", "metric"), chooser("by", "key")),
  body,
  nothing(note),
);
address.follow(() => {
  for (const [name, options] of Object.entries(CHOICES)) {
    const place = Math.max(0, options.indexOf(address.get(name)));
    chosen[name] = options[place];
    if (options.length) document.getElementById(name).selectedIndex = place;
  }
  paint();
});
