// The cards and their links, and the way among them by keyboard.

import { html, plainButton, showValue, svg, valueRow } from "./elements.js";
import { layOut } from "./layout.js";

const CROWDED = 25;  // nodes
const WIDEST = 280;  // pixels, the `max-width` of a node
const ARROW = 7;
const HEADS = { cause: "M0 0L8 4L0 8z", information: "M0 0L8 4L0 8L4 4z", negation: "M0 0h2.5v8H0z" };

// `actions` has `choose(node, value, forcing)` and `explain(formula)`.
export class Network {
  constructor(root, actions) {
    Object.assign(this, { root, actions, cards: [], paths: [], links: [], current: null });
    root.addEventListener("focusin", ({ target }) => this.#enter(target));
    root.addEventListener("keydown", (event) => this.#onKey(event));
    root.addEventListener("pointerleave", () => this.#highlight(null));
    root.addEventListener("pointerover", ({ target }) => this.#highlight(target));
  }

  build({ nodes, links }) {
    const hadFocus = this.root.contains(document.activeElement), was = this.#place(this.current);
    this.cards = nodes.map((node) => this.#card(node));
    this.links = links;
    this.root.classList.toggle("crowded", nodes.length > CROWDED);
    this.root.replaceChildren(...this.cards.map((card) => card.element));
    const same = this.cards.find((card) => card.node.title === was?.card.node.title);
    this.#enter(same?.rows[was.at] ?? this.root.querySelector(".value"));
    if (hadFocus) this.focus();
  }

  #card(node) {
    const rows = node.values.map((name, at) => {
      const row = valueRow("button", name);
      row.tabIndex = -1;
      row.addEventListener("click", (event) => this.actions.choose(node, at, event.shiftKey));
      return row;
    });
    const head = html("div", { class: "head" }, html("span", { title: node.title }, node.title));
    const details = node.details.map((line) => html("div", { class: "remark" }, line));
    const remark = html("div", { class: "remark" });
    const element = html("div", { class: `node ${node.kind}`, role: "group", "aria-label": node.title });
    element.classList.toggle("asked", node.asked);
    element.append(head, ...rows, ...details, remark);
    const card = { node, element, rows, remark };
    if (rows.length) {
      const explain = () => this.actions.explain(node.formulas[card.likeliest ?? 0]);
      head.append(Object.assign(plainButton("?", `Why ${node.title}?`, explain), { tabIndex: -1 }));
    }
    return card;
  }

  // `before` gives the earlier reading of a node, by its title.
  show(readings, cut, before) {
    this.cards.forEach((card, place) => {
      const { node, element, rows, remark } = card, { mark, bars } = readings[place];
      for (const each of ["observed", "forced"]) element.classList.toggle(each, mark === each);
      remark.textContent = readings[place].remark;
      const chances = bars.map((bar) => bar?.[0] ?? 0);
      card.likeliest = node.values[0] === "true" && chances[0] ? 0 : chances.indexOf(Math.max(...chances));
      rows.forEach((row, at) => {
        showValue(row, bars[at], before(node.title, node.values[at]));
        row.setAttribute("aria-pressed", Boolean(mark) && chances[at] > 1 - 1e-9);
      });
    });
    this.cut = cut;
    if (this.cards.some(isResized)) this.arrange();
    this.paths.forEach((path, at) => path.classList.toggle("cut", cut.includes(at)));
  }

  arrange() {
    const isNew = !this.root.querySelector("svg"), zoom = this.root.style.zoom;
    this.root.style.zoom = 1;
    this.root.querySelector("svg")?.remove();
    for (const { element } of this.cards) element.style.width = "";
    const sizes = this.cards.map(({ element, node }) => ({
      width: element.offsetWidth + 1, height: element.offsetHeight, isPointed: node.kind === "utility",
    }));
    const room = this.root.parentNode.clientWidth * (sizes.length > CROWDED ? 0.85 : 1.1);
    const { width, height, boxes, routes } = layOut(sizes, this.links, room);
    this.cards.forEach((card, at) => {
      const box = (card.box = boxes[at]);
      const place = { left: box.x - box.width / 2, top: box.top, width: box.width };
      for (const [side, pixels] of Object.entries(place)) card.element.style[side] = `${pixels}px`;
    });
    this.paths = routes.map((points, at) => linkPath(points, this.links[at][2]));
    this.root.prepend(svg("svg", { "aria-hidden": true }, ...markers(), ...this.paths));
    Object.assign(this.root.style, { width: `${width}px`, height: `${height}px`, zoom });
    this.size = { width, height };
    if (isNew && !this.isZoomed) this.zoom(Math.max(0.8, this.#fitting().across));
  }

  #fitting() {
    const { clientWidth, clientHeight } = this.root.parentNode;
    const across = Math.min(1, (clientWidth - 18) / this.size.width);
    return { across, whole: Math.min(1.5, clientWidth / this.size.width, clientHeight / this.size.height) };
  }

  zoom(scale) {
    this.root.style.zoom = Math.min(3, Math.max(0.1, scale));
  }

  zoomBy(factor) {
    if (!this.size) return;
    this.isZoomed = true;
    this.zoom(factor ? factor * this.root.style.zoom : 0.99 * this.#fitting().whole);
  }

  focus(title, at = 0) {
    const card = this.cards.find((each) => each.node.title === title);
    card?.element.scrollIntoView({ block: "center", inline: "center" });
    (card?.rows[at] ?? this.current)?.focus();
  }

  #place(row) {
    const card = this.cards.find((each) => each.rows.includes(row));
    return card && { card, at: card.rows.indexOf(row) };
  }

  // The whole network is one stop for Tab.
  #enter(row) {
    if (!this.#place(row)) return;
    if (this.current) this.current.tabIndex = -1;
    (this.current = row).tabIndex = 0;
    if (row === document.activeElement) this.#highlight(row);
  }

  #highlight(target) {
    const own = this.cards.findIndex((card) => card.element.contains(target)), near = new Set();
    this.links.forEach(([from, to], at) => {
      const touches = (from === own || to === own) && !this.cut?.includes(at);
      this.paths[at]?.classList.toggle("near", touches);
      if (touches) near.add(from).add(to);
    });
    this.cards.forEach((card, at) => card.element.classList.toggle("near", near.has(at)));
  }

  #onKey(event) {
    const place = this.#place(event.target);
    if (!place || event.ctrlKey || event.metaKey || event.altKey) return;
    const { card, at } = place;
    const action = {
      arrowdown: () => (card.rows[at + 1] ?? this.#beside(card, 0, 1)?.rows[0])?.focus(),
      arrowup: () => (card.rows[at - 1] ?? this.#beside(card, 0, -1)?.rows.at(-1))?.focus(),
      arrowleft: () => this.#beside(card, -1, 0)?.rows[0].focus(),
      arrowright: () => this.#beside(card, 1, 0)?.rows[0].focus(),
      f: () => this.actions.choose(card.node, at, true),
      w: () => this.actions.explain(card.node.formulas[at]),
    }[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  }

  // The next card in its row, or the nearest in the next row.
  #beside({ box }, across, down) {
    const ahead = this.cards.filter(({ box: other, rows }) => rows.length &&
      (down ? down * (other.row - box.row) > 0 : other.row === box.row && across * (other.x - box.x) > 0));
    const distance = (card) => 1e6 * Math.abs(card.box.row - box.row) + Math.abs(card.box.x - box.x);
    return ahead.sort((a, b) => distance(a) - distance(b))[0];
  }
}

// Cards keep their places from click to click, unless a remark comes or goes, or a long number
// takes the room of a name.
const isResized = ({ box, element, rows }) =>
  !box || Math.abs(element.offsetHeight - box.height) > 2 || element.scrollWidth > box.width + 2 ||
  (box.width < WIDEST && rows.some((row) => isCut(row.querySelector(".name"))));

const isCut = (element) => element.scrollWidth > element.clientWidth;

function linkPath(points, kind) {
  const [x, y] = points.at(-1), isUp = y < points[0][1];
  if (kind in HEADS) {
    points = points.filter((point) => point[1] !== y);
    points.push([x, y + (isUp ? ARROW : -ARROW)]);
  }
  const curves = points.slice(1).map(([x2, y2], at) => {
    const [x1, y1] = points[at], middle = (y1 + y2) / 2;
    return `C${x1} ${middle} ${x2} ${middle} ${x2} ${y2}`;
  });
  const path = svg("path", { class: `link ${kind}`, d: `M${points[0].join(" ")}${curves.join("")}` });
  if (kind in HEADS) path.setAttribute("marker-end", `url(#head-${kind})`);
  return path;
}

const markers = () => Object.entries(HEADS).map(([kind, d]) => svg(
  "marker",
  { id: `head-${kind}`, markerUnits: "userSpaceOnUse", markerWidth: 8, markerHeight: 8, refX: 1, refY: 4, orient: "auto" },
  svg("path", { d }),
));
