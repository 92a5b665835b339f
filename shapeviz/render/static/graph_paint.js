import { numberText } from "./dom.js";
import { paintArrowhead, textWidth } from "./painter.js";
/** @import { Box, Edge, Level } from "./parts" */
/** @import { Painter, Theme } from "./painter.js" */
/** @import { BoxMark, Marks, ShapeText } from "./graph_marks.js" */

/**
 * @typedef {object} GraphPicture
 * @property {Level} level
 * @property {Theme} theme
 * @property {number} scale
 * @property {Marks | undefined} marks
 * @property {Label[]} labels
 * @property {number[] | undefined} matches For each box, how many of its nodes are highlighted.
 * @property {Set<number>} selected
 * @property {Set<number>} running
 * @property {string} runningLabel
 * @property {number} selectedValue
 * @property {number} pointed The box under the pointer or the keyboard's cursor, or -1.
 *
 * @typedef {{edge: number, x: number, y: number, pieces: ShapeText, copy: string}} Label
 */

const TEXT_SCALE = 0.38;
const LABEL_SCALE = 0.6;
const DIMMED = 0.22;
/** A label may pass its level's edge as far as it stays in a view of about this width. */
const USUAL_WIDTH = 640;
const LABEL = { size: 10, fill: "" };
const TAG = { size: 9.5, bold: true, fill: "" };

/**
 * @param {Painter} painter
 * @param {GraphPicture} picture
 */
export function paintGraph(painter, picture) {
  const { level, marks, theme } = picture;
  for (const [at, edge] of level.edges.entries()) {
    if (edge.path.length) paintEdge(painter, picture, edge, marks?.copies[at]);
  }
  for (const [at, box] of level.boxes.entries()) paintBox(painter, picture, box, at);
  for (const [at, edge] of level.edges.entries()) {
    if (!edge.path.length) paintFanEdge(painter, picture, edge, marks?.copies[at]);
  }
  if (picture.scale >= LABEL_SCALE) {
    for (const label of picture.labels) paintLabel(painter, picture, label);
  }
  const running = level.boxes[[...picture.running].at(-1) ?? -1];
  if (running?.kind === "group") {
    const [x, y, width] = running.at;
    paintPill(
      painter,
      `▶ ${picture.runningLabel}`,
      x + width / 2,
      y - 5,
      theme.running,
      theme,
      0.5,
    );
  }
}

/**
 * Put each edge's shape and copy where they cover no box and no other label.
 * @param {Level} level
 * @param {Marks | undefined} marks
 * @param {(edge: Edge) => ShapeText} shapeOf
 * @returns {Label[]}
 */
export function placeLabels(level, marks, shapeOf) {
  const taken = level.boxes.map((box) => box.at);
  const overhang = Math.max(24, (USUAL_WIDTH - level.width) / 2);
  const isFree = (/** @type {Box["at"]} */ [x, y, w, h]) =>
    x >= -overhang &&
    x + w <= level.width + overhang &&
    !taken.some(([a, b, c, d]) => x < a + c && a < x + w && y < b + d && b < y + h);
  const copyOf = (/** @type {number} */ at) => marks?.copies[at] ?? "";
  const order = [...level.edges.keys()].sort((a, b) => copyOf(b).length - copyOf(a).length);
  const labels = [];
  const labelled = new Set();
  for (const at of order.filter((edge) => level.edges[edge].path.length)) {
    const edge = level.edges[at];
    const copy = copyOf(at);
    if (!copy && labelled.has(String(edge.values))) continue;
    const pieces = copy ? [] : shapeOf(edge);
    const text = pieces.map((piece) => piece.text).join("");
    const width = copy ? textWidth(copy, TAG) + 12 : textWidth(text, LABEL) + 2;
    const spots = pointsAlong(edge.path).flatMap(([x, y]) =>
      (copy ? [x - width / 2] : [x + 6, x - 6 - width]).map((left) => [left, y]),
    );
    const free = spots.find(([x, y]) => isFree([x, y - 6, width, 12]));
    const [x, y] = free ?? (copy ? spots[0] : []);
    if (x === undefined || !(copy || text)) continue;
    taken.push([x, y - 6, width, 12]);
    labelled.add(String(edge.values));
    labels.push({ edge: at, x, y, pieces, copy });
  }
  return labels;
}

/**
 * Points on a path, from just after its start.
 * @param {number[]} p
 */
