/** @import { Colouring, Head, Level, Shapes, Shared, Sizes, Status, Table, Tight, Timeline, VerdictLine, View } from "./parts" */

/**
 * @typedef {{head: Head, status: Status, verdict: VerdictLine[], view: View, level: Level, table: Table, shapes: Shapes,
 *   sizes: Sizes, colours: Colouring, timeline: Timeline, tight: Tight[], text: [string, string][]}} Parts
 */

export const FILE = "g0";
const SENT_UNASKED = [
  "head",
  "status",
  "verdict",
  `table:${FILE}`,
  `view:${FILE}:all`,
  `level:${FILE}:all:0`,
];

/** The parts of the scene that have arrived. One that is missing is asked for, once. */
export class Store {
  /** @type {Map<string, unknown>} */
  #parts = new Map();
  #asked = new Set(SENT_UNASKED);
  /** @type {Set<string>} */
  #awaited = new Set();
  #arriving = Promise.resolve();
  #ask;
  /** @type {Set<() => void>} */
  listeners = new Set();

  /** @param {(key: string) => void} ask */
  constructor(ask) {
    this.#ask = ask;
  }

  /**
   * Take a gzipped JSON object of parts. Bundles apply in the order that they are given.
   * @param {BufferSource} bundle
   */
  add(bundle) {
    const stream = new Response(bundle).body?.pipeThrough(new DecompressionStream("gzip"));
    const parsed = new Response(stream).json();
    this.#arriving = this.#arriving.then(async () => this.put(await parsed));
    return this.#arriving;
  }

  /** Null answers a request for a part that does not exist. @param {object} parts */
  put(parts) {
    for (const [key, part] of Object.entries(parts)) {
      if (part !== null) this.#parts.set(key, part);
      this.#awaited.delete(key);
    }
    for (const listener of this.listeners) listener();
  }

  /**
   * Free the parts of sizes and settings that are no longer shown.
   * @param {(key: string) => boolean} isStale
   */
  forget(isStale) {
    for (const key of [...this.#parts.keys(), ...this.#asked].filter(isStale)) {
      this.#parts.delete(key);
      this.#asked.delete(key);
      this.#awaited.delete(key);
    }
  }

  get isWaiting() {
    return this.#awaited.size > 0;
  }

  /**
   * @template {keyof Parts} K
   * @param {K} kind
   * @param {...(string | number)} names
   * @returns {Parts[K] | undefined}
   */
  get(kind, ...names) {
    const key = [kind, ...names].join(":");
    if (!this.#parts.has(key) && !this.#asked.has(key)) {
      this.#asked.add(key);
      this.#awaited.add(key);
      this.#ask(key);
    }
    return /** @type {Parts[K] | undefined} */ (this.#parts.get(key));
  }

  /**
   * The nodes of graph `to` that stand for some nodes of graph `from`.
   * @param {number[]} nodes
   * @param {string} from
   * @param {string} to
   * @returns {number[] | undefined}
   */
  translate(nodes, from, to) {
    if (from === to) return nodes;
    const sources = from === FILE ? null : this.get("table", from)?.sources;
    const targets = to === FILE ? null : this.get("table", to)?.targets;
    if (sources === undefined || targets === undefined) return undefined;
    const inFile = sources ? nodes.flatMap((node) => sources[node]) : nodes;
    return [...new Set(targets ? inFile.flatMap((node) => targets[node]) : inFile)];
  }

  /**
   * The value of graph `to` that stands for one of graph `from`, or -1.
   * @param {number} value
   * @param {string} from
   * @param {string} to
   */
  translateValue(value, from, to) {
    if (from === to) return value;
    const inFile = from === FILE ? value : (this.get("table", from)?.fileValues?.[value] ?? -1);
    if (to === FILE || inFile < 0) return inFile;
    return this.get("table", to)?.fileValues?.indexOf(inFile) ?? -1;
  }
}

/**
 * @template T
 * @param {Shared<T>} shared
 * @param {number} index
 */
export function itemOf(shared, index) {
  return shared.list[shared.of[index]];
}

/** @type {WeakMap<Table, number[][]>} */
const readersByTable = new WeakMap();

/**
 * For each value, the nodes that read it.
 * @param {Table} table
 */
export function readersOf(table) {
  let readers = readersByTable.get(table);
  if (!readers) {
    readers = table.valueNames.map(() => /** @type {number[]} */ ([]));
    for (const [node, inputs] of table.inputs.entries()) {
      for (const value of new Set(inputs)) readers[value]?.push(node);
    }
    readersByTable.set(table, readers);
  }
  return readers;
}
