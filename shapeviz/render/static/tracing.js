import { readersOf } from "./store.js";
/** @import { Table } from "./parts" */

/**
 * A node and all that feeds it, or that it feeds. A Loop or Scan feeds its body's inputs.
 * @type {(table: Table, start: number, upstream: boolean) => number[]}
 */
export function traced(table, start, upstream) {
  const readers = readersOf(table);
  const fed = new Map(table.bodyInputs);
  const feeders = new Map(table.bodyInputs.flatMap(([node, fed]) => fed.map((v) => [v, node])));
  const reached = new Set([start]);
  for (const node of reached) {
    const next = upstream
      ? table.inputs[node].map((value) => feeders.get(value) ?? table.producers[value])
      : [...table.outputs[node], ...(fed.get(node) ?? [])].flatMap((value) => readers[value]);
    for (const other of next) if (other >= 0) reached.add(other);
  }
  return [...reached];
}
