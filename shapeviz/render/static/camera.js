import { clamp } from "./dom.js";
/** @import { Box, Level } from "./parts" */

/** @typedef {{x: number, y: number, scale: number}} Pose Where the level's origin is on screen. */

const MARGIN = 14;
const READABLE = 0.58;
const GLIDE_MS = 170;

export class Camera {
  width = 0;
  height = 0;
  /** @type {Pose} */
  target = { x: 0, y: 0, scale: 1 };
  /** Whether the user has moved it since the level was framed. */
  moved = false;
  /** @type {{from: Pose, since: number} | null} */
  #glide = null;

  get isGliding() {
    return this.#glide !== null;
  }

  /** @returns {Pose} */
  pose() {
    const share = this.#glide ? (performance.now() - this.#glide.since) / GLIDE_MS : 1;
    if (!this.#glide || share >= 1) {
      this.#glide = null;
      return this.target;
    }
    const { from } = this.#glide;
    const eased = (/** @type {keyof Pose} */ key) =>
      from[key] + (this.target[key] - from[key]) * (1 - (1 - share) ** 3);
    return { x: eased("x"), y: eased("y"), scale: eased("scale") };
  }

  /**
   * @param {Pose} target
   * @param {Pose} [from] Where to glide from.
   */
  go(target, from) {
    const glides = from && !matchMedia("(prefers-reduced-motion)").matches;
    this.#glide = glides ? { from, since: performance.now() } : null;
    this.target = target;
  }

  /**
   * The pose that centres a rectangle of the level in one of the screen.
   * @param {Box["at"]} area
   * @param {Box["at"]} screen
   * @returns {Pose}
   */
  fitting([x, y, w, h], screen = this.#screen(), largest = 1.15) {
    const scale = Math.min(largest, screen[2] / w, screen[3] / h);
    return {
      x: screen[0] + screen[2] / 2 - (x + w / 2) * scale,
      y: screen[1] + screen[3] / 2 - (y + h / 2) * scale,
      scale,
    };
  }

  /** All of a level or, where that would be too small to read, its start. @param {Level} level */
  framing(level) {
    const whole = this.fitting([0, 0, level.width, level.height]);
    if (whole.scale >= READABLE) return whole;
    const scale = READABLE * 1.2;
    const [first] = level.boxes;
    /** @type {(screen: number, size: number, start: number) => number} */
    const offset = (screen, size, start) =>
      size * scale < screen
        ? (screen - size * scale) / 2
        : clamp(screen / 2 - start * scale, screen - MARGIN - size * scale, MARGIN);
    return {
      x: offset(this.width, level.width, first.at[0]),
      y: offset(this.height, level.height, first.at[1]),
      scale,
    };
  }

  /** @type {(area: Box["at"]) => Box["at"]} */
  onScreen([x, y, w, h]) {
    const { target } = this;
    const { scale } = target;
    return [target.x + x * scale, target.y + y * scale, w * scale, h * scale];
  }

  /** @param {Box["at"]} area */
  shows(area) {
    const [x, y, w, h] = this.onScreen(area);
    return x >= 0 && y >= 0 && x + w <= this.width && y + h <= this.height;
  }

  /** @param {Box["at"]} area */
  bringIn(area) {
    if (this.shows(area)) return;
    const [x, y, w, h] = this.onScreen(area);
    const from = this.pose();
    this.pan(this.width / 2 - x - w / 2, this.height / 2 - y - h / 2);
    this.go(this.target, from);
  }

  /** @type {(dx: number, dy: number) => void} */
  pan(dx, dy) {
    this.moved = true;
    this.go({ ...this.target, x: this.target.x + dx, y: this.target.y + dy });
  }

  /** @type {(factor: number, x?: number, y?: number) => void} */
  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const { target } = this;
    const scale = clamp(target.scale * factor, 0.08, 4);
    const grown = scale / target.scale;
    this.moved = true;
    this.go({ x: x - (x - target.x) * grown, y: y - (y - target.y) * grown, scale });
  }

  /** @returns {Box["at"]} */
  #screen() {
    return [MARGIN, MARGIN, this.width - 2 * MARGIN, this.height - 2 * MARGIN];
  }
}
