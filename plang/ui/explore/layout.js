// A layered layout (Sugiyama, Tagawa and Toda 1981), with rows of bounded width so that a large
// network fills a screen rather than a ribbon. A link passes a row in a lane between its boxes.

const GAP = 14, LANE = 4, MARGIN = 14, SWEEPS = 12;

// `sizes` are {width, height}, `links` pairs of their indices, and `room` the width for one row's
// boxes. Gives the whole size, a box for each node, and each link's points from its source on.
export function layOut(sizes, links, room) {
  const downward = withoutCycles(sizes.length, links);
  const boxes = sizes.map((size) => ({ ...size, above: [], below: [] }));
  const rows = inRows(boxes, downward, room);
  const chains = withLanes(rows, boxes, downward);
  untangle(rows);
  const width = placeAcross(rows);
  const height = placeDown(rows, sizes.length > 25 ? 30 : 46);
  const routes = chains.map((chain, at) => {
    const points = pointsOf(chain);
    return downward[at][0] === links[at][0] ? points : points.reverse().map(([x, y]) => [x + 7, y]);
  });
  return { width, height, boxes, routes };
}

// The links, with those that close a cycle turned round.
function withoutCycles(count, links) {
  const targets = Array.from({ length: count }, () => []);
  for (const [from, to] of links) targets[from].push(to);
  const seen = new Set(), finished = [];
  let clock = 0;
  const visit = (node) => {
    if (seen.has(node)) return;
    seen.add(node);
    targets[node].forEach(visit);
    finished[node] = clock++;
  };
  targets.forEach((_, node) => visit(node));
  return links.map(([from, to]) => (finished[from] > finished[to] ? [from, to] : [to, from]));
}

// List scheduling: each row takes the nodes that are ready, those with most below them first.
function inRows(boxes, links, room) {
  const parents = boxes.map(() => []), children = boxes.map(() => []);
  for (const [from, to] of links) {
    parents[to].push(from);
    children[from].push(to);
  }
  const depths = [];
  const depth = (node) => (depths[node] ??= 1 + Math.max(0, ...children[node].map(depth)));
  const area = boxes.reduce((sum, box) => sum + (box.width + GAP) * (box.height + 40), 0);
  const widest = Math.max(room, Math.sqrt(1.2 * area));
  const rows = [];
  const fits = (row, box) => row.reduce((sum, each) => sum + each.width + GAP, box.width) <= widest;
  const readyAt = (node) => Math.max(-1, ...parents[node].map((each) => boxes[each].row ?? Infinity));
  let waiting = [...boxes.keys()];
  while (waiting.length) {
    const ready = waiting.filter((node) => readyAt(node) < rows.length), row = [];
    ready.sort((a, b) => depth(b) - depth(a) || readyAt(a) - readyAt(b) || a - b);
    for (const box of ready.map((node) => boxes[node])) {
      if (!row.length || fits(row, box)) row.push(Object.assign(box, { row: rows.length }));
    }
    rows.push(row);
    waiting = waiting.filter((node) => boxes[node].row === undefined);
  }
  boxes.forEach((box, node) => {  // a root moves down to just above its first child
    if (parents[node].length || !children[node].length) return;
    let row = Math.min(...children[node].map((child) => boxes[child].row)) - 1;
    while (row > box.row && !fits(rows[row], box)) row--;
    rows[box.row].splice(rows[box.row].indexOf(box), 1);
    rows[(box.row = row)].push(box);
  });
  return rows;
}

// For each link, its boxes and lanes from the top. Links from one node share their lanes.
function withLanes(rows, boxes, links) {
  const lanes = new Map();
  return links.map(([from, to]) => {
    const chain = [boxes[from]];
    for (let row = boxes[from].row + 1; row < boxes[to].row; row++) {
      const key = `${from} ${row}`;
      if (!lanes.has(key)) {
        lanes.set(key, { width: 0, height: 0, isLane: true, above: [], below: [] });
        rows[row].push(lanes.get(key));
      }
      chain.push(lanes.get(key));
    }
    chain.push(boxes[to]);
    chain.slice(1).forEach((lower, at) => {
      if (lower.above.includes(chain[at])) return;
      lower.above.push(chain[at]);
      chain[at].below.push(lower);
    });
    return chain;
  });
}

const meanX = (items, otherwise) =>
  items.length ? items.reduce((sum, item) => sum + item.x, 0) / items.length : otherwise;

// The least distance of each item's centre from that of the first.
function offsets(row) {
  let offset = 0;
  return row.map((item, at) => {
    const last = row[at - 1];
    if (last) offset += (last.width + item.width) / 2 + (last.isLane && item.isLane ? LANE : GAP);
    return offset;
  });
}

// The barycentre heuristic, up and down.
function untangle(rows) {
  const centre = (row) => offsets(row).forEach((x, at, all) => (row[at].x = x - all.at(-1) / 2));
  rows.forEach(centre);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    for (const row of sweep % 2 ? [...rows].reverse() : rows) {
      for (const item of row) item.x = meanX(sweep % 2 ? item.below : item.above, item.x);
      centre(row.sort((a, b) => a.x - b.x));
    }
  }
}

// Each item goes as near its neighbours as the order allows: isotonic regression, by pooling.
function placeAcross(rows) {
  const full = rows.filter((row) => row.length);
  const span = (row) => offsets(row).at(-1) + (row[0].width + row.at(-1).width) / 2;
  const half = Math.max(...full.map(span)) / 2;
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const row of full) {
      const least = offsets(row), pools = [];
      row.forEach((item, at) => {
        const pool = { sum: meanX([...item.above, ...item.below], item.x) - least[at], count: 1 };
        while (pools.length && pools.at(-1).sum / pools.at(-1).count > pool.sum / pool.count) {
          const last = pools.pop();
          pool.sum += last.sum;
          pool.count += last.count;
        }
        pools.push(pool);
      });
      const low = row[0].width / 2 - half, high = low + 2 * half - span(row);
      const shifts = pools.flatMap(({ sum, count }) => Array(count).fill(sum / count));
      row.forEach((item, at) => (item.x = least[at] + Math.min(high, Math.max(low, shifts[at]))));
    }
  }
  for (const item of rows.flat()) item.x += half + MARGIN;
  return 2 * (half + MARGIN);
}

function placeDown(rows, gap) {
  let top = MARGIN;
  for (const row of rows.filter((each) => each.length)) {
    const bottom = top + Math.max(...row.map((item) => item.height));
    for (const item of row) Object.assign(item, { top, bottom });
    top = bottom + gap;
  }
  return top - gap + MARGIN;
}

// Links leave and reach a box side by side, in the order of their other ends.
function pointsOf(chain) {
  const port = (item, others, other) => {
    const place = others.filter((each) => each.x < other.x).length - (others.length - 1) / 2;
    return item.x + (item.isPointed ? 0 : place * Math.min(22, (0.75 * item.width) / others.length));
  };
  const first = chain[0], last = chain.at(-1), x = port(first, first.below, chain[1]);
  return [
    [x, first.top + first.height],
    [x, first.bottom],
    ...chain.slice(1, -1).flatMap((lane) => [[lane.x, lane.top], [lane.x, lane.bottom]]),
    [port(last, last.above, chain.at(-2)), last.top],
  ];
}
