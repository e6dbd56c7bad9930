// What the user has clicked and asked, the steps that led there, and the panels that show it.

import { html, moveOf, plainButton, showValue, valueRow } from "./elements.js";
import { Network } from "./network.js";

const POLL = 300;  // milliseconds between looks at the files
const MOST_MOVED = 8, MOST_FORMULAS = 50;
const MODES = { observe: "observed", force: "forced", free: "not observed" };
const GONE = "plang does not answer. If it has been started again, open its new address.";

const $ = (id) => document.getElementById(id);
const network = new Network($("network"), { choose, explain });

const state = { clicks: [], formulas: [], why: null };
const steps = [];  // the earlier values of `state.clicks`
let version = 0, nodes = [], view = {};
let numbers = new Map(), before = new Map();  // by `keyOf`: now, and before the last step
let queue = Promise.resolve(), waiting = 0;

const keyOf = (...names) => JSON.stringify(names);

// Requests go one by one, and each is made from the state that the one before it has left.
function inTurn(work) {
  $("stage").setAttribute("aria-busy", ++waiting > 0);
  queue = queue.then(work).catch((error) => {
    console.error(error);
    showText("error", GONE);
    version = 0;
  }).then(() => $("stage").setAttribute("aria-busy", --waiting > 0));
  return queue;
}

// Takes a change on, unless it leaves no numbers, as impossible evidence does. Says whether it did.
async function update(change = {}) {
  const body = JSON.stringify({ version, ...state, ...change });
  const headers = { "Content-Type": "application/json" };
  const next = await (await fetch("view", { method: "POST", headers, body })).json();
  const isStep = "clicks" in change || next.version !== version;
  const isRefused = next.refusal && change.clicks && view.readings && !next.outline;
  version = next.version;
  document.title = `${($("title").textContent = next.title)} – plang`;
  showText("error", next.error && next.error + (next.isStale ? "\n\nBelow is the last model without an error." : ""));
  showText("refusal", next.refusal && (isRefused ? "That step was not taken.\n" : "") + next.refusal);
  if (isRefused || !next.idle) return false;
  if (next.outline) build(next.outline);
  Object.assign(state, change);
  if (isStep) before = numbers;
  view = next;
  show();
  return true;
}

function step(clicksAfter) {
  inTurn(async () => {
    const earlier = state.clicks;
    if (await update({ clicks: clicksAfter(), formulas: answered() })) steps.push(earlier);
    $("back").disabled = !steps.length;
  });
}

function stepBack() {
  inTurn(async () => {
    if (steps.length) await update({ clicks: steps.pop() });
    $("back").disabled = !steps.length;
  });
}

// A formula that was wrong stays only until the next step or formula.
const answered = () => state.formulas.filter((_, at) => !view.answers?.[at]?.error);
const without = (title) => state.clicks.filter((click) => click.node !== title);
const readingOf = (title) => view.readings?.[nodes.findIndex((node) => node.title === title)];

// Evidence that comes from the files is lifted by a click of its own.
function withdrawn(title) {
  const own = state.clicks.find((click) => click.node === title);
  return own ? without(title) : [...state.clicks, { node: title, value: "", mode: "free" }];
}

function choose(node, at, forcing) {
  const mode = forcing || $("forcing").checked || node.kind === "decision" ? "force" : "observe";
  step(() => {
    const own = state.clicks.find((click) => click.node === node.title), now = readingOf(node.title);
    const isGiven = !own && mode === "observe" && now?.mark === "observed" && now.bars[at]?.[0] > 1 - 1e-9;
    if (isGiven || (own?.value === node.values[at] && own.mode === mode)) return withdrawn(node.title);
    return [...without(node.title), { node: node.title, value: node.values[at], mode }];
  });
}

function explain(why) {
  inTurn(() => update({ why })).then(() => network.current?.scrollIntoView({ block: "nearest" }));
}

function ask(formula) {
  inTurn(() => {
    const kept = answered().filter((each) => each !== formula);
    return update({ formulas: [formula, ...kept].slice(0, MOST_FORMULAS) });
  }).then(() => {
    if (!view.answers?.[0]?.error && $("formula").value.trim() === formula) $("formula").value = "";
  });
}

function build(outline) {
  nodes = outline.nodes;
  network.build(outline);
  const options = (texts) => texts.map((value) => html("option", { value }));
  $("titles").replaceChildren(...options(nodes.map((node) => node.title)));
  $("formulas").replaceChildren(...options(nodes.flatMap((node) => node.formulas)));
  $("notes").textContent = outline.notes.join("\n\n");
  $("notes-part").hidden = !outline.notes.length;
}

function show() {
  const blank = (node) => ({ mark: "", bars: node.values.map(() => null), remark: "" });
  const readings = view.readings ?? nodes.map(blank);
  numbers = new Map(nodes.flatMap((node, place) =>
    node.values.map((value, at) => [keyOf(node.title, value), readings[place].bars[at]])));
  $("stage").classList.toggle("stale", Boolean(view.isStale || view.refusal));
  $("caption").textContent = view.caption ?? "";
  $("clear").disabled = !state.clicks.length;
  $("why-part").hidden = !view.why;
  $("why-title").textContent = `Why ${state.why}?`;
  $("why").textContent = view.why ?? "";
  showAsked();
  showAnswers();
  showSettings(readings);
  showMoved();
  network.show(readings, view.cut ?? [], (title, value) => before.get(keyOf(title, value)));
}

