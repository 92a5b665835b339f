// Pictures are described once, to a painter, which draws on a canvas or writes SVG.
import { download } from "./dom.js";

/**
 * @typedef {{fill?: string, stroke?: string, width?: number, dash?: number[], alpha?: number}} Ink
 * @typedef {{fill: string, size?: number, bold?: boolean, align?: "start" | "center" | "end",
 *   room?: number, alpha?: number, halo?: string}} Lettering
 * @typedef {{paper: string, panel: string, ink: string, faint: string, line: string, rule: string,
 *   accent: string, running: string, error: string}} Theme
 */

const FONT = '-apple-system, "Segoe UI", Inter, Roboto, "Liberation Sans", sans-serif';
/** @type {Map<string, number>} */
const textWidths = new Map();
const ruler = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);

/** @param {Lettering} style */
function fontOf({ size = 12, bold = false }) {
  return `${bold ? 600 : 400} ${size}px ${FONT}`;
}

/**
 * @param {string} text
 * @param {Lettering} style
 */
export function textWidth(text, style) {
  const key = `${style.size}${style.bold}${text}`;
  let width = textWidths.get(key);
  if (width === undefined) {
    if (textWidths.size > 20_000) textWidths.clear();
    ruler.font = fontOf(style);
    width = ruler.measureText(text).width;
    textWidths.set(key, width);
  }
  return width;
}

/**
 * Names differ most at their end, so a long one loses its start.
 * @param {string} text
 * @param {Lettering} style
 */
function shortened(text, style) {
  const { room = Infinity } = style;
  let shown = text.slice(-200);
  if (room === Infinity || textWidth(shown, style) <= room) return shown;
  shown = shown.slice(-Math.ceil((shown.length * room) / textWidth(shown, style)));
  while (shown && textWidth(`…${shown}`, style) > room) shown = shown.slice(1);
  return shown && `…${shown}`;
}

export class CanvasPainter {
  /**
   * Size the canvas for the screen, and clear it.
   * @param {HTMLCanvasElement} canvas
   * @param {number} width
   * @param {number} height
   */
  constructor(canvas, width, height, ratio = devicePixelRatio) {
    const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
    if (canvas.width !== across || canvas.height !== down) {
      Object.assign(canvas, { width: across, height: down });
    }
    this.ratio = ratio;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.textBaseline = "middle";
    this.context.lineJoin = "round";
    this.place(0, 0, 1);
    this.context.clearRect(0, 0, width, height);
  }

  /** @type {(x: number, y: number, scale: number) => void} */
  place(x, y, scale) {
    const { ratio } = this;
    this.context.setTransform(scale * ratio, 0, 0, scale * ratio, x * ratio, y * ratio);
  }

  /** @type {(x: number, y: number, w: number, h: number, radius: number, ink: Ink) => void} */
  box(x, y, w, h, radius, ink) {
    this.context.beginPath();
    if (radius) this.context.roundRect(x, y, w, h, radius);
    else this.context.rect(x, y, w, h);
    this.#apply(ink);
  }

  /** @type {(points: number[], ink: Ink, curved?: boolean) => void} */
  line(points, ink, curved = false) {
    const { context } = this;
    const p = points;
    context.beginPath();
    context.moveTo(p[0], p[1]);
    for (let at = 2; at < p.length; at += curved ? 6 : 2) {
      if (curved)
        context.bezierCurveTo(p[at], p[at + 1], p[at + 2], p[at + 3], p[at + 4], p[at + 5]);
      else context.lineTo(p[at], p[at + 1]);
    }
    this.#apply(ink);
  }

  /** @type {(text: string, x: number, y: number, style: Lettering) => void} */
  text(text, x, y, style) {
    const { context } = this;
    const shown = shortened(text, style);
    context.font = fontOf(style);
    context.textAlign = style.align ?? "start";
    context.globalAlpha = style.alpha ?? 1;
    if (style.halo) {
      Object.assign(context, { strokeStyle: style.halo, lineWidth: 3 });
      context.setLineDash([]);
      context.strokeText(shown, x, y);
    }
    context.fillStyle = style.fill;
    context.fillText(shown, x, y);
  }

