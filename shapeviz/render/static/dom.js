/**
 * Make an element. Children that are strings become text nodes, never markup.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string | boolean | ((event: any) => void)>} attributes
 * @param {...(Node | string | false | null | undefined)} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== false) made.setAttribute(name, value === true ? "" : value);
  }
  fill(made, ...children);
  return made;
}

/**
 * @param {Element} parent
 * @param {...(Node | string | false | null | undefined)} children
 */
export function fill(parent, ...children) {
  const active = document.activeElement;
  const focused = parent.contains(active) ? [...parent.querySelectorAll("button")] : [];
  parent.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
  // Keep a keyboard user's place.
  const at = focused.findIndex((item) => item === active);
  if (at >= 0)
    [...parent.querySelectorAll("button")]
      .slice(0, at + 1)
      .pop()
      ?.focus();
}

/**
 * @param {Node | string} label
 * @param {string} title
 * @param {() => void} click
 * @param {string} kind
 */
export function button(label, title, click, kind = "sv-button") {
  const isIcon = typeof label !== "string";
  const attributes = { type: "button", class: kind, title, "aria-label": isIcon && title, click };
  return element("button", attributes, label);
}

/**
 * @param {string} label
 * @param {string} title
 * @param {boolean} pressed
 * @param {() => void} click
 */
export function toggle(label, title, pressed, click) {
  const made = button(label, title, click);
  made.setAttribute("aria-pressed", String(pressed));
  return made;
}

/** @param {string} path Drawn on a grid of 16 by 16. */
export function icon(path) {
  const space = "http://www.w3.org/2000/svg";
  const picture = document.createElementNS(space, "svg");
  picture.setAttribute("viewBox", "0 0 16 16");
  picture.appendChild(document.createElementNS(space, "path")).setAttribute("d", path);
  return picture;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element("span", { class: "sv-swatch" });
  made.style.background = colour;
  return made;
}

/**
 * Wrap `compute` so that it runs only when an argument has changed.
 * @template {unknown[]} A
 * @template R
 * @param {(...inputs: A) => R} compute
 * @returns {(...inputs: A) => R}
 */
export function whenChanged(compute) {
  /** @type {{inputs: A, result: R} | undefined} */
  let last;
  return (...inputs) => {
    if (!last || inputs.some((input, at) => input !== last?.inputs[at])) {
      last = { inputs, result: compute(...inputs) };
    }
    return last.result;
  };
}

/**
 * @param {string} name
 * @param {Blob} content
 */
export function download(name, content) {
  const address = URL.createObjectURL(content);
  // VS Code saves a file only for a click that reaches the page's body.
  const link = document.body.appendChild(element("a", { href: address, download: name }));
  link.click();
  link.remove();
  setTimeout(() => URL.revokeObjectURL(address), 10_000);
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/** @param {number} count */
export function numberText(count) {
  return count.toLocaleString("en");
}