function showText(id, text) {
  $(id).textContent = text ?? "";
  $(id).hidden = !text;
}

// A list is made anew, so the focus would be lost with the button that had it.
function fill(id, items) {
  const hadFocus = $(id).contains(document.activeElement);
  $(id).replaceChildren(...items);
  if (hadFocus) ($(id).querySelector("button") ?? network).focus();
}

function answerRow([name, ...now]) {
  const row = valueRow("div", name);
  numbers.set(keyOf(name), now);
  showValue(row, now, before.get(keyOf(name)));
  return row;
}

// The queries of the files and of `-q` that no node answers.
function showAsked() {
  const { bars = [], remarks = [] } = view.asked ?? {};
  $("asked-part").hidden = !bars.length && !remarks.length;
  fill("asked", [...bars.map(answerRow), ...remarks].map((each) => html("li", {}, each)));
}

function showAnswers() {
  fill("answers", (view.answers ?? []).map(({ error, bars = [], more }, at) => {
    const formula = state.formulas[at];
    const rows = bars.map(answerRow);
    const forget = () => inTurn(() => update({ formulas: state.formulas.filter((each) => each !== formula) }));
    return html(
      "li", {},
      error ? html("pre", {}, error) : html("div", {}, ...rows, more ? `and ${more} more` : ""),
      bars.length === 1 ? plainButton("?", `Why ${formula}?`, () => explain(formula)) : "",
      plainButton("×", `Forget ${formula}`, forget),
    );
  }));
}

// A click whose node or value the files lack is kept, since the next save may bring that back.
function showSettings(readings) {
  const isIdle = (click) => view.idle.includes(click.node);
  const idle = state.clicks.filter(isIdle).map(({ node, value, mode }) => {
    const text = `${node}${value && ` = ${value}`} (${MODES[mode]})`;
    const undo = plainButton("×", `Take back ${text}`, () => step(() => without(node)));
    return html("li", { class: "idle" }, html("span", {}, `${text} does not apply: it is not in the model now`), undo);
  });
  const items = nodes.flatMap(({ title, values }, place) => {
    const { mark, bars } = readings[place];
    const own = state.clicks.find((click) => click.node === title && !isIdle(click));
    if (!mark && !own) return [];
    const value = own?.value || (mark && values[bars.findIndex((bar) => bar?.[0] > 1 - 1e-9)]);
    const how = own ? MODES[own.mode] : `${mark}, as given`;
    const text = `${title}${value ? ` = ${value}` : ""} (${how})`;
    const undo = own || mark === "observed" ? plainButton("×", `Take back ${text}`, () => step(() => withdrawn(title))) : "";
    return [html("li", { class: mark }, html("span", {}, text), undo)];
  });
  items.push(...idle);
  fill("settings", items.length ? items : [html("li", {}, "Nothing yet: click a value.")]);
}

function showMoved() {
  const moves = nodes.flatMap(({ title, values }, place) => {
    if (view.readings?.[place].mark) return [];
    const own = values.map((value, at) => {
      const now = numbers.get(keyOf(title, value)), was = before.get(keyOf(title, value));
      return { title, value, at, now, was, size: Math.abs(moveOf(now, was)) };
    });
    const most = Math.max(...own.map((move) => move.size));
    return own.filter((move) => move.size > most * (1 - 1e-6)).slice(0, 1);
  });
  moves.sort((a, b) => b.size - a.size);
  $("moved-part").hidden = !moves.length;
  fill("moved", moves.slice(0, MOST_MOVED).map(({ title, value, at, now, was }) => {
    const row = valueRow("button", `${title} = ${value}`);
    showValue(row, now, was);
    row.addEventListener("click", () => network.focus(title, at));
    return html("li", {}, row);
  }));
}

function find(text) {
  const has = (node) => node.title.toLowerCase().includes(text.toLowerCase());
  const found = nodes.find((node) => node.title === text) ?? nodes.find(has);
  if (!found) return;
  $("find").value = "";
  network.focus(found.title);
}

function onKey(event) {
  if (event.key === "Escape") {
    if (state.why && !event.target.matches("input")) explain(null);
    return network.focus();
  }
  if (event.target.matches("input:not([type=radio])") || event.altKey) return;
  const action = event.ctrlKey || event.metaKey ? { z: stepBack }[event.key] : {
    u: stepBack,
    a: () => $("formula").focus(),
    "/": () => $("find").focus(),
    "+": () => network.zoomBy(1.2),
    "-": () => network.zoomBy(1 / 1.2),
    0: () => network.zoomBy(),
  }[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
}

async function follow() {
  try {
    const latest = await (await fetch("version")).json();
    if (latest.version !== version) await inTurn(() => update());
  } catch {
    showText("error", GONE);
    version = 0;
  }
  setTimeout(follow, POLL);
}

function onEnter(id, action) {
  $(id).addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !$(id).value.trim()) return;
    event.preventDefault();
    action($(id).value.trim());
  });
}

const buttons = {
  back: stepBack,
  clear: () => step(() => []),
  smaller: () => network.zoomBy(1 / 1.2),
  larger: () => network.zoomBy(1.2),
  fit: () => network.zoomBy(),
  "why-close": () => { explain(null); network.focus(); },
};
for (const [id, action] of Object.entries(buttons)) $(id).addEventListener("click", action);
onEnter("formula", ask);
onEnter("find", find);
document.addEventListener("keydown", onKey);
$("back").disabled = true;
follow();
