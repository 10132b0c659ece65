// The slider over the run's changes, and the list of those near it.

import { readColours } from "./paint.js";
import { SYMBOLS, byId, clock, counted, duration, element, setChildren, setText } from "./text.js";
import { fullLabel } from "./tree.js";

const EMPTY = { first: 0, end: 0, at: null, changes: [], marks: [] };

export class Timeline {
  #timeline = EMPTY;
  #drawn = null;

  /** `onSeek(number, node)` asks for the moment after a change, or for the present if `number` is null. */
  constructor(onSeek) {
    const [scrub, list] = [byId("scrub"), byId("changes")];
    const seek = (number, node) => onSeek(number < this.#timeline.end ? number : null, node);
    const step = (by) => {
      scrub.valueAsNumber += by;
      seek(scrub.valueAsNumber);
    };
    scrub.addEventListener("input", () => seek(scrub.valueAsNumber));
    byId("earlier").addEventListener("click", () => step(-1));
    byId("later").addEventListener("click", () => step(1));
    byId("live").addEventListener("click", () => onSeek(null));
    // Live rows move on between a press and its release, so the press decides. A key has only the click.
    const choose = ({ target }) => {
      const row = target.closest(".change");
      if (row) seek(Number(row.dataset.number), Number(row.dataset.node));
    };
    list.addEventListener("mousedown", choose);
    list.addEventListener("click", (event) => event.detail === 0 && choose(event));
  }

  show(epoch, tree, timeline) {
    this.#timeline = timeline ?? EMPTY;
    const { first, end, at } = this.#timeline;
    if (this.#drawn?.epoch === epoch && this.#drawn.end === end && this.#drawn.at === at) return;
    const hasMoved = this.#drawn?.at !== at;
    this.#drawn = { epoch, end, at };

    Object.assign(byId("scrub"), { min: first, max: end });
    byId("scrub").value = at ?? end;
    byId("live").setAttribute("aria-pressed", at === null);
    setText(byId("position"), at === null ? counted(end - first, "change") : `${at - first + 1} of ${end - first}`);
    this.#showMarks();

    const list = byId("changes");
    const wasAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 10;
    setChildren(
      list,
      this.#timeline.changes.map(([number, change]) => row(tree, number, change, number === at)),
    );
    const current = list.querySelector("[aria-current=true]");
    if (current && hasMoved) list.scrollTop = current.offsetTop - (list.clientHeight - current.offsetHeight) / 2;
    else if (!current && (wasAtEnd || hasMoved)) list.scrollTop = list.scrollHeight;
  }

  #showMarks() {
    const { marks } = this.#timeline;
    const { line, halted, failure, warning } = readColours();
    // One more than the marks, because the slider's last position is the present.
    byId("marks").width = marks.length + 1;
    const context = byId("marks").getContext("2d");
    marks.forEach((gravity, index) => {
      context.fillStyle = [line, halted, failure, warning][gravity];
      context.fillRect(index, 0, 1, 1);
    });
  }
}

function row(tree, number, change, isCurrent) {
  const { time, node, look, reason, hides, last, merged } = change;
  const notes = [
    look !== "RUNNING" && last > 0 && `after ${duration(last)}`,
    reason,
    hides !== null && !reason && `hides the failure of ${fullLabel(tree.nodes[hides])}`,
    merged > 0 && `and ${counted(merged, "quick change")} before it`,
  ];
  const remark = element("span", "faint", ...notes.filter(Boolean).map((note) => ` · ${note}`));
  const button = element(
    "button",
    `change ${look}`,
    element("span", "code faint", clock(time)),
    element("span", "look", `${SYMBOLS[look]} ${look.toLowerCase()}`),
    element("span", "", fullLabel(tree.nodes[node]), remark),
  );
  Object.assign(button.dataset, { number, node });
  button.setAttribute("aria-current", isCurrent);
  return button;
}
