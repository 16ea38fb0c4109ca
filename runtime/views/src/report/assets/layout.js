// The parts that sections are made of: tables, figures, and lists that are drawn a page at a time.

import { button, html } from "./dom.js";
import { whole } from "./numbers.js";

/** @typedef {import("./dom.js").Child} Content */

/** @param {(Content | Content[])[]} heads @param {(Content | Content[])[][]} rows @param {string} kind */
export function table(heads, rows, kind = "") {
  const head = html(
    "thead",
    {},
    html(
      "tr",
      {},
      heads.map((cell) => html("th", { scope: "col" }, cell)),
    ),
  );
  const body = html(
    "tbody",
    {},
    rows.map((row) =>
      html(
        "tr",
        {},
        row.map((cell) => html("td", {}, cell)),
      ),
    ),
  );
  return html("div", { class: "scroll" }, html("table", { class: kind }, head, body));
}

/** @param {Node} content @param {string} caption */
export const figure = (content, caption) => html("figure", {}, content, html("figcaption", {}, caption));

/** @param {string} text */
export const aside = (text) => html("span", { class: "aside" }, text);

/** A variant's name, which may break between its axes. @param {string} name */
export const breakable = (name) => name.split(/(?<=,)/).flatMap((part) => [part, html("wbr")]);

/**
 * Only one page is ever in the document, so a large run opens as quickly as a small one.
 * @template T @param {T[]} items @param {number} size @param {(page: T[]) => Node} draw
 */
export function paged(items, size, draw) {
  if (items.length <= size) return draw(items);
  const [page, position] = [html("div"), aside("")];
  let start = 0;
  /** @param {number} pages */
  const move = (pages) => {
    start += pages * size;
    const end = Math.min(start + size, items.length);
    page.replaceChildren(draw(items.slice(start, end)));
    position.textContent = `${whole(start + 1)}–${whole(end)} of ${whole(items.length)}`;
    [previous.disabled, next.disabled] = [start === 0, end === items.length];
  };
  const [previous, next] = [button("Previous", () => move(-1)), button("Next", () => move(1))];
  move(0);
  return html("div", {}, page, html("div", { class: "controls" }, previous, next, position));
}

/** One view at a time, with a button for each if there are several.
 * @param {string[]} names @param {(index: number) => Content | Content[]} draw */
export function switched(names, draw) {
  const view = html("div");
  /** @param {number} chosen */
  const show = (chosen) => {
    view.replaceChildren(html("div", {}, draw(chosen)));
    buttons.forEach((element, index) => element.setAttribute("aria-pressed", String(index === chosen)));
  };
  const buttons = names.map((name, index) => button(name, () => show(index)));
  show(0);
  return html("div", {}, names.length > 1 && html("div", { class: "controls" }, buttons), view);
}
