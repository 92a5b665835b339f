// The entry point in a notebook. Python sets a trait for each stage, and answers requests.
import { download } from "./dom.js";
import { mountExplorer } from "./explorer.js";
import { FILE, Store } from "./store.js";
/** @import { Host, SharedState } from "./parts" */

/**
 * @typedef {object} WidgetModel
 * @property {(name: string) => any} get
 * @property {(name: string, value: unknown) => void} set
 * @property {() => void} save_changes
 * @property {(content: object, callbacks?: undefined, buffers?: ArrayBuffer[]) => void} send
 * @property {(event: string, listener: (...details: any[]) => void) => void} on
 * @property {(event: string, listener: (...details: any[]) => void) => void} off
 */

const STAGES = ["structure", "shapes", "placement", "verdict", "sizes", "status", "levels"];

/**
 * JupyterLab reads `r` or `d d` on anything in an output as a command for the cell, unless that very
 * element opts out. Chords such as Ctrl+S and Shift+Enter stay JupyterLab's.
 * @param {KeyboardEvent} event
 */
function keepPlainKeys({ target, key, ctrlKey, metaKey, altKey, shiftKey }) {
  if (!(target instanceof Element && target.closest(".shapeviz-frame"))) return;
  const isChord = ctrlKey || metaKey || altKey || (shiftKey && key === "Enter");
  target.toggleAttribute("data-lm-suppress-shortcuts", !isChord);
}

/** @param {() => void} send It throws once the kernel has gone, and the explorer then says so. */
function ifKernelIsThere(send) {
  try {
    send();
  } catch (error) {
    console.warn(error);
  }
}

/** @param {{model: WidgetModel, el: HTMLElement}} view */
function render({ model, el }) {
  const ending = new AbortController();
  /** @type {(event: string, listener: (...details: any[]) => void) => void} */
  const on = (event, listener) => {
    model.on(event, listener);
    ending.signal.addEventListener("abort", () => model.off(event, listener));
  };
  addEventListener("keydown", (event) => keepPlainKeys(event), {
    capture: true,
    signal: ending.signal,
  });
  /** @type {Host["act"]} */
  const act = (action, detail) => ifKernelIsThere(() => model.send({ action, detail }));
  /** @type {Host} */
  const host = {
    panes: model.get("panes"),
    live: true,
    ask: (key) => act("part", key),
    act,
    share(/** @type {SharedState} */ shared) {
      // Only once this frame is on screen: the first report lets the kernel start ORT.
      requestAnimationFrame(() => {
        model.set("shared", shared);
        ifKernelIsThere(() => model.save_changes());
      });
    },
  };
  const store = new Store(host.ask);
  const state = mountExplorer(el, store, host, ending.signal);

  const takePicture = () => store.put(JSON.parse(model.get("picture") || "{}"));
  on("change:picture", takePicture);
  takePicture();
  for (const stage of STAGES) {
    const take = async () => {
      if (!model.get(stage)?.byteLength) return;
      await store.add(model.get(stage));
      if (stage === "status") state.dropStaleParts();
    };
    on(`change:${stage}`, take);
    take();
  }
  on("msg:custom", (/** @type {{name?: string, text?: string}} */ { name, text }, buffers) => {
    if (name && text) download(name, new Blob([text]));
    else store.add(buffers[0]);
  });
  const obey = (/** @type {Partial<SharedState>} */ { colouring, selection, step, device }) => {
    if (colouring !== undefined) state.set({ colouring });
    if (device !== undefined) state.set({ device });
    if (step !== undefined) state.set({ step });
    if (step !== undefined && step !== null) state.seek(step);
    if (selection !== undefined) state.visit(selection);
  };
  on("change:order", () => obey(model.get("order")));
  obey(model.get("shared"));
  // A page that is loaded again goes back to the group that was open.
  const [graph, variant, group] = (model.get("shared").place ?? "").split(":");
  if (graph === FILE && ["all", "compact"].includes(variant)) {
    state.set({ compact: variant === "compact" });
    state.open(Number(group));
  }

  // The notebook also holds a still picture, for readers who have no kernel.
  const mark = model.get("snapshot");
  const hider = document.createElement("style");
  const stills = `#${mark}, .${mark}, .jp-OutputArea-child:has(> * > .${mark})`;
  hider.textContent = `${stills} { display: none !important }`;
  el.append(hider);
  return () => ending.abort();
}

export default { render };
