// The entry point of the upload button. It sends a piece whenever Python has stored the last.
import { button, element } from "./dom.js";
/** @import { WidgetModel } from "./widget.js" */

const PIECE_BYTES = 4 * 2 ** 20;

/** @param {{model: WidgetModel, el: HTMLElement}} view */
function render({ model, el }) {
  const input = element("input", { type: "file", hidden: true });
  const choose = button("Upload", "Upload a model", () => input.click(), "jupyter-button");
  let stored = () => {};
  model.on("msg:custom", () => stored());
  input.onchange = async () => {
    const [file] = input.files ?? [];
    if (!file) return;
    choose.disabled = true;
    for (let at = 0; at === 0 || at < file.size; at += PIECE_BYTES) {
      choose.textContent = `${Math.floor((100 * at) / (file.size || 1))}%`;
      const piece = await file.slice(at, at + PIECE_BYTES).arrayBuffer();
      const place = { name: file.name, isFirst: at === 0, isLast: at + PIECE_BYTES >= file.size };
      await new Promise((resolve) => {
        stored = () => resolve(null);
        model.send(place, undefined, [piece]);
      });
    }
    Object.assign(choose, { disabled: false, textContent: "Upload" });
    input.value = "";
  };
  choose.style.cssText = "height: 28px; margin: 2px; width: 90px";
  el.append(choose, input);
}

export default { render };
