/** @import { Theme } from "./painter.js" */

// How JupyterLab, Notebook and Voilà, then VS Code, then Colab mark a dark page.
const DARK_HOSTS =
  '[data-jp-theme-light="false"], .vscode-dark, ' +
  ".vscode-high-contrast:not(.vscode-high-contrast-light), html[theme=dark]";
const INKS = ["paper", "panel", "ink", "faint", "line", "rule", "accent", "running", "error"];

/**
 * Report the host's theme now, and whenever it changes. A saved page follows the system's.
 * @param {HTMLElement} root
 * @param {boolean} followSystem
 * @param {(theme: Theme, dark: boolean) => void} changed
 * @param {AbortSignal} signal
 */
export function watchTheme(root, followSystem, changed, signal) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const check = () => {
    const dark = followSystem ? system.matches : document.body.closest(DARK_HOSTS) !== null;
    const name = dark ? "dark" : "light";
    if (root.dataset.theme === name || !root.isConnected) return;
    root.dataset.theme = name;
    const style = getComputedStyle(root);
    const inks = INKS.map((ink) => [ink, style.getPropertyValue(`--sv-${ink}`)]);
    changed(/** @type {Theme} */ (Object.fromEntries(inks)), dark);
  };
  const observer = new MutationObserver(check);
  for (const target of [document.body, document.documentElement]) {
    observer.observe(target, { attributes: true });
  }
  system.addEventListener("change", check, { signal });
  signal.addEventListener("abort", () => observer.disconnect());
  return check;
}
