// Building elements. Users' text only ever becomes a text node or the value of an attribute.

const SVG = "http://www.w3.org/2000/svg";
const LEAST_MOVE = 1e-9;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(SVG, tag), attributes, children);

export function plainButton(text, label, action) {
  const button = html("button", { class: "plain", title: label, "aria-label": label }, text);
  button.addEventListener("click", action);
  return button;
}

// A row with a bar behind its name and its numbers.
export function valueRow(tag, name) {
  const parts = ["bar", "was", "name", "move", "figure"].map((part) => html("span", { class: part }));
  parts[2].textContent = name;
  return html(tag, { class: "value", title: name }, ...parts);
}

// Text that is set again is laid out again.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function moveOf(now, before) {
  const move = now && before ? now[0] - before[0] : 0;
  return Math.abs(move) > LEAST_MOVE ? move : 0;
}

// `now` and `before` are a probability with its figure, or missing.
export function showValue(row, now, before) {
  const [bar, was, , moved, figure] = row.children;
  const move = moveOf(now, before);
  const size = Math.abs(move) < 0.0005 ? Math.abs(move).toExponential(0) : Math.abs(move).toFixed(3);
  bar.style.width = `${100 * (now?.[0] ?? 0)}%`;
  was.style.width = `${move ? 100 * before[0] : 0}%`;
  setText(moved, move ? (move > 0 ? "+" : "−") + size.replace(/^0/, "") : "");
  moved.className = `move ${move > 0 ? "up" : "down"}`;
  setText(figure, now?.[1] ?? "");
}