export function pointsAlong(p, spacing = 12) {
  const points = [];
  let next = spacing;
  let travelled = 0;
  for (let at = 0; at < p.length - 2; at += 6) {
    const length = Math.hypot(p[at + 6] - p[at], p[at + 7] - p[at + 1]);
    for (; next <= travelled + length; next += spacing) {
      const t = (next - travelled) / length;
      const weights = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t ** 3];
      points.push(
        [0, 1].map((axis) => weights.reduce((s, w, i) => s + w * p[at + 2 * i + axis], 0)),
      );
    }
    travelled += length;
  }
  return points.length ? points : [p.slice(0, 2)];
}

/** @type {(picture: GraphPicture, edge: Edge, copy: string | undefined) => import("./painter.js").Ink} */
function edgeInk({ theme, marks, matches, pointed, selected, selectedValue }, edge, copy) {
  const ends = [edge.source, edge.target];
  const isChosen =
    edge.values.includes(selectedValue) ||
    ends.some((box) => box === pointed || (selectedValue < 0 && selected.has(box)));
  return {
    stroke: copy ? marks?.copyColour : isChosen ? theme.accent : theme.line,
    width: copy || isChosen ? 1.8 : 1.1,
    dash: copy ? [5, 3] : [],
    alpha: matches && !isChosen && !ends.every((box) => matches[box]) ? DIMMED * 1.5 : 1,
  };
}

/** @type {(painter: Painter, picture: GraphPicture, edge: Edge, copy: string | undefined) => void} */
function paintEdge(painter, picture, edge, copy) {
  const ink = edgeInk(picture, edge, copy);
  const { path } = edge;
  painter.line(path, ink, true);
  const [x, y] = path.slice(-2);
  let before = path.length - 4;
  while (before > 0 && Math.hypot(path[before] - x, path[before + 1] - y) < 3) before -= 2;
  paintArrowhead(painter, [path[before], path[before + 1], x, y], ink);
}

/**
 * An edge of a wide fan is a dot at each end, until one of its boxes is pointed at.
 * @type {(painter: Painter, picture: GraphPicture, edge: Edge, copy: string | undefined) => void}
 */
function paintFanEdge(painter, picture, edge, copy) {
  const ink = edgeInk(picture, edge, copy);
  const [from, to] = [edge.source, edge.target].map((box) => picture.level.boxes[box].at);
  const [x0, y0, x1, y1] = [from[0] + from[2] - 12, from[1] + from[3], to[0] + 12, to[1]];
  if ([edge.source, edge.target].some((b) => b === picture.pointed || picture.selected.has(b))) {
    painter.line(
      [x0, y0, x0, y0 + 40, x1, y1 - 40, x1, y1],
      { ...ink, width: 1, alpha: 0.6 },
      true,
    );
  }
  const dot = { fill: picture.theme.paper, stroke: ink.stroke, width: 1.2, alpha: ink.alpha };
  painter.box(x0 - 2.5, y0 - 2.5, 5, 5, 2.5, dot);
  painter.box(x1 - 2.5, y1 - 2.5, 5, 5, 2.5, dot);
}

/** @type {(painter: Painter, picture: GraphPicture, label: Label) => void} */
function paintLabel(painter, { theme, marks, level, matches }, { edge, x, y, pieces, copy }) {
  const { source, target } = level.edges[edge];
  const alpha = matches && !matches[source] && !matches[target] ? DIMMED : 1;
  if (copy && marks) paintPill(painter, copy, x, y, marks.copyColour, theme, 0, alpha);
  for (const { text, colour } of pieces) {
    const style = { ...LABEL, fill: colour ?? theme.faint, bold: colour !== null };
    painter.text(text, x, y, { ...style, halo: theme.paper, alpha });
    x += textWidth(text, style);
  }
}

/**
 * `anchor` is the share of the pill that lies left of `x`.
 * @type {(painter: Painter, text: string, x: number, y: number, colour: string, theme: Theme,
 *   anchor: number, alpha?: number) => void}
 */
function paintPill(painter, text, x, y, colour, theme, anchor, alpha = 1) {
  const width = textWidth(text, TAG) + 12;
  painter.box(x - width * anchor, y - 7, width, 14, 7, { fill: colour, alpha });
  const style = { ...TAG, fill: theme.paper, alpha };
  painter.text(text, x - width * anchor + 6, y + 0.5, style);
}

