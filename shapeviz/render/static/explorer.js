// Puts the panes together. Any change asks for one frame, in which each pane redraws what it must.
import { makeDetails } from "./details.js";
import { element, whenChanged } from "./dom.js";
import { GraphPane } from "./graph_pane.js";
import { makeLegend } from "./legend.js";
import { State } from "./state.js";
import { watchTheme } from "./theme.js";
import { TimelinePane } from "./timeline_pane.js";
import { makeBreadcrumbs, makeToolbar } from "./toolbar.js";
import { makeVerdict } from "./verdict.js";
/** @import { Host, SharedState } from "./parts" */
/** @import { Theme } from "./painter.js" */
/** @import { Store } from "./store.js" */

/**
 * @param {HTMLElement} root
 * @param {Store} store
 * @param {Host} host
 * @param {AbortSignal} signal
 */
export function mountExplorer(root, store, host, signal) {
  let frame = 0;
  /** @type {Theme | undefined} */
  let theme;
  let dark = false;
  const changed = () => {
    frame ||= requestAnimationFrame(draw);
  };
  const state = new State(store, host, changed);
  const graph = new GraphPane(state);
  const timeline = new TimelinePane(state);
  const save = (/** @type {string} */ format) =>
    format === "dot" ? host.act("dot", null) : graph.save(`graph.${format}`);
  const parts = [
    makeVerdict(state),
    makeToolbar(state, () => graph.canvas.focus({ preventScroll: true })),
    makeBreadcrumbs(state, save),
    makeLegend(state),
    makeDetails(state),
  ];
  const [verdict, toolbar, crumbs, legend, details] = parts.map(([part]) => part);
  const has = (/** @type {string} */ pane) => host.panes.includes(pane);
  const waiting = element(
    "div",
    { class: "sv-waiting", role: "status", hidden: true },
    "Waiting for the kernel. If it was restarted, run the cell again.",
  );
  const stage = element(
    "div",
    { class: "sv-stage" },
    element("div", { class: "sv-canvas" }, crumbs, graph.root),
    element("aside", { class: "sv-side" }, legend, details),
  );
  const body = element(
    "div",
    { class: "sv-body" },
    has("graph") && toolbar,
    has("graph") && stage,
    has("timeline") && timeline.root,
    waiting,
  );
  root.classList.add("shapeviz", "tex2jax_ignore", "mathjax_ignore");
  root.classList.toggle("sv-terse", !has("verdict"));
  root.classList.toggle("sv-controlled", host.live && has("controls"));
  root.replaceChildren(verdict, body);
  Object.assign(root, { shapeviz: { state, graph } });

  const checkTheme = watchTheme(
    root,
    !host.live,
    (inks, isDark) => {
      [theme, dark] = [inks, isDark];
      changed();
    },
    signal,
  );

  const share = whenChanged(
    /** @type {(colouring: string, selection: SharedState["selection"], step: number | null, device: number, place: string, dark: boolean) => void} */
    (colouring, selection, step, device, place, isDark) =>
      host.share({ colouring, selection, step, device, place, dark: isDark }),
  );
  /** @type {number | null} */
  let restingStep = null;

  function draw() {
    checkTheme();
    if (has("timeline")) timeline.advance();
    frame = 0;
    if (!theme || signal.aborted) return;
    if (has("graph")) state.settle();
    const { status, shown } = state;
    body.hidden = status.error !== null && !store.get("head");
    for (const [, drawPart] of parts) drawPart();
    const isDrawn = has("graph") ? graph.draw(theme) : state.lane !== undefined;
    if (has("timeline")) timeline.draw(theme);
    waiting.hidden = !(host.live && store.isWaiting && !status.busy);
    if (isDrawn) root.dataset.shapeviz = "drawn";
    const isColoured = !shown || state.colours(shown.graph) !== undefined;
    root.toggleAttribute("data-shapeviz-analysed", isDrawn && status.analysed && isColoured);
    if (timeline.playing) changed();
    else restingStep = state.step;
    const place = shown ? `${shown.graph}:${shown.variant}:${shown.group}` : "";
    if (!timeline.playing)
      share(state.colouring, state.selection, restingStep, state.device, place, dark);
  }

  const sizes = new ResizeObserver(changed);
  sizes.observe(root);
  store.listeners.add(changed);
  signal.addEventListener("abort", () => {
    sizes.disconnect();
    store.listeners.delete(changed);
    cancelAnimationFrame(frame);
  });
  changed();
  return state;
}
