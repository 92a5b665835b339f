import { button, element, fill, numberText, swatch, whenChanged } from "./dom.js";
import { itemOf } from "./store.js";
/** @import { Colouring } from "./parts" */
/** @import { Highlight, State } from "./state.js" */

/**
 * @param {State} state
 * @returns {[HTMLElement, () => void]}
 */
export function makeLegend(state) {
  const root = element("section", { class: "sv-legend", "aria-label": "Legend" });
  const draw = whenChanged(
    /** @type {(colouring: Colouring | undefined, graph: string, highlight: Highlight | null) => void} */
    (colouring, graph, highlight) => {
      if (!colouring) return fill(root);
      /** @type {(sign: Node, label: string, note: string, count: number, members: () => number[]) => Node} */
      const row = (sign, label, note, count, members) => {
        const isOn = highlight?.label === label;
        const click = () =>
          state.set({ highlight: isOn ? null : { graph, label, nodes: members() } });
        const made = button("", `${label} ${note}`, click, "sv-row");
        made.setAttribute("aria-pressed", String(isOn));
        const text = element("span", {}, label, element("i", {}, note && ` ${note}`));
        made.append(sign, text, element("b", {}, numberText(count)));
        return made;
      };
      const { entries, marks, copies, copyColour } = colouring;
      const rows = entries.map(({ label, note, colour, count }, at) =>
        row(swatch(colour), label, note, count, () =>
          [...marks.of.keys()].filter((node) => itemOf(marks, node).includes(at)),
        ),
      );
      const dashes = element("span", { class: "sv-swatch sv-dashes" }, "⇅");
      dashes.style.color = copyColour;
      const ends = () => [...new Set(copies.flatMap((copy) => [copy.at, ...copy.readers]))];
      fill(
        root,
        element("h4", {}, colouring.title),
        ...rows,
        copies.length > 0 && row(dashes, "Copies", "host ↔ device", copies.length, ends),
      );
    },
  );
  return [
    root,
    () => state.shown && draw(state.colours(state.shown.graph), state.shown.graph, state.highlight),
  ];
}
