// The memory timeline: live bytes over the whole run, then lifetimes and addresses over a window.
import { clamp, numberText } from "./dom.js";
import { paintArrowhead } from "./painter.js";
/** @import { Box, Device, Span, Tight, Timeline } from "./parts" */
/** @import { Painter, Theme } from "./painter.js" */

/**
 * @typedef {Box["at"]} Area
 * @typedef {{tenant: number, life: Area, address: Area | null}} Bar
 * @typedef {{buffer: number, life: Area, address: Area | null}} Track
 * @typedef {{lane: Device, window: Span, curve: Area, lives: Area, addresses: Area, top: number,
 *   tight: Tight | undefined, highest: number, tracks: Track[], bars: Bar[]}} Chart
 */

export const TIMELINE_HEIGHT = 226;
const GUTTER = 64;
const TALLEST_ROW = 24;
const SMALL = { size: 10 };

/** @param {number | null} bytes */
export function bytesText(bytes) {
  if (bytes === null) return "unknown";
  const power = clamp(Math.floor(Math.log2(bytes || 1) / 10), 0, 4);
  const size = bytes / 1024 ** power;
  return `${size.toFixed(power && size < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {(area: Area, window: Span, step: number) => number} */
export function stepX([x, , width], [start, end], step) {
  return x + (width * (clamp(step, start, end) - start)) / (end - start);
}

/**
 * Where everything goes. A row's height grows with its buffer's size.
 * @type {(lane: Device, start: number, end: number, width: number, tight: Tight | undefined) => Chart}
 */
export function chartOf(lane, start, end, width, tight) {
  /** @type {Span} */
  const window = [start, end];
  const inner = width - 2 * GUTTER - 12;
  /** @type {Area[]} */
  const [curve, lives, addresses] = [
    [GUTTER, 6, width - GUTTER - 12, 48],
    [GUTTER, 80, inner * 0.6, TIMELINE_HEIGHT - 84],
    [2 * GUTTER + inner * 0.6, 80, inner * 0.4, TIMELINE_HEIGHT - 84],
  ];
  /** @type {(most: number, offset: number | null, buffer: number) => number} */
  const reach = (most, offset, buffer) =>
    offset === null ? most : Math.max(most, offset + (lane.buffers[buffer][0] ?? 0));
  // One scale serves both plans, so that the saving shows.
  const patternTop = lane.buffers.reduce((most, buffer, at) => reach(most, buffer[3], at), 1);
  const top = (tight?.offsets ?? []).reduce(
    (/** @type {number} */ most, offset, at) => reach(most, offset, lane.tenants[at][1]),
    patternTop,
  );
  const present = [...lane.buffers.keys()].filter(
    (at) => lane.buffers[at][1] < end && lane.buffers[at][2] >= start,
  );
  const largest = present.reduce((most, at) => Math.max(most, lane.buffers[at][0] ?? 0), 1);
  const least = present.length <= 12 ? 0.7 : 0.07;
  const weights = present.map(
    (at) => least + Math.sqrt((lane.buffers[at][0] ?? largest / 8) / largest),
  );
  const unit = Math.min(TALLEST_ROW / (1 + least), lives[3] / weights.reduce((a, b) => a + b, 0));

  /** @type {(area: Area, first: number, last: number, y: number, height: number) => Area} */
  const stretch = (area, first, last, y, height) => {
    const x = stepX(area, window, first);
    return [x, y, Math.max(0.6, stepX(area, window, last + 1) - x), height];
  };
  /** @type {(buffer: number, offset: number | null, first: number, last: number) => Area | null} */
  const addressed = (buffer, offset, first, last) => {
    if (offset === null) return null;
    const thickness = ((lane.buffers[buffer][0] ?? 0) / top) * addresses[3];
    const base = addresses[1] + addresses[3] * (1 - offset / top);
    return stretch(addresses, first, last, base - thickness, Math.max(0.5, thickness));
  };
  let y = lives[1];
  /** @type {Map<number, Track>} */
  const tracks = new Map();
  for (const [row, buffer] of present.entries()) {
    const [, first, last, offset] = lane.buffers[buffer];
    const height = weights[row] * unit;
    const life = stretch(lives, first, last, y, Math.max(0.5, height - Math.min(2, height / 5)));
    tracks.set(buffer, {
      buffer,
      life,
      address: tight ? null : addressed(buffer, offset, first, last),
    });
    y += height;
  }
  const bars = lane.tenants.flatMap(([, buffer, , first, last], tenant) => {
    const track = tracks.get(buffer);
    if (!track || first >= end || last < start) return [];
    const life = stretch(lives, first, last, track.life[1], track.life[3]);
    const offset = tight ? tight.offsets[tenant] : lane.buffers[buffer][3];
    return [{ tenant, life, address: addressed(buffer, offset, first, last) }];
  });
  const highest =
    [...lane.live, ...(lane.measured ?? [])].reduce((a, b) => Math.max(a ?? 0, b ?? 0), 1) ?? 1;
  return {
    lane,
    window,
    curve,
    lives,
    addresses,
    top,
    tight,
    highest,
    tracks: [...tracks.values()],
    bars,
  };
}

/**
 * All that stays the same from step to step.
 * @type {(painter: Painter, chart: Chart, timeline: Timeline, names: string[] | undefined, theme: Theme) => void}
 */
export function paintChart(painter, chart, timeline, names, theme) {
  const { lane, lives, addresses, window } = chart;
  const faint = { ...SMALL, fill: theme.faint };
  paintCurve(painter, chart, theme);
  const steps = `steps ${numberText(window[0] + 1)} to ${numberText(window[1])}`;
  painter.text(`Lifetimes, a row for each buffer: ${steps}`, lives[0], lives[1] - 9, faint);
  const caption = `Addresses: ${chart.tight?.text ?? lane.patternText}`;
  painter.text(caption, addresses[0], addresses[1] - 9, { ...faint, room: addresses[2] });
  for (const area of [lives, addresses]) painter.box(...area, 0, { fill: theme.panel });
  if (chart.top > 1) {
    painter.text(bytesText(chart.top), addresses[0] - 6, addresses[1] + 5, {
      ...faint,
      align: "end",
    });
    painter.text("0", addresses[0] - 6, addresses[1] + addresses[3] - 5, {
      ...faint,
      align: "end",
    });
  }

  let labelledTo = 0;
  for (const { buffer, life, address } of chart.tracks) {
    // What the bars leave uncovered of this is time held only for a later reuse.
    const held = { fill: theme.line, alpha: 0.3 };
    painter.box(...life, 0, held);
    if (life[3] > 4)
      painter.line([life[0], life[1] + life[3] / 2, life[0] + life[2], life[1] + life[3] / 2], {
        stroke: theme.faint,
        dash: [2, 3],
      });
    if (address) painter.box(...address, 0, held);
    if (life[3] > 4 && life[1] + life[3] / 2 > labelledTo) {
      const size = bytesText(lane.buffers[buffer][0]);
      painter.text(size, lives[0] - 6, life[1] + life[3] / 2, { ...faint, align: "end" });
      labelledTo = life[1] + life[3] / 2 + 10;
    }
  }
  const bad = new Set(lane.bad);
  for (const { tenant, life, address } of chart.bars) {
    const fill = bad.has(tenant) ? theme.error : timeline.decisions[lane.tenants[tenant][2]].colour;
    if (lane.buffers[lane.tenants[tenant][1]][0] === null) {
      painter.box(...life, 0, { fill, alpha: 0.45 });
      continue;
    }
    for (const area of address ? [life, address] : [life]) {
      const stroke = area[2] > 4 && area[3] > 3 ? theme.panel : undefined;
      painter.box(...area, 0, { fill, stroke });
    }
  }
  for (const [at, { tenant, life }] of chart.bars.entries()) {
    const [value, buffer, , first, , after] = lane.tenants[tenant];
    const [x, y, width, height] = life;
    const middle = y + height / 2;
    if (after >= 0 && first >= window[0] && height > 4 && lives[2] / (window[1] - window[0]) > 5) {
      const from = Math.min(x - 5, stepX(lives, window, lane.tenants[after][4] + 1));
      painter.line([from, middle, x, middle], { stroke: theme.ink });
      paintArrowhead(painter, [from, middle, x + 3, middle], { stroke: theme.ink }, 5.5);
    }
    if (!names || height < 11 || width < 16) continue;
    const next = chart.bars.slice(at + 1).find((bar) => lane.tenants[bar.tenant][1] === buffer);
    const room = Math.min(width, (next?.life[0] ?? Infinity) - x - 4) - 8;
    const name = (bad.has(tenant) ? "✕ " : "") + (names[value] ?? "").replace(/_output_0$/, "");
    if (room > Math.min(26, name.length * 5))
      painter.text(name, x + 5, middle, { ...SMALL, fill: "#fff", room });
  }
}

/** @type {(painter: Painter, chart: Chart, theme: Theme) => void} */
function paintCurve(painter, { lane, curve, window, highest }, theme) {
  const [x, y, width, height] = curve;
  /** @type {Span} */
  const run = [0, lane.live.length];
  const level = (/** @type {number} */ bytes) => y + height - ((height - 12) * bytes) / highest;
  /** One stair for each step or, in a long run, for the highest step in each pixel. */
  const stairs = (/** @type {(number | null)[]} */ bytes) => {
    const stride = Math.ceil(bytes.length / width);
    const points = [];
    for (let step = 0; step < bytes.length; step += stride) {
      const top = level(Math.max(...bytes.slice(step, step + stride).map((item) => item ?? 0)));
      points.push(stepX(curve, run, step), top, stepX(curve, run, step + stride), top);
    }
    return points;
  };
  const [from, to] = window.map((step) => stepX(curve, run, step));
  painter.box(...curve, 0, { fill: theme.panel });
  if (to - from < width - 1)
    painter.box(from, y, to - from, height, 0, { fill: theme.line, alpha: 0.3 });
  if (lane.unknown) {
    // Hatching above the curve: the true height is not known there.
    for (let left = x; left < x + width - 4; left += 5) {
      const step = Math.floor(((left - x) / width) * lane.live.length);
      const floor = level(lane.live[step]);
      if (lane.unknown[step])
        painter.line([left, floor, left + 4, y], { stroke: theme.line, alpha: 0.6 });
    }
  }
  const live = stairs(lane.live);
  painter.line([x, y + height, ...live, x + width, y + height], {
    fill: theme.accent,
    alpha: 0.22,
  });
  painter.line(live, { stroke: theme.accent });
  if (lane.measured) painter.line(stairs(lane.measured), { stroke: theme.ink, dash: [3, 3] });

  const faint = { ...SMALL, fill: theme.faint };
  painter.text("Live bytes", x - 6, y + height / 2, { ...faint, align: "end" });
  const [peakX, peakY] = [stepX(curve, run, lane.peakStep + 0.5), level(lane.live[lane.peakStep])];
  const side = peakX > x + width / 2 ? -1 : 1;
  painter.box(peakX - 2.5, peakY - 2.5, 5, 5, 2.5, { fill: theme.ink });
  const label = `${lane.peakText}${lane.unknown ? " (hatched: sizes unknown)" : ""}${lane.measured ? " (dashes: measured)" : ""}`;
  painter.text(label, peakX + 7 * side, peakY - 5, {
    ...{ ...SMALL, bold: true, fill: theme.ink, halo: theme.panel },
    align: side < 0 ? "end" : "start",
  });
}

/**
 * The step's cursor, and outlines round its new tensors and the selected one.
 * @type {(painter: Painter, chart: Chart, step: number | null, value: number, theme: Theme) => void}
 */
export function paintCursor(
  painter,
  { lane, curve, lives, addresses, window, bars },
  step,
  value,
  theme,
) {
  if (step !== null) {
    const whole = /** @type {Span} */ ([0, lane.live.length]);
    for (const [area, span] of /** @type {[Area, Span][]} */ ([
      [curve, whole],
      [lives, window],
      [addresses, window],
    ])) {
      const [from, to] = [stepX(area, span, step), stepX(area, span, step + 1)];
      painter.box(from, area[1], to - from, area[3], 0, { fill: theme.running, alpha: 0.14 });
      painter.box((from + to) / 2 - 0.75, area[1], 1.5, area[3], 0, { fill: theme.running });
    }
  }
  for (const { tenant, life, address } of bars) {
    const [own, , , first] = lane.tenants[tenant];
    if (own !== value && first !== step) continue;
    const ink = { stroke: own === value ? theme.ink : theme.running, width: 2 };
    for (const area of address ? [life, address] : [life]) painter.box(...area, 1, ink);
  }
}
