// A level as a file: the picture, with the title and legend that the screen has around it.
import { numberText } from "./dom.js";
import { paintGraph } from "./graph_paint.js";
import { savePicture, textWidth } from "./painter.js";
/** @import { Colouring } from "./parts" */
/** @import { GraphPicture } from "./graph_paint.js" */

const EXPORT_MARGIN = 16;
const EXPORT_ROW = 18;
// Labels stand out beyond the boxes.
const LABEL_ROOM = 100;
const NARROWEST_EXPORT = 640;

/**
 * @type {(name: string, picture: GraphPicture, title: string, colouring: Colouring | undefined,
 *   basis: string) => void}
 */
export function saveLevel(name, picture, title, colouring, basis) {
  const { level, theme } = picture;
  const width = Math.max(NARROWEST_EXPORT, level.width + 2 * LABEL_ROOM);
  const style = { size: 11, fill: theme.ink, room: width - 4 * EXPORT_MARGIN };
  let [left, top] = [EXPORT_MARGIN, EXPORT_MARGIN + 2 * EXPORT_ROW + 4];
  const keys = (colouring?.entries ?? []).map(({ label, note, count, colour }) => {
    const text = `${label}${note && `: ${note}`} (${numberText(count)})`;
    const length = textWidth(text, style) + 30;
    if (left > EXPORT_MARGIN && left + length > width)
      [left, top] = [EXPORT_MARGIN, top + EXPORT_ROW];
    left += length;
    return { text, colour, x: left - length, y: top };
  });
  const caption = [colouring?.title, basis].filter(Boolean).join(" · ");
  savePicture(name, width, top + level.height + 3 * EXPORT_MARGIN, theme, (painter) => {
    painter.text(title, EXPORT_MARGIN, EXPORT_MARGIN, { ...style, size: 14, bold: true });
    painter.text(caption, EXPORT_MARGIN, EXPORT_MARGIN + EXPORT_ROW, {
      ...style,
      fill: theme.faint,
    });
    for (const { text, colour, x, y } of keys) {
      painter.box(x, y - 5, 10, 10, 3, { fill: colour });
      painter.text(text, x + 15, y, style);
    }
    painter.place((width - level.width) / 2, top + 2 * EXPORT_MARGIN, 1);
    paintGraph(painter, { ...picture, scale: 1, pointed: -1 });
  });
}