/** @type {(painter: Painter, picture: GraphPicture, box: Box, at: number) => void} */
function paintBox(painter, picture, box, at) {
  const { theme, matches } = picture;
  const [x, y, width, height] = box.at;
  const isPort = box.kind === "in" || box.kind === "out";
  const radius = isPort ? height / 2 : 6;
  const alpha = matches && !matches[at] ? (isPort ? 0.5 : DIMMED) : 1;
  const mark = picture.marks?.boxes[at];
  const colour = box.kind === "node" && mark?.mix.length === 1 ? mark.mix[0].entry.colour : null;
  const outline = { stroke: at === picture.pointed ? theme.accent : (colour ?? theme.line), alpha };

  if (box.kind === "group") {
    painter.box(x + 3, y + 3, width, height, radius, { fill: theme.paper, ...outline, width: 0.7 });
  }
  painter.box(x, y, width, height, radius, { fill: theme.paper });
  if (colour) painter.box(x, y, width, height, radius, { fill: colour, alpha: 0.17 * alpha });
  const leadsOut = isPort && (box.node ?? box.group) !== null;
  const fill = box.kind === "group" || (isPort && !leadsOut) ? theme.panel : undefined;
  painter.box(x, y, width, height, radius, { fill, ...outline, dash: leadsOut ? [3, 2] : [] });
  if (mark && !colour) paintMix(painter, box, mark, alpha);

  const ring = picture.running.has(at) ? theme.running : picture.selected.has(at) && theme.accent;
  if (ring) {
    painter.box(x - 2, y - 2, width + 4, height + 4, radius + 2, { stroke: ring, width: 2.5 });
  }
  if (picture.scale < TEXT_SCALE) return;
  if (isPort) {
    const style = { size: 11, fill: leadsOut ? theme.faint : theme.ink, room: width - 14, alpha };
    painter.text(box.title, x + width / 2, y + height / 2, { ...style, align: "center" });
  } else paintBoxText(painter, picture, box, at, alpha);
}

/** @type {(painter: Painter, box: Box, mark: BoxMark, alpha: number) => void} */
function paintMix(painter, box, { mix }, alpha) {
  const [x, y, width, height] = box.at;
  const total = mix.reduce((sum, item) => sum + item.count, 0);
  // A share of one in a thousand must still be seen.
  const least = Math.min(4, (width - 16) / mix.length);
  const rest = width - 16 - least * mix.length;
  const [top, thickness] = box.kind === "group" ? [y + height - 9, 4.5] : [y + height - 2.5, 4];
  let left = x + 8;
  for (const { entry, count } of mix) {
    const share = least + (rest * count) / total;
    painter.box(left, top, Math.max(1, share - 1), thickness, 1, { fill: entry.colour, alpha });
    left += share;
  }
}

/** @type {(painter: Painter, picture: GraphPicture, box: Box, at: number, alpha: number) => void} */
function paintBoxText(painter, { theme, marks, matches }, box, at, alpha) {
  const [x, y, width] = box.at;
  const mark = marks?.boxes[at];
  const members = box.span[1] - box.span[0];
  const isGroup = box.kind === "group";
  const aside = isGroup
    ? box.repeats > 1
      ? `×${box.repeats}`
      : ""
    : members > 1
      ? `+${members - 1}`
      : "";
  const subtitle =
    isGroup && matches?.[at] ? `${numberText(matches[at])} of ${box.subtitle}` : box.subtitle;
  const tag = mark?.tag ?? "";
  const faint = { size: 10, fill: theme.faint, alpha };
  const tagStyle = { ...TAG, fill: theme.ink, alpha };
  const right = x + width - 8;
  const titleRoom = width - 16 - (aside ? textWidth(aside, faint) + 4 : 0);
  const title = { size: 12.5, bold: true, fill: theme.ink, alpha, room: titleRoom };
  const lower = y + (isGroup ? 26.5 : 24.5);
  painter.text(box.title, x + 8, y + (isGroup ? 12.5 : 11.5), title);
  painter.text(aside, right, y + 12, { ...faint, align: "end" });
  painter.text(tag, right, lower, { ...tagStyle, align: "end", room: width - 16 });
  const room = width - 16 - (tag ? textWidth(tag, tagStyle) + 5 : 0);
  if (room > 24) painter.text(subtitle, x + 8, lower, { ...faint, room });
  if (mark?.copies && marks) {
    const text = `⇅ ${numberText(mark.copies)}`;
    paintPill(painter, text, x + width + 6, y - 2, marks.copyColour, theme, 1, alpha);
  }
}
