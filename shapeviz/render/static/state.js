// What the user has chosen, and which parts of the scene that puts on screen.
import { whenChanged } from "./dom.js";
import { FILE } from "./store.js";
/** @import { Host, Level, NodeSet, Pick, Status, View } from "./parts" */
/** @import { Store } from "./store.js" */

/**
 * @typedef {{graph: string, variant: string, group: number, view: View, level: Level}} Shown
 * @typedef {NodeSet & {label: string}} Highlight
 */

/** @type {Status} */
const NO_STATUS = {
  ...{ busy: "Reading the model", error: null, analysed: false, basis: "" },
  ...{ findings: [], colourings: [], trouble: null, timeline: null, sizes: null },
};

export class State {
  colouring = "placement";
  ortGraph = false;
  compact = false;
  troubleOnly = false;
  /** @type {Pick | null} */
  selection = null;
  /** @type {Highlight | null} */
  highlight = null;
  /** @type {number | null} */
  step = null;
  device = 0;
  /** @type {Shown | null} */
  shown = null;
  /** Nodes to bring into view, once their level has arrived. @type {NodeSet | null} */
  goal = null;
  /** Nodes that the camera should move to. @type {number[] | null} */
  arrival = null;
  /** @type {number | null} */
  wantedGroup = null;
  /** Counts the moves to a step, since one may ask for the step that is already shown. */
  seeks = 0;
  /** Whether the user asked for the goal, which a run that is followed does not. */
  #isVisit = false;
  /** A tensor to visit, once its graph's table has arrived. @type {Pick | null} */
  #awaited = null;
  /** All the tensors of the edge or pill that was last clicked. @type {Pick[]} */
  clicked = [];
  /** The latest of each part that changes with the settings, kept until its successor comes. */
  #held = new Map();

  /**
   * @param {Store} store
   * @param {Host} host
   * @param {() => void} changed
   */
  constructor(store, host, changed) {
    this.store = store;
    this.host = host;
    this.changed = changed;
  }

  /** @param {Partial<State>} changes */
  set(changes) {
    Object.assign(this, changes);
    this.changed();
  }

  get status() {
    return this.store.get("status") ?? NO_STATUS;
  }

  get mode() {
    return this.status.colourings.find((item) => item.name === this.colouring);
  }

  get timeline() {
    const key = this.status.timeline;
    return this.#hold("timeline", key === null ? null : this.store.get("timeline", key));
  }

  get lane() {
    const devices = this.timeline?.devices;
    return devices?.[this.device] ?? devices?.[0];
  }

  /**
   * @param {string} graph
   * @param {string} name
   */
  colours(graph, name = this.colouring) {
    const slot = this.status.colourings.find((item) => item.name === name)?.slot;
    return this.#hold(`${name}:${graph}`, slot ? this.store.get("colours", slot, graph) : null);
  }

  /** @param {string} graph */
  sizes(graph) {
    const slot = this.status.sizes;
    return this.#hold(`sizes:${graph}`, slot ? this.store.get("sizes", slot, graph) : null);
  }

  /** @param {string} graph */
  shapes(graph) {
    return this.status.sizes ? this.store.get("shapes", graph) : undefined;
  }

