// The graph's canvas: what it shows, and the pointer and keys on it.
import { Camera } from "./camera.js";
import { button, element, fill, icon, numberText, whenChanged } from "./dom.js";
import { saveLevel } from "./graph_export.js";
import { boxesByNode, marksOf, membersOf, shapeText } from "./graph_marks.js";
import { paintGraph, placeLabels, pointsAlong } from "./graph_paint.js";
import { CanvasPainter } from "./painter.js";
import { itemOf } from "./store.js";
/** @import { Box, Level, Pick, Shapes, Sizes } from "./parts" */
/** @import { Pose } from "./camera.js" */
/** @import { Marks } from "./graph_marks.js" */
/** @import { GraphPicture } from "./graph_paint.js" */
/** @import { Theme } from "./painter.js" */
/** @import { Shown, State } from "./state.js" */

const GRAPH_KEYS =
  "Graph. Arrow keys move, Enter opens or selects, Escape goes up, plus and minus zoom, 0 fits.";
const MINIMAP = [132, 84];
const LONGEST_DIM = 15;
/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class GraphPane {
  camera = new Camera();
  pointed = -1;
  /** @type {GraphPicture | undefined} */
  picture;
  /** @type {Shown | null} */
  #shown = null;
  /** Where the user left each level. @type {WeakMap<Level, Pose>} */
  #poses = new WeakMap();
  #boxOf = whenChanged(boxesByNode);
  #marks = whenChanged(marksOf);

  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.canvas = element("canvas", {
      tabindex: "0",
      role: "application",
      "aria-label": GRAPH_KEYS,
    });
    this.minimap = element("canvas", { class: "sv-minimap", hidden: true });
    this.tip = element("div", { class: "sv-tip", "aria-live": "polite" });
    const zoom = element(
      "div",
      { class: "sv-zoom sv-joined" },
      button(icon("M3 8h10"), "Zoom out (Ctrl and scroll)", () => this.#key("-")),
      button(icon("M3 8h10M8 3v10"), "Zoom in (Ctrl and scroll)", () => this.#key("+")),
      button(icon("M3 6V3h3M10 3h3v3M13 10v3h-3M6 13H3v-3"), "Fit", () => this.#key("0")),
    );
    this.root = element("div", { class: "sv-graph" }, this.canvas, this.minimap, zoom, this.tip);
    this.#listen();
  }

  /** @param {Theme} theme */
  draw(theme) {
    const { state, camera } = this;
    const { shown } = state;
    const { clientWidth: width, clientHeight: height } = this.root;
    if (!shown || !width) return false;
    const resized = width !== camera.width || height !== camera.height;
    Object.assign(camera, { width, height });
    if (shown !== this.#shown) this.#enter(shown);
    else if (resized && !camera.moved) camera.go(camera.framing(shown.level));

    const boxOf = this.#boxOf(shown);
    const boxes = (/** @type {number[] | undefined | null} */ nodes) =>
      new Set(nodes?.flatMap((node) => boxOf.get(node) ?? []));
    const running = boxes(state.runningNodes(shown.graph));
    const [arrived] = boxes(state.arrival);
    if (arrived !== undefined) camera.bringIn(shown.level.boxes[arrived].at);
    state.arrival = null;
    this.#follow(state.step, [...running][0]);

    const { selection, timeline } = state;
    const pose = camera.pose();
    const marks = this.#marks(shown, boxOf, state.colours(shown.graph));
    const [shapes, sizes] = [state.shapes(shown.graph), state.sizes(shown.graph)];
    this.picture = {
      ...{ level: shown.level, theme, scale: pose.scale, marks, running, pointed: this.pointed },
      labels: this.#labels(shown.level, marks, shapes, sizes, state.colouring === "dims"),
      matches: this.#matches(shown, state.highlighted(shown.graph)),
      selected: boxes(state.selectedNodes(shown.graph)),
      runningLabel: timeline && state.step !== null ? itemOf(timeline.labels, state.step) : "",
      selectedValue:
        selection?.kind === "value"
          ? state.store.translateValue(selection.index, selection.graph, shown.graph)
          : -1,
    };
    const painter = new CanvasPainter(this.canvas, width, height);
    painter.place(pose.x, pose.y, pose.scale);
    paintGraph(painter, this.picture);
    this.#drawMinimap(this.picture);
    if (camera.isGliding) state.changed();
    return true;
  }

  /** @param {string} name */
  save(name) {
    const { picture, state } = this;
    if (!picture || !this.#shown) return;
    const { graph, view, group } = this.#shown;
    const title = [state.store.get("head")?.name, view.titles[group]].filter(Boolean).join(" › ");
    saveLevel(name, picture, title, state.colours(graph), state.status.basis);
  }

  #follow = whenChanged(
    (/** @type {number | null} */ step, /** @type {number | undefined} */ box) => {
      if (step !== null && box !== undefined && this.#shown) {
        this.camera.bringIn(this.#shown.level.boxes[box].at);
      }
    },
  );

  #labels = whenChanged(
    /** @type {(level: Level, marks?: Marks, shapes?: Shapes, sizes?: Sizes, formulas?: boolean) => GraphPicture["labels"]} */
    (level, marks, shapes, sizes, formulas) =>
      placeLabels(level, marks, ({ values }) => {
        if (values.length > 1) return [{ text: `${values.length} tensors`, colour: null }];
        const numbers = shapeText(values[0], shapes, sizes);
        if (!formulas) return numbers;
        return shapeText(values[0], shapes, undefined).map((piece, at) =>
          piece.text.length > LONGEST_DIM ? numbers[at] : piece,
        );
      }),
  );

  #matches = whenChanged(
    (/** @type {Shown} */ shown, /** @type {Set<number> | undefined} */ nodes) =>
      nodes &&
      shown.level.boxes.map((box) => membersOf(shown, box).filter((n) => nodes.has(n)).length),
  );

  /** Zoom into the group that was opened, or out of the one that was closed. @param {Shown} shown */
  #enter(shown) {
    const { camera } = this;
    const last = this.#shown;
    /** @type {(outer: Shown, inner: Shown) => number} */
    const boxFor = (outer, inner) =>
      outer.view === inner.view
        ? outer.level.boxes.findIndex((box) => box.kind === "group" && box.group === inner.group)
        : -1;
    const opened = last?.level.boxes[boxFor(last, shown)];
    this.pointed = last ? boxFor(shown, last) : -1;
    const closed = shown.level.boxes[this.pointed];
    const from = opened
      ? camera.fitting([0, 0, shown.level.width, shown.level.height], camera.onScreen(opened.at))
      : closed && camera.fitting(closed.at, undefined, 3);
    if (last && camera.moved) this.#poses.set(last.level, camera.target);
    const kept = this.#poses.get(shown.level);
    camera.go(kept ?? camera.framing(shown.level), from);
    camera.moved = kept !== undefined;
    this.#shown = shown;
    fill(this.tip);
  }

  /** @param {GraphPicture} picture */
  #drawMinimap({ level, theme, marks }) {
    const { camera } = this;
    this.minimap.hidden = camera.shows([0, 0, level.width, level.height]);
    if (this.minimap.hidden) return;
    const map = this.#minimapPose(level);
    const painter = new CanvasPainter(this.minimap, MINIMAP[0], MINIMAP[1]);
    painter.place(map.x, map.y, map.scale);
    for (const [at, box] of level.boxes.entries()) {
      painter.box(...box.at, 0, { fill: marks?.boxes[at].mix[0]?.entry.colour ?? theme.line });
    }
    const { x, y, scale } = camera.target;
    const frame = { stroke: theme.ink, width: 1 / map.scale };
    painter.box(-x / scale, -y / scale, camera.width / scale, camera.height / scale, 0, frame);
  }

  /** @param {Level} level */
  #minimapPose({ width, height }) {
    return this.camera.fitting([0, 0, width, height], [4, 4, MINIMAP[0] - 8, MINIMAP[1] - 8]);
  }

  #listen() {
    const { canvas, minimap, camera, state } = this;
    /** @type {{x: number, y: number, far: boolean} | null} */
    let drag = null;
    let dragged = false;
    canvas.onpointerdown = (event) => {
      if (event.button) return;
      drag = { x: event.clientX, y: event.clientY, far: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!drag) return this.#point(this.#boxAt(event), this.#edgeAt(event));
      const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
      if (!drag.far && Math.hypot(dx, dy) < 4) return;
      drag = { x: event.clientX, y: event.clientY, far: true };
      camera.pan(dx, dy);
      state.changed();
    };
    canvas.onpointerup = canvas.onpointercancel = () => {
      dragged = drag?.far ?? false;
      drag = null;
    };
    canvas.onpointerleave = canvas.onblur = () => this.#point(-1);
    canvas.onclick = (event) => {
      // The first click of a double click has opened the group already.
      if (!dragged && event.detail < 2) this.#activate(this.#boxAt(event), this.#edgeAt(event));
    };
    const wheel = (/** @type {WheelEvent} */ event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      camera.zoom(
        1.25 ** -Math.max(-1, Math.min(1, event.deltaY / 40)),
        event.offsetX,
        event.offsetY,
      );
      state.changed();
    };
    canvas.addEventListener("wheel", wheel, { passive: false });
    canvas.onkeydown = (event) => {
      if (!event.ctrlKey && !event.metaKey && this.#key(event.key)) event.preventDefault();
    };
    minimap.onpointerdown = minimap.onpointermove = (event) => {
      if (!event.buttons || !this.#shown) return;
      const map = this.#minimapPose(this.#shown.level);
      const [x, y] = [(event.offsetX - map.x) / map.scale, (event.offsetY - map.y) / map.scale];
      const [left, top] = camera.onScreen([x, y, 0, 0]);
      camera.pan(camera.width / 2 - left, camera.height / 2 - top);
      state.changed();
    };
  }

  /** @param {string} key @returns {boolean} Whether the key means something here. */
  #key(key) {
    const { camera, state } = this;
    const shown = this.#shown;
    if (!shown) return false;
    if (key in ARROWS) this.#move(shown.level.boxes, ARROWS[key]);
    else if (key === "Enter" || key === " ") this.#activate(this.pointed);
    else if (key === "Escape" || key === "Backspace") {
      if (shown.group) state.open(shown.view.parents[shown.group]);
      else state.set({ selection: null, highlight: null });
    } else if (key === "+" || key === "=") camera.zoom(1.25);
    else if (key === "-") camera.zoom(0.8);
    else if (key === "0") {
      camera.go(camera.fitting([0, 0, shown.level.width, shown.level.height]), camera.pose());
      camera.moved = true;
    } else return false;
    state.changed();
    return true;
  }

  /** @type {(boxes: Box[], direction: number[]) => void} */
  #move(boxes, [dx, dy]) {
    const centres = boxes.map(({ at: [x, y, w, h] }) => [x + w / 2, y + h / 2]);
    const here = centres[this.pointed];
    const costs = centres.map(([x, y]) => {
      if (!here) return x + 3 * y;
      const ahead = (x - here[0]) * dx + (y - here[1]) * dy;
      return ahead > 1 ? ahead + 2 * Math.abs((x - here[0]) * dy + (y - here[1]) * dx) : Infinity;
    });
    const least = Math.min(...costs);
    if (least === Infinity) return;
    this.#point(costs.indexOf(least));
    this.camera.bringIn(boxes[this.pointed].at);
  }

  /** @param {MouseEvent} event */
  #inLevel({ offsetX, offsetY }) {
    const { x, y, scale } = this.camera.target;
    return [(offsetX - x) / scale, (offsetY - y) / scale];
  }

  /** @param {MouseEvent} event */
  #boxAt(event) {
    const [px, py] = this.#inLevel(event);
    const holds = (/** @type {Box} */ { at: [x, y, w, h] }) =>
      px >= x && px <= x + w && py >= y && py <= y + h;
    return this.#shown?.level.boxes.findIndex(holds) ?? -1;
  }

  #edgePoints = whenChanged((/** @type {Level | undefined} */ level) =>
    (level?.edges ?? []).map(({ path }) => (path.length ? pointsAlong(path, 5) : [])),
  );

  /** @param {MouseEvent} event */
  #edgeAt(event) {
    const [px, py] = this.#inLevel(event);
    return this.#edgePoints(this.#shown?.level).findIndex((points) =>
      points.some(([x, y]) => Math.abs(x - px) < 6 && Math.abs(y - py) < 6),
    );
  }

  /** @type {(box: number, edge?: number) => void} */
  #activate(at, edge = -1) {
    const { state } = this;
    if (!this.#shown) return;
    const { graph, level } = this.#shown;
    const box = level.boxes[at];
    const values = box?.values ?? level.edges[edge]?.values ?? [];
    /** @type {Pick[]} */
    const clicked = values.map((index) => ({ kind: "value", graph, index }));
    if (box && box.group !== null) state.open(box.group);
    else if (box && box.node !== null) state.visit({ kind: "node", graph, index: box.node });
    else state.set({ selection: clicked[0] ?? null, clicked });
  }

  /** @type {(box: number, edge?: number) => void} */
  #point(at, edge = -1) {
    this.canvas.style.cursor = at >= 0 || edge >= 0 ? "pointer" : "";
    this.#describe(this.#shown, at, at < 0 ? edge : -1);
    if (at === this.pointed) return;
    this.pointed = at;
    this.state.changed();
  }

  #describe = whenChanged(
    /** @type {(shown: Shown | null, box: number, edge: number) => void} */
    (shown, at, edge) => {
      const box = shown?.level.boxes[at];
      const table = shown && this.state.store.get("table", shown.graph);
      const mark = this.picture?.marks?.boxes[at];
      const values = box?.values ?? shown?.level.edges[edge]?.values ?? [];
      const shapes = shown ? this.state.shapes(shown.graph) : undefined;
      const counts = mark?.mix
        .slice(0, 4)
        .map(({ entry, count }) =>
          box?.kind === "group" ? `${numberText(count)} ${entry.label}` : entry.label,
        );
      const facts = [
        box?.group != null && shown?.view.titles[box.group],
        box?.node != null && `${box.title} ${table?.names[box.node] ?? ""}`,
        ...values.slice(0, 2).map((value) => {
          const shape = shapeText(value, shapes, undefined).map((piece) => piece.text);
          return `${table?.valueNames[value] ?? ""}  ${shape.join(" ")}`;
        }),
        values.length > 2 && `${values.length - 2} more`,
        ...(counts ?? []),
        mark?.copies && `${numberText(mark.copies)} copied`,
        box && box.repeats > 1 && `one of ${box.repeats} alike`,
      ];
      fill(this.tip, facts.filter(Boolean).join("  ·  "));
    },
  );
}
