// The side panel: the selected node or tensor or, with nothing selected, findings and the model.
import { button, element, fill, numberText, swatch, whenChanged } from "./dom.js";
import { shapeText } from "./graph_marks.js";
import { FILE, itemOf, readersOf } from "./store.js";
import { traced } from "./tracing.js";
import { toneSign, visitFinding } from "./verdict.js";
/** @import { Pick, Table } from "./parts" */
/** @import { ShapeText } from "./graph_marks.js" */
/** @import { State } from "./state.js" */

/** @typedef {Node | false | null | undefined | ""} Row */

const FIRST_LISTED = 24;
const MORE_LISTED = 200;

/**
 * @param {State} state
 * @returns {[HTMLElement, () => void]}
 */
export function makeDetails(state) {
  const root = element("section", { class: "sv-details", "aria-label": "Details" });
  /** Texts that the user has asked Python for. @type {Set<string>} */
  const wanted = new Set();
  /** @type {(pick: Pick | null, ...partsShown: unknown[]) => void} */
  const draw = whenChanged((pick) => {
    const table = pick && state.store.get("table", pick.graph);
    /** @type {(key: string, label: string) => Row[]} */
    const onRequest = (key, label) => {
      if (wanted.has(key)) return [factList(state.store.get("text", key) ?? [["", "Reading…"]])];
      const ask = () => {
        wanted.add(key);
        state.changed();
      };
      return [state.host.live && button(label, label, ask, "sv-link")];
    };
    if (!pick || !table)
      return fill(root, ...modelRows(state, onRequest("about", "Show metadata")));
    const close = button("✕", "Clear the selection", () => state.visit(null), "sv-link sv-close");
    if (pick.kind === "node") return fill(root, close, ...nodeRows(state, pick, table));
    const inFile = state.store.translateValue(pick.index, pick.graph, FILE);
    const hasValues = table.isConstant[pick.index] && inFile >= 0;
    const values = hasValues ? onRequest(`values:${inFile}`, "Show first values") : [];
    const { graph, index } = pick;
    const together = state.clicked.flatMap((item) => (item.graph === graph ? item.index : []));
    const others = together.includes(index) ? together.filter((value) => value !== index) : [];
    const beside = valueLinks(state, graph, others, "Drawn together with");
    fill(root, close, ...valueRows(state, pick, table), ...values, ...beside);
  });
  /** @type {(pick: Pick | null) => void} */
  const toTop = whenChanged(() => root.scrollTo(0, 0));

  return [
    root,
    () => {
      const { selection, status, store } = state;
      const graph = selection?.graph ?? FILE;
      const graphs = selection ? [graph, FILE, state.mode?.ort?.graph ?? FILE] : [FILE];
      const colourings = selection ? notedColourings(state) : [];
      const parts = [
        ...graphs.map((name) => store.get("table", name)),
        ...[state.shapes(graph), state.sizes(graph)],
        ...colourings.map((name) => state.colours(graph, name)),
      ];
      const texts = [...wanted].map((key) => store.get("text", key));
      const rest = [status, store.get("head"), wanted.size, texts.filter(Boolean).length];
      draw(selection, ...rest, ...parts);
      toTop(selection);
    },
  ];
}

/** @param {State} state */
function notedColourings(state) {
  return [...new Set([state.colouring, "placement", "buffer"])];
}

/** @param {[string, string][]} facts */
function factList(facts) {
  const rows = facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
  return element("dl", {}, ...rows);
}

/** @type {(title: string, rows: Row[]) => Row[]} */
function titled(title, rows) {
  return rows.length ? [element("h4", {}, title), ...rows] : [];
}

/**
 * The first items as rows, and a button that puts more in its own place.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} rowOf
 * @returns {HTMLElement[]}
 */
function listRows(items, rowOf, most = FIRST_LISTED) {
  const rows = items.slice(0, most).map(rowOf);
  if (items.length <= most) return rows;
  const expand = () => {
    const added = listRows(items.slice(most), rowOf, MORE_LISTED);
    more.replaceWith(...added);
    added[0].focus({ preventScroll: true });
  };
  const more = button(
    `and ${numberText(items.length - most)} more`,
    "Show more",
    expand,
    "sv-link sv-more",
  );
  return [...rows, more];
}

/** @type {(state: State, graph: string, values: number[], title: string) => Row[]} */
function valueLinks(state, graph, values, title) {
  const table = state.store.get("table", graph);
  if (!table) return [];
  const [shapes, sizes] = [state.shapes(graph), state.sizes(graph)];
  const rows = listRows(values, (index) => {
    const name = table.valueNames[index];
    const select = () => state.set({ selection: { kind: "value", graph, index } });
    const row = button("", name, select, "sv-tensor");
    const role = itemOf(table.roles, index);
    row.append(
      element("span", { class: "sv-name" }, element("bdi", {}, name)),
      element(
        "small",
        {},
        shapes && `${itemOf(shapes, index)[0]} `,
        shapeElement(shapeText(index, shapes, undefined)),
        sizes && ` · ${itemOf(sizes, index)[1].replace(" ", "\u00a0")}`,
        state.selection && role && ` · ${role}`,
      ),
    );
    return row;
  });
  return titled(title, rows);
}

