// The timeline's controls and canvas. Playing never calls Python.
import {
  button,
  clamp,
  element,
  fill,
  icon,
  numberText,
  swatch,
  toggle,
  whenChanged,
} from "./dom.js";
import { CanvasPainter, savePicture } from "./painter.js";
import { itemOf } from "./store.js";
import { TIMELINE_HEIGHT, bytesText, chartOf, paintChart, paintCursor } from "./timeline_paint.js";
/** @import { Device, Pick, Timeline } from "./parts" */
/** @import { Theme } from "./painter.js" */
/** @import { State } from "./state.js" */
/** @import { Area, Chart } from "./timeline_paint.js" */

const TIMELINE_KEYS =
  "Memory timeline. Space plays, arrow keys step, P is the peak, R the next reuse.";
const WINDOW_STEPS = 30;
const SPEEDS = [1, 2, 5, 15, 60, 300];

export class TimelinePane {
  playing = false;
  #whole = false;
  #tight = false;
  #start = 0;
  /** When the step shown was reached. */
  #since = 0;
  #chartOf = whenChanged(chartOf);
  /** @type {Chart | undefined} */
  #chart;
  /** @type {((name: string) => void) | undefined} */
  #save;

  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.still = element("canvas");
    this.canvas = element("canvas", {
      tabindex: "0",
      role: "application",
      "aria-label": TIMELINE_KEYS,
    });
    this.transport = element("div", { class: "sv-joined" });
    this.options = element("div", { class: "sv-switches" });
    this.key = element("div", { class: "sv-key" });
    this.sentence = element("p", { class: "sv-sentence" });
    this.freeList = element("p", { class: "sv-free sv-faint" });
    this.counter = element("span", { class: "sv-counter" });
    const speeds = SPEEDS.map((speed) =>
      element(
        "option",
        { value: String(speed), selected: speed === 2 },
        `${speed} step${speed > 1 ? "s" : ""}/s`,
      ),
    );
    this.speed = element("select", { "aria-label": "Speed" }, ...speeds);
    const peak = button("Peak", "Jump to the peak (P)", () => this.#key("p"));
    this.nextReuse = button("Next reuse", "Jump to the next reuse (R)", () => this.#key("r"));
    const saves = ["svg", "png"].map((format) => {
      const save = () => this.#save?.(`step-${(state.step ?? 0) + 1}.${format}`);
      return button(
        format.toUpperCase(),
        `Save this step as ${format.toUpperCase()}`,
        save,
        "sv-link",
      );
    });
    this.plot = element("div", { class: "sv-plot" }, this.still, this.canvas);
    this.plot.style.height = `${TIMELINE_HEIGHT}px`;
    this.root = element(
      "section",
      { class: "sv-timeline", hidden: true },
      element(
        "div",
        { class: "sv-toolbar" },
        this.transport,
        this.speed,
        peak,
        this.nextReuse,
        this.counter,
        this.options,
      ),
      element("div", { class: "sv-story" }, this.sentence, this.freeList),
      this.plot,
      element("div", { class: "sv-crumbs" }, this.key, ...saves),
    );
    this.#listen();
  }

  /** Move on as far as the time since the last step allows. */
  advance() {
    const { state } = this;
    if (!this.playing || !state.lane) return;
    const interval = 1000 / Number(this.speed.value);
    const steps = Math.floor((performance.now() - this.#since) / interval);
    const last = state.lane.live.length - 1;
    this.#since += steps * interval;
    if (steps) state.seek(Math.min(last, (state.step ?? 0) + steps));
    this.playing = state.step !== last;
    state.changed();
  }

  /** @param {Theme} theme */
  draw(theme) {
    const { state } = this;
    const { timeline, lane, selection, store } = state;
    this.root.hidden = !lane?.live.length;
    const width = this.plot.clientWidth;
    if (!timeline || !lane || !width) return;
    const count = lane.live.length;
    if (state.step !== null) state.step = clamp(state.step, 0, count - 1);
    const { step } = state;
    const value =
      selection?.kind === "value"
        ? store.translateValue(selection.index, selection.graph, timeline.graph)
        : -1;
    this.#followSelection(selection, lane, value);
    this.#followStep(step ?? lane.peakStep, count, state.seeks);
    const span = this.#whole ? count : Math.min(count, WINDOW_STEPS);
    this.#start = clamp(this.#start, 0, count - span);
    const slot = state.status.timeline;
    const isCurrent = slot !== null && store.get("timeline", slot) === timeline;
    const tight = this.#tight && isCurrent ? store.get("tight", slot) : undefined;
    const packed = tight?.[timeline.devices.indexOf(lane)];
    const chart = this.#chartOf(lane, this.#start, this.#start + span, width, packed);
    const names = store.get("table", timeline.graph)?.valueNames;
    this.#chart = chart;
    this.#drawStill(chart, timeline, names, theme, width);
    paintCursor(new CanvasPainter(this.canvas, width, TIMELINE_HEIGHT), chart, step, value, theme);
    this.#drawControls(timeline, lane, this.playing, this.#whole, this.#tight);
    this.#drawStory(timeline, lane, step);
    this.#save = (name) =>
      savePicture(name, width, TIMELINE_HEIGHT + 28, theme, (painter) => {
        const style = { fill: theme.ink, room: width - 24 };
        painter.text(step === null ? "" : timeline.sentences[step], 12, 14, style);
        painter.place(0, 24, 1);
        paintChart(painter, chart, timeline, names, theme);
        paintCursor(painter, chart, step, value, theme);
      });
  }

  /** Turn the page only when the step leaves it. @type {(step: number, ...causes: number[]) => void} */
  #followStep = whenChanged((step) => {
    if (step < this.#start || step >= this.#start + WINDOW_STEPS - 1) {
      this.#start = step - (this.playing ? 3 : WINDOW_STEPS / 2);
    }
  });

  /** @type {(selection: Pick | null, lane: Device, value: number) => void} */
  #followSelection = whenChanged((selection, lane, value) => {
    const nodes =
      selection && this.state.timeline && this.state.selectedNodes(this.state.timeline.graph);
    const tenant = lane.tenants.find(([own]) => own === value && value >= 0);
    const [first, last] =
      tenant?.slice(3) ?? Array(2).fill(nodes ? this.state.timeline?.nodes.indexOf(nodes[0]) : -1);
    if (first >= 0 && (last < this.#start || first >= this.#start + WINDOW_STEPS)) {
      this.#start = first - WINDOW_STEPS / 2;
    }
  });

