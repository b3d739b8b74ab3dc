"use strict";
// Text from runs enters the page only as text nodes, never as markup.

const DATA = JSON.parse(document.getElementById("data").textContent);
const ROOT = document.getElementById("report");
const AGENT_COLOURS = 8;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) node.append(child);
  }
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function redraw(node, ...children) {
  node.replaceChildren();
  fill(node, {}, children);
}

// The page's state is in its address. Browsers refuse more than 100 changes in 30 seconds.
const address = {
  changes: [],
  timer: null,
  get: (name) => new URLSearchParams(location.hash.slice(1)).get(name),
  set(fields, method = "replaceState") {
    const [hash, now] = [`#${new URLSearchParams(fields)}`, Date.now()];
    clearTimeout(this.timer);
    this.changes = this.changes.filter((time) => now - time < 30000);
    if (hash === location.hash) return;
    const hurried = this.changes.length >= 40 && now - this.changes.at(-1) < 600;
    if (hurried && method === "replaceState") this.timer = setTimeout(() => this.set(fields), 600);
    else (this.changes.push(now), history[method](null, "", hash));
  },
  follow(show) {
    const read = () => (clearTimeout(this.timer), show());
    addEventListener("hashchange", read);
    addEventListener("pageshow", (event) => event.persisted && read());
    read();
  },
};

const nothing = (text) => html("p", { class: "muted" }, text);
const toned = (tone, text) => html("span", { class: tone }, text);
const card = (title, ...body) => html("section", { class: "card" }, html("h2", {}, title), body);
const stack = (...cards) => html("div", { class: "stack" }, cards);

function table(header, rows) {
  const line = (tag, cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, cell)),
    );
  return html(
    "table",
    {},
    header && line("th", header),
    rows.map((row) => line("td", row)),
  );
}

function factList(facts) {
  const fact = ([name, value, kind]) =>
    html("div", { class: kind }, html("dt", {}, name), html("dd", {}, value));
  return html("dl", { class: "facts" }, facts.filter(([, value]) => value != null).map(fact));
}

const heading = (title, subtitle, facts) =>
  html("header", {}, html("h1", {}, title), nothing(subtitle), factList(facts));

function number(value) {
  if (value == null) return null;
  const digits =
    Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 };
  return (value + 0).toLocaleString("en", digits);
}

const plain = (value) =>
  typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2);

function extent(values) {
  const known = values.filter(Number.isFinite);
  const low = known.reduce((a, b) => Math.min(a, b), known[0] ?? 0);
  const high = known.reduce((a, b) => Math.max(a, b), low);
  return high > low ? [low, high] : [low - 0.5, high + 0.5];
}

function scale([low, high], from, to) {
  return (value) => from + ((value - low) / (high - low)) * (to - from);
}

function roundTicks([low, high], most = 4) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = unit * [1, 2, 5, 10].find((times) => (high - low) / (unit * times) <= most + 1);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}
