// The entry point of a saved page, which carries its bundles in script elements.
import { mountExplorer } from "./explorer.js";
import { Store } from "./store.js";

const page = /** @type {HTMLElement} */ (document.querySelector("main"));
const ignore = () => {};
const pageStore = new Store(ignore);
const panes = (page.dataset.panes ?? "").split(" ");
const pageHost = { panes, live: false, ask: ignore, act: ignore, share: ignore };
const pageState = mountExplorer(page, pageStore, pageHost, new AbortController().signal);
pageState.colouring = page.dataset.colouring ?? pageState.colouring;

for (const script of document.querySelectorAll("script[data-bundle]")) {
  const text = atob(script.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  await pageStore.add(bytes);
  // Let the first picture reach the screen before the rest is unpacked.
  if (!page.dataset.shapeviz && !document.hidden) await new Promise(requestAnimationFrame);
}