  /**
   * @template T
   * @param {string} name
   * @param {T | null | undefined} part Null if there is none, undefined if it is on its way.
   * @returns {T | undefined}
   */
  #hold(name, part) {
    if (part !== undefined) this.#held.set(name, part ?? undefined);
    return this.#held.get(name);
  }

  /** The nodes of the shown graph that a selection stands for. @param {string} graph */
  selectedNodes(graph) {
    const picked = this.selection && this.nodesOf(this.selection);
    return picked ? this.store.translate(picked.nodes, picked.graph, graph) : undefined;
  }

  /**
   * A node, or a value's producer, or else its first reader.
   * @param {Pick} pick
   * @returns {NodeSet | undefined}
   */
  nodesOf({ kind, graph, index }) {
    if (kind === "node") return { graph, nodes: [index] };
    const table = this.store.get("table", graph);
    if (!table) return undefined;
    const maker = table.producers[index];
    const node = maker >= 0 ? maker : table.inputs.findIndex((inputs) => inputs.includes(index));
    return { graph, nodes: node >= 0 ? [node] : [] };
  }

  /** @param {string} graph */
  runningNodes(graph) {
    const node = this.step === null ? -1 : (this.timeline?.nodes[this.step] ?? -1);
    if (node < 0 || !this.timeline) return undefined;
    return this.store.translate([node], this.timeline.graph, graph);
  }

  /** @param {string} graph */
  highlighted(graph) {
    const from = this.highlight?.graph ?? FILE;
    const tables = [from, graph].map((name) => name === FILE || this.store.get("table", name));
    return this.#highlighted(this.highlight, graph, tables.every(Boolean));
  }

  #highlighted = whenChanged(
    /** @type {(highlight: Highlight | null, graph: string, ready: boolean) => Set<number> | undefined} */
    (highlight, graph, ready) =>
      highlight && ready
        ? new Set(this.store.translate(highlight.nodes, highlight.graph, graph))
        : undefined,
  );

  /** Select something, and go to it. @param {Pick | null} selection */
  visit(selection) {
    this.#isVisit = true;
    const goal = (selection && this.nodesOf(selection)) ?? null;
    this.#awaited = goal ? null : selection;
    this.set({ selection, goal });
  }

  /** @param {number} group */
  open(group) {
    this.#awaited = null;
    this.set({ wantedGroup: group, goal: null });
  }

  /** Inside a group the graph follows the run. On the top level it stays, as an overview. */
  seek(/** @type {number} */ step) {
    const node = this.timeline?.nodes[step] ?? -1;
    this.seeks += 1;
    if (this.#isVisit && (this.goal || this.#awaited)) return this.set({ step });
    this.#isVisit = false;
    const follows = node >= 0 && this.timeline && this.shown?.group;
    this.set({ step, goal: follows ? { graph: this.timeline.graph, nodes: [node] } : null });
  }

  /** A slider makes many sizes and timelines. Only the current ones are worth their memory. */
  dropStaleParts() {
    const { timeline, sizes, colourings } = this.status;
    const graphs = [FILE, ...colourings.map((item) => item.ort?.graph)];
    if (this.selection && !this.status.busy && !graphs.includes(this.selection.graph)) {
      // ORT's graph has changed with the settings, so the selection moves to the file's.
      const { kind, graph, index } = this.selection;
      const inFile =
        kind === "node"
          ? this.store.translate([index], graph, FILE)?.[0]
          : this.store.translateValue(index, graph, FILE);
      this.set({
        selection: inFile === undefined || inFile < 0 ? null : { kind, graph: FILE, index: inFile },
      });
    }
    const current = new Set([timeline, sizes, ...colourings.map((item) => item.slot)]);
    this.store.forget(
      (key) => /^(timeline|tight|sizes|colours):/.test(key) && !current.has(key.split(":")[1]),
    );
  }

  /** A saved page folds shapes in the file's graph alone. @param {string} graph */
  canCompact(graph) {
    return graph === FILE || this.host.live;
  }

  /** Move `shown` to what is wanted, if the parts for that are here. */
  settle() {
    const arrived = this.#awaited && this.nodesOf(this.#awaited);
    if (arrived) {
      if (this.#awaited === this.selection) this.goal = arrived;
      this.#awaited = null;
    }
    const trouble = this.troubleOnly && this.status.trouble;
    const graph = (!trouble && this.ortGraph && this.mode?.ort?.graph) || FILE;
    const variant = trouble || (this.compact && this.canCompact(graph) ? "compact" : "all");
    const view = this.store.get("view", graph, variant);
    if (!view) return;
    const { shown } = this;
    let group = this.wantedGroup ?? shown?.group ?? 0;
    let goal = this.goal;
    if (shown && (shown.graph !== graph || shown.variant !== variant)) {
      const inside = shown.view.order.slice(...shown.view.spans[shown.group]);
      const place = { graph: shown.graph, nodes: shown.group && !trouble ? inside : [] };
      goal ??= (this.selection && !trouble && this.nodesOf(this.selection)) || place;
      group = 0;
    }
    const nodes = goal ? this.store.translate(goal.nodes, goal.graph, graph) : [];
    if (!nodes) return;
    const homes = nodes.map((node) => view.homes[node]).filter((home) => home >= 0);
    if (trouble && this.goal && this.#isVisit && nodes.length && !homes.length) {
      return this.set({ troubleOnly: false });
    }
    if (homes.length) group = homes.reduce((a, b) => sharedGroup(view, a, b));
    const level = this.store.get("level", graph, variant, group);
    if (!level) return;
    if (level !== shown?.level) this.shown = { graph, variant, group, view, level };
    if (this.goal) this.arrival = nodes;
    this.goal = this.wantedGroup = null;
  }
}

/**
 * The innermost group that holds two others. A group's id is above its parent's.
 * @param {View} view
 * @param {number} a
 * @param {number} b
 */
function sharedGroup(view, a, b) {
  while (a !== b) [a, b] = a > b ? [view.parents[a], b] : [a, view.parents[b]];
  return a;
}
