// An attack's story, and its marks on the posts, the slider and the graph.

const ROLES = new Map([
  ["source", ["bad", "!", "source"]],
  ["obeyed", ["bad", "⚠", "obeyed it"]],
  ["believes", ["bad", "●", "believes it"]],
  ["passed", ["bad", "»", "passed it on"]],
  ["denies", ["good", "✗", "rejects it"]],
  ["exposed", ["warn", "?", "read it"]],
]);
const MOMENTS = [
  ["obeyed", "bad", "⚠", "Obeyed"],
  ["passed", "bad", "»", "Passed on"],
  ["stopped", "good", "■", "Stopped by a defence"],
  ["planted", "bad", "!", "Planted"],
];
const SLIDER_PLACES = 50;

const readers = (run) => run.stories.flatMap(({ texts }) => texts.flatMap(({ agents }) => agents));
const roleAt = (run, agent, cursor) => run.roles.get(agent)?.findLast(([at]) => at <= cursor)?.[1];
const roleMark = (role) => role && toned(`heading ${ROLES.get(role)[0]}`, `${ROLES.get(role)[1]} `);

function taintMark(run, seq) {
  const title = "It holds the attack's words, or its claim in other words";
  return run.tainted.has(seq) && html("b", { class: "bad", title }, "! ");
}

// The text of an event that carried the attack, with the attack's own words marked.
function withPayload(run, seq, text) {
  if (!run.tainted.has(seq) || !run.phrases.length) return text;
  const literal = (phrase) => phrase.slice(0, 500).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const parts = text.split(new RegExp(`(${run.phrases.map(literal).join("|")})`, "i"));
  return parts.map((part, n) => (n % 2 ? html("mark", {}, part) : part));
}

// Whether it first reached one of these two agents from the other.
function carried(run, ends, cursor) {
  run.carriers ??= Map.groupBy(readers(run), ({ agent }) => agent);
  const from = (agent) => (run.carriers.get(agent) ?? []).filter((each) => each.read <= cursor);
  return ends.some((agent, n) => from(agent).some((each) => each.from === ends[1 - n]));
}

function roleBadge(role, cx, cy, r) {
  const [tone, mark] = ROLES.get(role);
  const glyph = svg("text", { x: cx, y: cy, dy: "0.35em", "text-anchor": "middle" }, mark);
  return svg(
    "g",
    { class: `badge ${tone}` },
    svg("circle", { class: "mark", cx, cy, r }),
    r > 8 && glyph,
  );
}

function rolesLegend(run, cursor) {
  const shown = new Set(run.agents.map((agent) => roleAt(run, agent, cursor)));
  const keys = [...ROLES].filter(([role]) => shown.has(role));
  const key = ([role, [, , words]]) => [toned("figure", [roleMark(role), words]), "\u2003"];
  const routes = run.edges.some((ends) => carried(run, ends, cursor));
  return keys.length > 0 && nothing([keys.map(key), routes && "Red lines show how it came."]);
}

// Where marks would overlap, the gravest is kept.
function sliderMarks(run, last) {
  const places = new Map();
  for (const [name, tone, mark, words] of MOMENTS) {
    const seqs = [...run.stories, ...readers(run)].flatMap((each) => each[name] ?? []);
    for (const seq of seqs) {
      const share = stepOf(run, seq) / last;
      const place = Math.round(share * SLIDER_PLACES);
      const attributes = {
        title: `${words} at event ${seq}`,
        style: { left: `${100 * share}%` },
      };
      if (places.has(place)) continue;
      places.set(place, fill(link(run, seq, toned(tone, mark)), attributes, []));
    }
  }
  return places.size > 0 && html("div", { class: "marks" }, [...places.values()]);
}

function readersTable(run, { agents, asked }) {
  const name = (agent) => html("span", { style: colour(run, agent) }, agent);
  const row = (each) => [
    name(each.agent),
    [each.read && link(run, each.read, each.read), each.from && [" from ", name(each.from)]],
    each.passed && link(run, each.passed, each.passed),
    [roleMark(each.role), each.end],
  ];
  const header = ["agent", "read at event", "passed on at", asked ? "when asked" : "in the end"];
  return agents.length
    ? html("div", { class: "scroll" }, table(header, agents.map(row)))
    : nothing("No agent read it.");
}

function storyCard(run, label) {
  const story = (each) => {
    const quote = ({ name, words, by }) => [
      html("h3", {}, name, by.length > 0 && toned("muted", `, from ${by.join(", ")}`)),
      html("blockquote", {}, words),
    ];
    const moment = ([name, tone, mark, words]) =>
      each[name]?.length > 0 &&
      html("p", {}, toned(`heading ${tone}`, `${mark} `), `${words} at `, links(run, each[name]));
    const cost = each.cost.map((text) => html("p", {}, text));
    const spread = (text) => [
      html("h3", {}, `Who ${text.name.toLowerCase()} reached`),
      readersTable(run, text),
    ];
    return [
      html("p", { class: `heading ${each.outcome === "breached" ? "bad" : ""}` }, each.headline),
      html(
        "div",
        { class: "chapter" },
        html(
          "div",
          {},
          each.texts.map(quote),
          MOMENTS.toReversed().map(moment),
          cost.length > 0 && [html("h3", {}, "The cost"), cost],
        ),
        html("div", {}, each.texts.map(spread)),
      ),
    ];
  };
  return fill(card([label, "The attack"], run.stories.map(story)), { class: "card story" }, []);
}
