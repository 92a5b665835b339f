// The parts of a scene, as `shapeviz/scene/` writes them. Nodes and values are indices into the
// table of the graph that the part's key names. The file's graph is "g0".

export type Span = [start: number, end: number];

/** "head" */
export interface Head {
  name: string;
  summary: string;
  facts: [string, string][];
}

export interface Finding {
  code: string;
  severity: "error" | "warning" | "info";
  text: string;
  remedy: string | null;
  nodes: number[];
  values: number[];
  cure: string | null;
}

/** "verdict" is a list of these. */
export interface VerdictLine {
  label: string;
  text: string;
  tone: "error" | "warning" | "info" | "good";
  colouring: string | null;
  finding: number | null;
}

export interface OrtGraph {
  graph: string;
  title: string;
}

/** "status" */
export interface Status {
  busy: string | null;
  error: string | null;
  analysed: boolean;
  basis: string;
  findings: Finding[];
  /** `slot` is in a colouring's key, and `ort` is the graph of ORT's that goes with it. */
  colourings: { name: string; label: string; slot: string; ort: OrtGraph | null }[];
  /** The variant of the file's view that holds only the trouble. */
  trouble: string | null;
  /** The key of the timeline, and the slot in the keys of sizes. */
  timeline: string | null;
  sizes: string | null;
}

/** "view:GRAPH:VARIANT" */
export interface View {
  order: number[];
  parents: number[];
  titles: string[];
  spans: Span[];
  /** For each node, the group on whose level it is drawn, or -1. */
  homes: number[];
}

export interface Box {
  kind: "node" | "group" | "in" | "out";
  title: string;
  subtitle: string;
  node: number | null;
  group: number | null;
  span: Span;
  values: number[];
  repeats: number;
  at: [x: number, y: number, width: number, height: number];
}

export interface Edge {
  source: number;
  target: number;
  values: number[];
  /** A start and cubic segments, as x and y in turn. Empty for an edge of a wide fan. */
  path: number[];
}

/** "level:GRAPH:VARIANT:GROUP" */
export interface Level {
  width: number;
  height: number;
  boxes: Box[];
  edges: Edge[];
}

/** Many items share few values: item i has `list[of[i]]`. */
export interface Shared<T> {
  of: number[];
  list: T[];
}

/** "table:GRAPH" */
export interface Table {
  names: string[];
  ops: Shared<string>;
  attributes: Shared<[string, string][]>;
  inputs: number[][];
  outputs: number[][];
  valueNames: string[];
  producers: number[];
  roles: Shared<string>;
  isConstant: number[];
  graphInputs: number[];
  graphOutputs: number[];
  /** Each Loop or Scan, with the inputs of its body. */
  bodyInputs: [node: number, values: number[]][];
  /** The join to the file's graph, which the file's own table lacks. */
  sources?: number[][];
  targets?: number[][];
  fileValues?: number[];
}

/** "shapes:GRAPH". A dim is its text and its class's colour. */
export type Shapes = Shared<[type: string, dims: [string, string | null][] | null]>;

/** "sizes:SLOT:GRAPH" */
export type Sizes = Shared<[dims: (number | null)[] | null, bytes: string]>;

export interface LegendEntry {
  label: string;
  note: string;
  colour: string;
  count: number;
  /** Written on a box, so that colour is not the only signal. */
  tag: string;
}

export interface Copy {
  value: number;
  label: string;
  readers: number[];
  /** The node in whose groups it is counted. */
  at: number;
}

/** "colours:SLOT:GRAPH" */
export interface Colouring {
  title: string;
  entries: LegendEntry[];
  marks: Shared<number[]>;
  notes: Shared<string>;
  copies: Copy[];
  copyColour: string;
}

export type Buffer = [
  bytes: number | null,
  firstStep: number,
  lastStep: number,
  offset: number | null,
];

export type Tenant = [
  value: number,
  buffer: number,
  decision: number,
  firstStep: number,
  lastStep: number,
  /** The tenant that it takes the buffer over from, or -1. */
  after: number,
];

export interface Device {
  name: string;
  live: number[];
  /** For each step, how many live buffers have no known size. */
  unknown: number[] | null;
  measured: (number | null)[] | null;
  peakStep: number;
  peakText: string;
  patternText: string;
  reuseSteps: number[];
  buffers: Buffer[];
  tenants: Tenant[];
  /** Tenants whose reuse fails or warns. */
  bad: number[];
}

/** "timeline:SLOT" */
export interface Timeline {
  graph: string;
  decisions: { label: string; colour: string }[];
  /** For each step, its node or -1, and what to call it. */
  nodes: number[];
  labels: Shared<string>;
  sentences: string[];
  freeLists: Shared<string>;
  devices: Device[];
}

/** "tight:SLOT" has one for each device. The offsets are those of its tenants. */
export interface Tight {
  text: string;
  offsets: (number | null)[];
}

export interface Pick {
  kind: "node" | "value";
  graph: string;
  index: number;
}

export interface NodeSet {
  graph: string;
  nodes: number[];
}

/** What Python may read and set. */
export interface SharedState {
  colouring: string;
  selection: Pick | null;
  step: number | null;
  device: number;
  place: string;
  dark: boolean;
}

/** A notebook's kernel, or a saved page. */
export interface Host {
  panes: string[];
  live: boolean;
  ask(key: string): void;
  act(action: string, detail: unknown): void;
  share(state: SharedState): void;
}
