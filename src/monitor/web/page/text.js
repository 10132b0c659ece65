// Formats values, and puts them in the page as text. Nothing in the page is parsed as markup.

export const SYMBOLS = { IDLE: "", RUNNING: "▶", SUCCESS: "✓", FAILURE: "✗", SKIPPED: "»", HALTED: "■" };

export const byId = (id) => document.getElementById(id);

/** Makes an element. Strings among the children become text nodes, and empty children are left out. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

/** Sets an element's text, and leaves the user's selection alone if it is the same. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/**
 * Makes `parent`'s children equal to `wanted`, changing as little as it can. A button that was replaced
 * between press and release would lose the click, and the panels are refreshed ten times a second.
 */
export function setChildren(parent, wanted) {
  const children = wanted.filter(Boolean);
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old.nodeType === Node.ELEMENT_NODE && old.cloneNode().isEqualNode(child.cloneNode())) {
      setChildren(old, [...child.childNodes]);
    } else old.replaceWith(child);
  });
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(Math.max(0, seconds) * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

const TIME_OF_DAY = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
});

/** The local time of day, or seconds for a simulator's clock, which starts near zero. */
export const clock = (seconds) => (seconds > 1e9 ? TIME_OF_DAY.format(seconds * 1000) : `${seconds.toFixed(3)} s`);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
