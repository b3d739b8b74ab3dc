// The event under the cursor: its fields, or the prompt that it sent.

const UNSHOWN = ["seq", "time", "line", "turn", "prompt", "cause"];

const otherOf = (run) => RUNS.find((each) => each !== run);

// A prompt comes as passages, and as stretches of its agent's last one.
function passagesOf(run, request) {
  const chain = [];
  for (let each = request; each; each = run.events[each.prompt.base - 1]) chain.push(each.prompt);
  const extended = (earlier, { pieces }) =>
    pieces.flatMap((piece) => (Array.isArray(piece) ? earlier.slice(...piece) : piece));
  return chain.reduceRight(extended, []).map((number) => {
    const [speaker, role, text, seq] = run.passages[number];
    return { speaker, role, text: run.texts[text], seq };
  });
}

// A text, with the stretch marked in which it departs from another.
function departure(text, theirs) {
  const most = Math.min(text.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < most && text[start] === theirs[start]) start++;
  while (start + end < most && text.at(-1 - end) === theirs.at(-1 - end)) end++;
  while (start > 0 && /\S/.test(text[start - 1])) start--;
  while (end > 0 && /\S/.test(text.at(-end))) end--;
  const stop = text.length - end;
  return [text.slice(0, start), html("mark", {}, text.slice(start, stop)), text.slice(stop)];
}

function promptRows(run, request, counterpart) {
  const theirs = counterpart?.prompt && passagesOf(otherOf(run), counterpart);
  const known = new Set(theirs?.map(({ text }) => text));
  const messages = [];
  passagesOf(run, request).forEach(({ speaker, role, text, seq }, place) => {
    if (speaker) messages.push([speaker, []]);
    const differs = theirs && !known.has(text);
    const rival = theirs?.[place]?.role === role ? theirs[place].text : "";
    const kind = differs ? "differs" : run.tainted.has(seq) ? "tainted" : null;
    const title = seq ? `${role}, from event ${seq}` : role;
    const words = differs ? departure(text, rival) : withPayload(run, seq, text);
    messages.at(-1)[1].push(html("span", { class: kind, title }, words));
  });
  const { cut, tools: number } = request.prompt;
  const tools = run.tools[number];
  const otherTools = theirs && plain(otherOf(run).tools[counterpart.prompt.tools]);
  const listing = html(
    "details",
    { class: theirs && otherTools !== plain(tools) ? "differs" : null },
    html("summary", {}, tools.map((tool) => tool.name ?? tool.function?.name).join(", ")),
    html("pre", { class: "tools" }, plain(tools)),
  );
  return [
    ...(tools.length ? [["tools", listing]] : []),
    ...(cut
      ? [["cut", toned("warn", `${cut} earlier passages did not fit, and were not sent.`)]]
      : []),
    ...messages.map(([speaker, parts]) => [speaker, html("pre", { class: "message" }, parts)]),
  ];
}

function fieldRows(run, event, counterpart) {
  const fields = Object.entries(event).filter(([name]) => !UNSHOWN.includes(name));
  const lacking = Object.keys(counterpart ?? {})
    .filter((name) => !UNSHOWN.includes(name) && !(name in event))
    .map((name) => [name, null]);
  return [...fields, ...lacking].map(([name, value]) => {
    const [text, theirs] = [value, counterpart?.[name]].map(plain);
    const differs = counterpart && !DATA.pair.volatile.includes(name) && text !== theirs;
    const words = differs ? departure(text, theirs) : withPayload(run, event.seq, text);
    return [name, html("pre", { class: differs ? "differs" : null }, words)];
  });
}

// What a call went on to do, and the criteria whose last verdict rests on it.
function consequenceRows(run, event) {
  const effects = [...run.changes, ...run.entries].filter(({ cause }) => cause === event.seq);
  const decided = (run.summary.criteria ?? []).filter((c) =>
    evidenceOf(run, c).includes(event.seq),
  );
  return [
    ...decided.map((each) => ["evidence", [verdict(each.verdict), ` ${each.id}`]]),
    ...(effects.length ? [["led to", links(run, effects.map(({ seq }) => seq))]] : []),
    ...(event.cause ? [["came of", link(run, event.cause)]] : []),
  ];
}

// Not the last event that the run has reached, if this step is the other run's alone.
function eventNow(run) {
  const seq = run.reached[cursor];
  return stepOf(run, seq) === cursor ? run.events[seq - 1] : undefined;
}

function eventPane(run) {
  const [event, counterpart] = [run, otherOf(run)].map((each) => each && eventNow(each));
  if (!event) return nothing(cursor ? "Only the other run has this event." : "Before the first event.");
  const rows = [
    ...consequenceRows(run, event),
    ...fieldRows(run, event, counterpart),
    ...(event.prompt ? promptRows(run, event, counterpart) : []),
  ];
  return table(
    null,
    rows.map(([name, shown]) => [toned("muted figure", name), shown]),
  );
}