/** @type {(state: State, metadata: Row[]) => Row[]} */
function modelRows(state, metadata) {
  const { findings } = state.status;
  const rows = listRows(findings, (finding) => {
    const go = button("", "Go to this finding", () => visitFinding(state, finding), "sv-finding");
    go.append(toneSign(finding.severity), element("span", {}, finding.text));
    const fix = () => state.host.act("fix", finding.cure);
    return element(
      "div",
      {},
      go,
      finding.remedy && element("p", { class: "sv-remedy" }, finding.remedy),
      finding.cure &&
        state.host.live &&
        button(
          "Fix",
          "Write a cured copy, prove it by running both, and compare them below",
          fix,
          "sv-button sv-fix",
        ),
    );
  });
  const head = state.store.get("head");
  const table = state.store.get("table", FILE);
  return [
    ...titled("Findings", rows),
    ...titled("Model", head ? [factList(head.facts), ...metadata] : []),
    ...valueLinks(state, FILE, table?.graphInputs ?? [], "Inputs"),
    ...valueLinks(state, FILE, table?.graphOutputs ?? [], "Outputs"),
  ];
}

/** @param {ShapeText} pieces */
function shapeElement(pieces) {
  const spans = pieces.map(({ text, colour }) => {
    const span = element(colour ? "b" : "span", {}, text === "×" ? " × " : text);
    span.style.color = colour ?? "";
    return span;
  });
  return element("span", {}, ...spans);
}

/** @type {(state: State, graph: string, nodes: number[], title: string) => Row[]} */
function nodeLinks(state, graph, nodes, title) {
  const table = state.store.get("table", graph);
  const rows = listRows(table ? nodes : [], (index) => {
    const name = table?.names[index] ?? "";
    const row = button("", name, () => state.visit({ kind: "node", graph, index }), "sv-row");
    row.append(element("b", {}, table && itemOf(table.ops, index)), element("span", {}, name));
    return row;
  });
  return titled(title, rows);
}

/** @type {(state: State, pick: Pick, table: Table) => Row[]} */
function nodeRows(state, { graph, index }, table) {
  const notes = notedColourings(state).map((name) => {
    const colouring = state.colours(graph, name);
    const note = colouring && itemOf(colouring.notes, index);
    const colour = colouring?.entries[itemOf(colouring.marks, index)[0]]?.colour;
    return (
      note &&
      element("p", { class: "sv-note" }, swatch(colour ?? "none"), element("span", {}, note))
    );
  });
  const trace = (/** @type {string} */ label) =>
    button(label, `Highlight all that is ${label.toLowerCase()}`, () =>
      state.set({ highlight: { graph, label, nodes: traced(table, index, label === "Upstream") } }),
    );
  const ort = state.mode?.ort?.graph;
  const other = graph === FILE ? ort : FILE;
  const joined = other ? (state.store.translate([index], graph, other) ?? []) : [];
  const attributes = itemOf(table.attributes, index);
  return [
    element("h3", {}, itemOf(table.ops, index)),
    element("p", { class: "sv-faint" }, table.names[index]),
    ...notes,
    element("p", { class: "sv-actions" }, trace("Upstream"), trace("Downstream")),
    ...valueLinks(state, graph, table.inputs[index], "Inputs"),
    ...valueLinks(state, graph, table.outputs[index], "Outputs"),
    ...titled("Attributes", attributes.length ? [factList(attributes)] : []),
    ...nodeLinks(
      state,
      other ?? FILE,
      joined,
      graph === FILE ? "In the optimised graph" : "In the file",
    ),
  ];
}

/** @type {(state: State, pick: Pick, table: Table) => Row[]} */
function valueRows(state, { graph, index }, table) {
  const shapes = state.shapes(graph);
  const sizes = state.sizes(graph);
  /** @type {(name: string, content: Node | string | undefined) => Node[]} */
  const fact = (name, content) =>
    content ? [element("dt", {}, name), element("dd", {}, content)] : [];
  const maker = table.producers[index];
  return [
    element("h3", {}, table.valueNames[index]),
    element(
      "dl",
      {},
      ...fact("Role", itemOf(table.roles, index)),
      ...fact("Type", shapes && itemOf(shapes, index)[0]),
      ...fact("Shape", shapes && shapeElement(shapeText(index, shapes, undefined))),
      ...fact("Now", sizes && shapeElement(shapeText(index, shapes, sizes))),
      ...fact("Size", sizes && itemOf(sizes, index)[1]),
    ),
    ...nodeLinks(state, graph, maker < 0 ? [] : [maker], "Made by"),
    ...nodeLinks(state, graph, readersOf(table)[index], "Read by"),
  ];
}
