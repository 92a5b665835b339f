import { button, element, fill, numberText, toggle, whenChanged } from "./dom.js";
import { FILE, itemOf } from "./store.js";
/** @import { Status } from "./parts" */
/** @import { Highlight, Shown, State } from "./state.js" */

const MOST_RESULTS = 30;

/**
 * @param {State} state
 * @returns {[HTMLElement, () => void]}
 */
export function makeToolbar(state) {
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
  const root = element("div", { class: "sv-toolbar" }, switches, makeSearch(state));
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

/** @param {State} state */
function makeSearch(state) {
  const results = element("div", { class: "sv-results" });
  /** @type {HTMLInputElement} */
  const input = element("input", {
    ...{ type: "search", placeholder: "Search name, op, dim, reason", "aria-label": "Search" },
    input: () => search(),
    focus: () => input.value && search(),
    keydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter") results.querySelector("button")?.click();
      if (event.key === "ArrowDown") results.querySelector("button")?.focus();
    },
  });

  function search() {
    const text = input.value.trim();
    const graph = state.shown?.graph ?? FILE;
    // A message of ORT's about a reuse is a question for Python, not a name.
    if (state.host.live && text.includes("Shape mismatch")) return state.host.act("locate", text);
    const nodes = text ? matchingNodes(state, graph, text.toLowerCase().split(/\s+/)) : [];
    const table = state.store.get("table", graph);
    state.set({ highlight: text ? { graph, nodes, label: `“${text}”` } : null });
    const rows = nodes.slice(0, MOST_RESULTS).map((index) => {
      const row = button(
        "",
        table?.names[index] ?? "",
        () => {
          state.visit({ kind: "node", graph, index });
          fill(results);
        },
        "sv-row",
      );
      if (table)
        row.append(
          element("b", {}, itemOf(table.ops, index)),
          element("span", {}, table.names[index]),
        );
      return row;
    });
    const more = nodes.length - rows.length;
    const note =
      more > 0 ? `and ${numberText(more)} more, highlighted` : text && !nodes.length && "No match";
    fill(results, ...rows, note && element("div", { class: "sv-faint" }, note));
  }

  const root = element("div", { class: "sv-search" }, input, results);
  // Safari gives a clicked button no focus, which would close the list before the click.
  results.onmousedown = (event) => event.preventDefault();
  root.addEventListener("focusout", ({ relatedTarget }) => {
    if (!root.contains(/** @type {Node | null} */ (relatedTarget))) setTimeout(() => fill(results));
  });
  return root;
}

/**
 * The nodes that have every word in their name, op, outputs, dims or notes. Exact ops come first.
 * @param {State} state
 * @param {string} graph
 * @param {string[]} words
 */
function matchingNodes(state, graph, words) {
  const table = state.store.get("table", graph);
  if (!table) return [];
  const shapes = state.shapes(graph);
  const notes = state.colours(graph, "placement")?.notes;
  const dims = shapes?.list.map(
    ([type, items]) => `${type} ${items?.map(([text]) => text).join(" ")}`,
  );
  const found = [...table.names.keys()].filter((node) => {
    const outputs = table.outputs[node].map(
      (v) => `${table.valueNames[v]} ${shapes && dims?.[shapes.of[v]]}`,
    );
    const text = `${table.names[node]} ${itemOf(table.ops, node)} ${outputs} ${notes ? itemOf(notes, node) : ""}`;
    return words.every((word) => text.toLowerCase().includes(word));
  });
  const isExact = (/** @type {number} */ node) =>
    Number(
      [itemOf(table.ops, node), table.names[node]].some((name) => name.toLowerCase() === words[0]),
    );
  return found.sort((a, b) => isExact(b) - isExact(a));
}