  #drawStill = whenChanged(
    /** @type {(chart: Chart, timeline: Timeline, names: string[] | undefined, theme: Theme, width: number) => void} */
    (chart, timeline, names, theme, width) =>
      paintChart(
        new CanvasPainter(this.still, width, TIMELINE_HEIGHT),
        chart,
        timeline,
        names,
        theme,
      ),
  );

  #drawControls = whenChanged(
    /** @type {(timeline: Timeline, lane: Device, playing: boolean, whole: boolean, tight: boolean) => void} */
    (timeline, lane, playing, whole, tight) => {
      const { state } = this;
      this.nextReuse.disabled = !lane.reuseSteps.length;
      fill(
        this.transport,
        button(icon("M10 3 5 8l5 5"), "Step back", () => this.#key("ArrowLeft")),
        button(
          icon(playing ? "M5.5 3v10M10.5 3v10" : "M5 3v10l8-5z"),
          playing ? "Pause" : "Play",
          () => this.#key(" "),
        ),
        button(icon("m6 3 5 5-5 5"), "Step forward", () => this.#key("ArrowRight")),
      );
      const devices = timeline.devices.map((item, device) =>
        toggle(item.name, `Memory on ${item.name}`, item === lane, () => state.set({ device })),
      );
      fill(
        this.options,
        devices.length > 1 && element("div", { class: "sv-joined" }, ...devices),
        lane.live.length > WINDOW_STEPS &&
          toggle("Whole run", "Show every step (W)", whole, () => this.#key("w")),
        toggle(
          "Tight plan",
          "Show the addresses of a tight plan, not of ORT's pattern (T)",
          tight,
          () => this.#key("t"),
        ),
      );
      const entries = timeline.decisions.map(({ label, colour }) =>
        element("span", {}, swatch(colour), label),
      );
      const held = element(
        "span",
        {},
        element("span", { class: "sv-swatch sv-held" }),
        "held for a later reuse",
      );
      fill(this.key, ...entries, held);
    },
  );

  #drawStory = whenChanged(
    /** @type {(timeline: Timeline, lane: Device, step: number | null) => void} */
    ({ graph, nodes, labels, sentences, freeLists }, lane, step) => {
      const total = numberText(lane.live.length);
      if (step === null) {
        fill(this.counter, `${total} step${lane.live.length > 1 ? "s" : ""}`);
        fill(
          this.sentence,
          "Play, or drag across the curve, to see what ORT decides at each step.",
        );
        return fill(this.freeList);
      }
      const [index, label, sentence] = [nodes[step], itemOf(labels, step), sentences[step]];
      const visit = () => index >= 0 && this.state.visit({ kind: "node", graph, index });
      const unknown = lane.unknown?.[step] ? `, and ${lane.unknown[step]} of unknown size` : "";
      const live = `${bytesText(lane.live[step])} live${unknown}`;
      const rest = sentence.startsWith(label) ? sentence.slice(label.length) : ` ${sentence}`;
      fill(this.counter, `Step ${numberText(step + 1)} of ${total} · ${live}`);
      fill(this.sentence, button(label, "Show this node", visit, "sv-running"), rest);
      fill(this.freeList, itemOf(freeLists, step));
      this.sentence.title = sentence;
      this.freeList.title = itemOf(freeLists, step);
    },
  );

  /** @param {string} key @returns {boolean} Whether the key means something here. */
  #key(key) {
    const { state } = this;
    const { lane, step } = state;
    if (!lane) return false;
    const last = lane.live.length - 1;
    /** @type {Record<string, number | undefined>} */
    const jumps = {
      ArrowLeft: Math.max(0, (step ?? 1) - 1),
      ArrowRight: Math.min(last, (step ?? -1) + 1),
      Home: 0,
      End: last,
      p: lane.peakStep,
      r: lane.reuseSteps.find((reuse) => reuse > (step ?? -1)) ?? lane.reuseSteps[0],
    };
    const jump = jumps[key];
    if (jump !== undefined) {
      this.playing = false;
      state.seek(jump);
    } else if (key === " ") {
      this.playing = !this.playing;
      this.#since = performance.now();
      if (this.playing && (step === null || step === last)) state.seek(0);
    } else if (key === "w") {
      this.#whole = !this.#whole;
      this.#start = (step ?? lane.peakStep) - WINDOW_STEPS / 2;
    } else if (key === "t") this.#tight = !this.#tight;
    else return false;
    state.changed();
    return true;
  }

  #listen() {
    const { canvas, state } = this;
    /** @type {(event: MouseEvent, area: Area | null, slack?: number) => boolean} */
    const isIn = ({ offsetX, offsetY }, area, slack = 0) =>
      area !== null &&
      offsetX >= area[0] &&
      offsetX <= area[0] + area[2] &&
      offsetY >= area[1] - slack &&
      offsetY <= area[1] + area[3] + slack;
    const tenantAt = (/** @type {MouseEvent} */ event) => {
      const bar = this.#chart?.bars.findLast(
        (item) => isIn(event, item.life, 1) || isIn(event, item.address),
      );
      return bar && this.#chart?.lane.tenants[bar.tenant];
    };
    /** @type {((event: PointerEvent) => void) | null} */
    let scrub = null;
    canvas.onpointerdown = (event) => {
      const chart = this.#chart;
      const area =
        chart && [chart.curve, chart.lives, chart.addresses].find((item) => isIn(event, item, 6));
      if (!chart || !area || !state.timeline || event.button) return;
      const tenant = tenantAt(event);
      if (tenant && tenant[0] >= 0)
        return state.visit({ kind: "value", graph: state.timeline.graph, index: tenant[0] });
      const [start, end] = area === chart.curve ? [0, chart.lane.live.length] : chart.window;
      scrub = ({ offsetX }) => {
        this.playing = false;
        state.seek(
          clamp(
            Math.floor(start + ((offsetX - area[0]) / area[2]) * (end - start)),
            start,
            end - 1,
          ),
        );
      };
      canvas.setPointerCapture(event.pointerId);
      scrub(event);
    };
    canvas.onpointermove = (event) => {
      if (scrub) return scrub(event);
      const tenant = tenantAt(event);
      const { timeline, lane } = state;
      const name =
        tenant && timeline && state.store.get("table", timeline.graph)?.valueNames[tenant[0]];
      canvas.style.cursor = tenant ? "pointer" : "";
      canvas.title =
        tenant && lane
          ? `${name ?? "A copy"}\n${timeline?.decisions[tenant[2]].label}, in a buffer of ${bytesText(lane.buffers[tenant[1]][0])}`
          : "";
    };
    canvas.onpointerup = canvas.onpointercancel = () => (scrub = null);
    this.root.onkeydown = (event) => {
      // The list of speeds has keys of its own, and Space presses a button.
      if (event.target === this.speed || (event.key === " " && event.target !== canvas)) return;
      const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
      if (!event.ctrlKey && !event.metaKey && this.#key(key)) event.preventDefault();
    };
  }
}
