// The entry point in a notebook. Python sets a trait for each stage, and answers requests.
import { download } from "./dom.js";
import { mountExplorer } from "./explorer.js";
import { Store } from "./store.js";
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

const STAGES = [
  "picture",
  "structure",
  "shapes",
  "placement",
  "verdict",
  "sizes",
  "status",
  "levels",
];

/** @param {{model: WidgetModel, el: HTMLElement}} view */
function render({ model, el }) {
  const ending = new AbortController();
  /** @type {(event: string, listener: (...details: any[]) => void) => void} */
  const on = (event, listener) => {
    model.on(event, listener);
    ending.signal.addEventListener("abort", () => model.off(event, listener));
  };
  /** @type {Host} */
  const host = {
    panes: model.get("panes"),
    live: true,
    ask: (key) => model.send({ action: "part", detail: key }),
    act: (action, detail) => model.send({ action, detail }),
    share(/** @type {SharedState} */ shared) {
      model.set("shared", shared);
      model.save_changes();
    },
  };
  const store = new Store(host.ask);
  const state = mountExplorer(el, store, host, ending.signal);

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

  // The notebook also holds a still picture, for readers who have no kernel.
  const mark = model.get("snapshot");
  const hider = document.createElement("style");
  const stills = `#${mark}, .${mark}, .jp-OutputArea-child:has(> * > img.${mark})`;
  hider.textContent = `${stills} { display: none !important }`;
  el.append(hider);
  return () => ending.abort();
}

export default { render };