  /** @param {Ink} ink */
  #apply({ fill, stroke, width = 1, dash = [], alpha = 1 }) {
    const { context } = this;
    context.globalAlpha = alpha;
    if (fill) {
      context.fillStyle = fill;
      context.fill();
    }
    if (stroke) {
      Object.assign(context, { strokeStyle: stroke, lineWidth: width });
      context.setLineDash(dash);
      context.stroke();
    }
  }
}

/** @typedef {Pick<CanvasPainter, "place" | "box" | "line" | "text">} Painter */

/** @implements {Painter} */
class SvgPainter {
  /**
   * @param {number} width
   * @param {number} height
   */
  constructor(width, height) {
    const viewBox = `0 0 ${width} ${height}`;
    this.root = this.#add(null, "svg", { width, height, viewBox, "stroke-linejoin": "round" });
    this.layer = this.root;
  }

  /** @type {Painter["place"]} */
  place(x, y, scale) {
    this.layer = this.#add(this.root, "g", { transform: `translate(${x} ${y}) scale(${scale})` });
  }

  /** @type {Painter["box"]} */
  box(x, y, width, height, rx, ink) {
    this.#shape("rect", { x, y, width, height, rx }, ink);
  }

  /** @type {Painter["line"]} */
  line(points, ink, curved = false) {
    const d = `M${points.slice(0, 2)}${curved ? "C" : "L"}${points.slice(2)}`;
    this.#shape("path", { d }, ink);
  }

  /** @type {Painter["text"]} */
  text(text, x, y, style) {
    this.#add(this.layer, "text", {
      ...{ x, y, fill: style.fill, opacity: style.alpha, style: `font: ${fontOf(style)}` },
      ...(style.halo && { stroke: style.halo, "stroke-width": 3, "paint-order": "stroke" }),
      "text-anchor": style.align === "center" ? "middle" : style.align,
      "dominant-baseline": "central",
    }).textContent = shortened(text, style);
  }

  /** @type {(tag: string, geometry: object, ink: Ink) => void} */
  #shape(tag, geometry, { fill = "none", stroke, width, dash, alpha }) {
    const look = { fill, stroke, "stroke-width": width, "stroke-dasharray": dash, opacity: alpha };
    this.#add(this.layer, tag, { ...geometry, ...look });
  }

  /** @type {(parent: Element | null, tag: string, attributes: object) => Element} */
  #add(parent, tag, attributes) {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (value !== undefined) made.setAttribute(name, String(value));
    }
    parent?.append(made);
    return made;
  }
}

/**
 * @param {string} name Ends in .svg or .png.
 * @param {number} width
 * @param {number} height
 * @param {Theme} theme
 * @param {(painter: Painter) => void} paint
 */
export function savePicture(name, width, height, theme, paint) {
  const canvas = document.createElement("canvas");
  const painter = name.endsWith(".svg")
    ? new SvgPainter(width, height)
    : new CanvasPainter(canvas, width, height, 2);
  painter.box(0, 0, width, height, 0, { fill: theme.paper });
  paint(painter);
  if (painter instanceof SvgPainter) {
    const text = new XMLSerializer().serializeToString(painter.root);
    download(name, new Blob([text], { type: "image/svg+xml" }));
  } else canvas.toBlob((picture) => picture && download(name, picture));
}

/**
 * @param {Painter} painter
 * @param {number[]} towards The last two points of a line.
 * @param {Ink} ink
 */
export function paintArrowhead(painter, [fromX, fromY, x, y], ink, size = 6) {
  const angle = Math.atan2(y - fromY, x - fromX);
  const wing = (/** @type {number} */ turn) => [
    x - size * Math.cos(angle + turn),
    y - size * Math.sin(angle + turn),
  ];
  painter.line([...wing(0.45), x, y, ...wing(-0.45)], { fill: ink.stroke, alpha: ink.alpha });
}
