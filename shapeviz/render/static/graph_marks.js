// Spread a colouring over one level: each box's mix of colours, and each edge's copies and label.
import { numberText } from "./dom.js";
import { itemOf } from "./store.js";
/** @import { Box, Colouring, LegendEntry, Shapes, Sizes } from "./parts" */
/** @import { Shown } from "./state.js" */

/**
 * @typedef {{mix: {entry: LegendEntry, count: number}[], tag: string, copies: number}} BoxMark
 * @typedef {{boxes: BoxMark[], copies: string[], copyColour: string}} Marks
 * @typedef {{text: string, colour: string | null}[]} ShapeText
 */

/**
 * @param {Shown} shown
 * @param {Box} box
 */
export function membersOf(shown, box) {
  return shown.view.order.slice(...box.span);
}

/**
 * @param {Shown} shown
 * @returns {Map<number, number>} For each node of the level, the box that holds it.
 */
export function boxesByNode(shown) {
  const boxOf = new Map();
  for (const [at, box] of shown.level.boxes.entries()) {
    for (const node of membersOf(shown, box)) boxOf.set(node, at);
  }
  return boxOf;
}

/**
 * @param {Shown} shown
 * @param {Map<number, number>} boxOf
 * @param {Colouring | undefined} colouring
 * @returns {Marks | undefined}
 */
export function marksOf(shown, boxOf, colouring) {
  if (!colouring) return undefined;
  const boxes = shown.level.boxes.map((box) => {
    const counts = colouring.entries.map(() => 0);
    for (const node of box.kind === "node" ? [box.node ?? 0] : membersOf(shown, box)) {
      for (const entry of itemOf(colouring.marks, node)) counts[entry] += 1;
    }
    const mix = colouring.entries
      .map((entry, at) => ({ entry, count: counts[at] }))
      .filter((item) => item.count);
    const tagged = mix.filter((item) => item.entry.tag);
    const total = tagged.reduce((sum, item) => sum + item.count, 0);
    const tags = [...new Set(tagged.map((item) => item.entry.tag))];
    const tag =
      box.kind === "node"
        ? tags.join(" ")
        : tags.length === 1
          ? `${numberText(total)} ${tags}`
          : "";
    return { mix, tag, copies: 0 };
  });
  const byValue = Map.groupBy(colouring.copies, (copy) => copy.value);
  const copies = shown.level.edges.map((edge) => {
    const leaves = shown.level.boxes[edge.target].kind === "out";
    const carried = edge.values
      .flatMap((value) => byValue.get(value) ?? [])
      .filter((copy) =>
        copy.readers.some((node) => (leaves ? !boxOf.has(node) : boxOf.get(node) === edge.target)),
      );
    return carried.length > 1 ? `${carried.length} copies` : (carried[0]?.label ?? "");
  });
  for (const copy of colouring.copies) {
    const at = boxOf.get(copy.at);
    if (at !== undefined && shown.level.boxes[at].kind === "group") boxes[at].copies += 1;
  }
  return { boxes, copies, copyColour: colouring.copyColour };
}

/**
 * A value's dims, each in its class's colour: as formulas, or at the sizes if those are given.
 * @param {number} value
 * @param {Shapes | undefined} shapes
 * @param {Sizes | undefined} sizes
 * @returns {ShapeText}
 */
export function shapeText(value, shapes, sizes) {
  if (!shapes) return [];
  const dims = itemOf(shapes, value)[1];
  const numbers = sizes && itemOf(sizes, value)[0];
  if (!dims?.length) return [{ text: dims ? "scalar" : "unknown shape", colour: null }];
  return dims.flatMap(([text, colour], axis) => [
    ...(axis ? [{ text: "×", colour: null }] : []),
    { text: numbers ? String(numbers[axis] ?? "?") : text, colour },
  ]);
}
