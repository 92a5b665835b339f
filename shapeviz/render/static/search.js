// The search box, and what a query finds.
import { button, element, fill, numberText } from "./dom.js";
import { FILE, itemOf, readersOf } from "./store.js";
/** @import { Pick, Table } from "./parts" */
/** @import { State } from "./state.js" */

/** @typedef {{pick: Pick, kind: string, name: string}} Found */

const MOST_RESULTS = 30;

/**
 * @param {State} state
 * @param {() => void} chosen Called once a result has been visited.
 */
export function makeSearch(state, chosen) {
  const results = element("div", { class: "sv-results" });
  /** @type {HTMLInputElement} */
  const input = element("input", {
    ...{ type: "search", placeholder: "Search name, op, dim, reason", "aria-label": "Search" },
    input: () => search(),
    focus: () => input.value && search(),
  });

  function search() {
    const text = input.value.trim();
    const graph = state.shown?.graph ?? FILE;
    // A message of ORT's about a reuse is a question for Python, not a name.
    if (state.host.live && text.includes("Shape mismatch")) return state.host.act("locate", text);
    const table = state.store.get("table", graph);
    const found = text && table ? matching(state, graph, table, text.toLowerCase()) : [];
    const nodes = found.flatMap(({ pick: { kind, index } }) =>
      kind === "value" && table ? readersOf(table)[index] : index,
    );
    state.set({
      highlight: text ? { graph, nodes: [...new Set(nodes)], label: `“${text}”` } : null,
    });
    const rows = found.slice(0, MOST_RESULTS).map(({ pick, kind, name }) => {
      const choose = () => {
        state.visit(pick);
        chosen();
        fill(results);
      };
      const row = button("", name, choose, "sv-row");
      row.append(element("b", {}, kind), element("span", {}, name));
      return row;
    });
    const more = found.length - rows.length;
    const note =
      more > 0 ? `and ${numberText(more)} more, highlighted` : text && !found.length && "No match";
    fill(results, ...rows, note && element("div", { class: "sv-faint" }, note));
  }

  const root = element("div", { class: "sv-search" }, input, results);
  root.onkeydown = (event) => {
    const stops = [input, ...results.querySelectorAll("button")];
    const at = stops.findIndex((stop) => stop === event.target);
    if (event.key === "ArrowDown") stops[at + 1]?.focus();
    else if (event.key === "ArrowUp") stops[at - 1]?.focus();
    else if (event.key === "Enter" && !at) stops[1]?.click();
    else if (event.key === "Escape" && results.hasChildNodes()) {
      input.focus();
      fill(results);
    } else return;
    event.preventDefault();
  };
  // Safari gives a clicked button no focus, which would close the list before the click.
  results.onmousedown = (event) => event.preventDefault();
  root.addEventListener("focusout", ({ relatedTarget }) => {
    if (!root.contains(/** @type {Node | null} */ (relatedTarget))) setTimeout(() => fill(results));
  });
  return root;
}

/**
 * Nodes by all that is shown of them, then inputs and weights by name. Exact matches come first.
 * @type {(state: State, graph: string, table: Table, query: string) => Found[]}
 */
function matching(state, graph, table, query) {
  const words = query.split(/\s+/);
  const hasWords = (/** @type {string} */ text) => {
    const lower = text.toLowerCase();
    return words.every((word) => lower.includes(word));
  };
  const describe = describer(state, graph, table);
  /** @type {Found[]} */
  const found = [];
  for (const [index, name] of table.names.entries()) {
    const kind = itemOf(table.ops, index);
    if (hasWords(`${name} ${kind} ${describe(index)}`))
      found.push({ pick: { kind: "node", graph, index }, kind, name });
  }
  for (const [index, name] of table.valueNames.entries()) {
    const kind = table.isConstant[index] ? "Constant" : "Input";
    if (table.producers[index] < 0 && hasWords(name))
      found.push({ pick: { kind: "value", graph, index }, kind, name });
  }
  const isExact = (/** @type {Found} */ { kind, name }) =>
    kind.toLowerCase() === words[0] || name.toLowerCase() === words[0];
  return [...found.filter(isExact), ...found.filter((item) => !isExact(item))];
}

/**
 * For a node, its outputs and their shapes, its legend entries and the reason for its device.
 * @type {(state: State, graph: string, table: Table) => (node: number) => string}
 */
function describer(state, graph, table) {
  const [shapes, sizes] = [state.shapes(graph), state.sizes(graph)];
  const formulas = shapes?.list.map(
    ([type, dims]) => `${type} ${dims?.map(([text]) => text).join("×") ?? ""}`,
  );
  const numbers = sizes?.list.map(([dims]) => `${dims?.join("×") ?? ""} ${dims?.join("x") ?? ""}`);
  const colouring = state.colours(graph);
  const entries = colouring?.marks.list.map((marks) =>
    marks.map((at) => `${colouring.entries[at].label} ${colouring.entries[at].note}`),
  );
  const reasons = state.colours(graph, "placement")?.notes;
  return (node) =>
    [
      ...table.outputs[node].flatMap((value) => [
        table.valueNames[value],
        shapes && formulas?.[shapes.of[value]],
        sizes && numbers?.[sizes.of[value]],
      ]),
      colouring && entries?.[colouring.marks.of[node]],
      reasons && itemOf(reasons, node),
    ].join(" ");
}
