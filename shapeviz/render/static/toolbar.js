import { button, element, fill, numberText, toggle, whenChanged } from "./dom.js";
import { makeSearch } from "./search.js";
import { FILE } from "./store.js";
/** @import { Status } from "./parts" */
/** @import { Highlight, Shown, State } from "./state.js" */

/**
 * @param {State} state
 * @param {() => void} focusGraph
 * @returns {[HTMLElement, () => void]}
 */
export function makeToolbar(state, focusGraph) {
  const switches = element("div", { class: "sv-switches" });
  const drawSwitches = whenChanged(
    /** @type {(status: Status, colouring: string, ort: boolean, compact: boolean, trouble: boolean) => void} */
    (status, colouring, ortGraph, compact, troubleOnly) => {
      const ort = state.mode?.ort;
      const colourings = status.colourings.map(({ name, label }) =>
        toggle(label, `Colour by ${label.toLowerCase()}`, name === colouring, () =>
          state.set({ colouring: name, highlight: null }),
        ),
      );
      const isOrt = Boolean(ort && ortGraph && !troubleOnly);
      const graphs = [
        toggle("File", "The graph as the file has it", !isOrt, () =>
          state.set({ ortGraph: false }),
        ),
        toggle("Optimised", ort?.title ?? "ORT has made no graph", isOrt, () =>
          state.set({ ortGraph: true, troubleOnly: false }),
        ),
      ];
      const trouble = toggle(
        "Trouble only",
        "Show only CPU islands, copies, findings and the tensors at the peak, with their neighbours",
        troubleOnly && status.trouble !== null,
        () => state.set({ troubleOnly: !troubleOnly }),
      );
      const fold = toggle(
        "Fold shapes",
        "Fold shape arithmetic into the nodes that it serves",
        compact,
        () => state.set({ compact: !compact }),
      );
      fold.disabled = troubleOnly || !state.canCompact((isOrt && ort?.graph) || FILE);
      graphs[1].disabled = !ort;
      trouble.disabled = status.trouble === null;
      fill(
        switches,
        colourings.length > 0 &&
          element(
            "div",
            { class: "sv-joined", "aria-label": "Colour by", role: "group" },
            ...colourings,
          ),
        element("div", { class: "sv-joined", "aria-label": "Graph", role: "group" }, ...graphs),
        fold,
        trouble,
      );
    },
  );
  const root = element("div", { class: "sv-toolbar" }, switches, makeSearch(state, focusGraph));
  const draw = () =>
    drawSwitches(state.status, state.colouring, state.ortGraph, state.compact, state.troubleOnly);
  return [root, draw];
}

/**
 * @param {State} state
 * @param {(format: string) => void} save
 * @returns {[HTMLElement, () => void]}
 */
export function makeBreadcrumbs(state, save) {
  const trail = element("nav", { class: "sv-trail", "aria-label": "Open groups" });
  const formats = ["svg", "png", ...(state.host.live ? ["dot"] : [])].map((format) =>
    button(
      format.toUpperCase(),
      `Save this level as ${format.toUpperCase()}`,
      () => save(format),
      "sv-link",
    ),
  );
  const drawTrail = whenChanged(
    /** @type {(shown: Shown | null, highlight: Highlight | null, name: string) => void} */
    (shown, highlight, name) => {
      const crumbs = [];
      for (let group = shown?.group ?? -1; shown && group >= 0; group = shown.view.parents[group]) {
        const title = group ? shown.view.titles[group] : name;
        const id = group;
        crumbs.unshift(button(title, title, () => state.open(id), "sv-crumb"));
      }
      const clear = () => state.set({ highlight: null });
      const chip = highlight && `✕ ${highlight.label} (${numberText(highlight.nodes.length)})`;
      fill(trail, ...crumbs, chip && button(chip, "Clear the highlight", clear, "sv-chip"));
    },
  );
  const draw = () => {
    const name = state.store.get("head")?.name ?? "";
    const isOrt = state.shown && state.shown.graph !== FILE;
    drawTrail(state.shown, state.highlight, isOrt ? `${name} (${state.mode?.ort?.title})` : name);
  };
  return [element("div", { class: "sv-crumbs" }, trail, ...formats), draw];
}
