import { button, element, fill, whenChanged } from "./dom.js";
import { FILE } from "./store.js";
/** @import { Finding, Head, Status, VerdictLine } from "./parts" */
/** @import { State } from "./state.js" */

const TONE_SIGNS = { error: "✕", warning: "!", info: "i", good: "✓" };

/** @param {keyof typeof TONE_SIGNS} tone */
export function toneSign(tone) {
  return element("span", { class: `sv-tone sv-${tone}`, title: tone }, TONE_SIGNS[tone]);
}

/**
 * Highlight a finding's nodes, and go to the first.
 * @param {State} state
 * @param {Finding} finding
 */
export function visitFinding(state, { nodes, values, code }) {
  const label = code.replaceAll("_", " ");
  state.set({ highlight: nodes.length > 1 ? { graph: FILE, nodes, label } : null });
  if (nodes.length) state.visit({ kind: "node", graph: FILE, index: nodes[0] });
  else state.visit(values.length ? { kind: "value", graph: FILE, index: values[0] } : null);
}

/**
 * @param {State} state
 * @returns {[HTMLElement, () => void]}
 */
export function makeVerdict(state) {
  const root = element("header", { class: "sv-verdict" });
  /** @type {(head: Head | undefined, status: Status, verdict?: VerdictLine[]) => void} */
  const draw = whenChanged((head, status, verdict = []) => {
    const lines = verdict.map(({ label, text, tone, colouring, finding }) => {
      const line = button(
        "",
        text,
        () => {
          if (colouring) state.set({ colouring, highlight: null });
          if (colouring === "buffer" && state.lane) state.seek(state.lane.peakStep);
          const found = finding !== null && status.findings[finding];
          if (found) visitFinding(state, found);
        },
        "sv-line",
      );
      line.append(toneSign(tone), element("b", {}, label), element("span", {}, text));
      return line;
    });
    const note = status.busy
      ? element("span", { class: "sv-busy", role: "status" }, `${status.busy}…`)
      : element("span", { class: "sv-basis", title: status.basis }, status.basis);
    fill(
      root,
      element(
        "div",
        { class: "sv-title" },
        element("b", {}, head?.name),
        element("span", {}, head?.summary),
        note,
      ),
      status.error &&
        element("div", { class: "sv-failure", role: "alert" }, toneSign("error"), status.error),
      element("div", { class: "sv-lines" }, ...lines),
    );
  });
  return [root, () => draw(state.store.get("head"), state.status, state.store.get("verdict"))];
}
