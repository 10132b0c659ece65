// Paints a laid-out tree on a canvas. Only what is in view is painted, and less of it when it is small.

import { SYMBOLS, counted, duration, shortened } from "./text.js";
import { portsOf } from "./tree.js";

export const ROW = 38;
export const GAP = 30;
export const BOX_HEIGHT = 30;
export const HANDLE_RADIUS = 6;

const FONT = "13px system-ui, sans-serif";
const SMALL_FONT = "12px system-ui, sans-serif";
const TINY_FONT = "10px system-ui, sans-serif";
/** Below this scale, text cannot be read. */
const DETAIL_SCALE = 0.4;

const caption = (node) => shortened(node.label, 32);

/** What the name does not say: the node's type, and the ports of a node that has no room beside it. */
function subtitle(node) {
  const type = node.label !== node.id ? node.id : node.kind === "SubTree" ? "SubTree" : "";
  return shortened(`${type} ${node.children.length > 0 ? portsOf(node) : ""}`.trim(), 30);
}

const [ruler, tinyRuler] = [FONT, TINY_FONT].map((font) =>
  Object.assign(new OffscreenCanvas(1, 1).getContext("2d"), { font }),
);

/** The width of a node's box. */
export function boxWidth(node) {
  return Math.ceil(Math.max(ruler.measureText(caption(node)).width, tinyRuler.measureText(subtitle(node)).width)) + 36;
}

/** The style sheet's colours, by name and by look. */
export function readColours() {
  const style = getComputedStyle(document.documentElement);
  const names = ["panel", "line", "text", "faint", "running", "success", "failure", "halted", "warning"];
  const colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  const { running, success, failure, halted, faint, line } = colours;
  return {
    ...colours,
    RUNNING: running,
    SUCCESS: success,
    FAILURE: failure,
    HALTED: halted,
    SKIPPED: faint,
    IDLE: line,
  };
}

/** Paints `diagram.shown`, seen through `camera`: an offset `x, y` and the scales `kx, ky`. */
export function paint(diagram, camera) {
  const { context, width, height } = diagram;
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  const top = -camera.y / camera.ky - ROW;
  const bottom = (height - camera.y) / camera.ky + ROW;
  if (camera.ky < DETAIL_SCALE) return paintOverview(diagram, camera, top, bottom);

  const left = -camera.x / camera.kx;
  const right = (width - camera.x) / camera.kx;
  context.translate(camera.x, camera.y);
  context.scale(camera.kx, camera.ky);
  context.textBaseline = "middle";
  const inView = diagram.shown.filter(
    (node) => node.x - GAP < right && (isTip(node) || node.x + node.width + GAP > left),
  );
  paintEdges(diagram, inView, top, bottom);
  for (const node of inView) if (node.y > top && node.y < bottom) paintNode(diagram, node);
}

const isTip = (node) => node.folded || node.children.length === 0;

function paintEdges({ context, colours }, nodes, top, bottom) {
  const clamp = (y) => Math.min(bottom, Math.max(top, y));
  const [plain, running] = [new Path2D(), new Path2D()];
  for (const node of nodes) {
    if (!isTip(node) && node.children[0].y < bottom && node.children.at(-1).y > top) {
      const x = node.x + node.width + GAP / 2;
      plain.moveTo(x, clamp(node.children[0].y));
      plain.lineTo(x, clamp(node.children.at(-1).y));
      plain.moveTo(node.x + node.width, clamp(node.y));
      plain.lineTo(x, clamp(node.y));
    }
    if (node.parent && node.view.look === "RUNNING") {
      running.moveTo(node.x - GAP, clamp(node.parent.y));
      running.lineTo(node.x - GAP / 2, clamp(node.parent.y));
      running.lineTo(node.x - GAP / 2, clamp(node.y));
      running.lineTo(node.x, clamp(node.y));
    } else if (node.parent && node.y > top && node.y < bottom) {
      plain.moveTo(node.x - GAP / 2, node.y);
      plain.lineTo(node.x, node.y);
    }
  }
  stroke(context, plain, colours.line, 1.5);
  stroke(context, running, colours.running, 2.5);
}

function stroke(context, path, colour, width) {
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.stroke(path);
}

function fill(context, path, colour, alpha = 1) {
  context.fillStyle = colour;
  context.globalAlpha = alpha;
  context.fill(path);
  context.globalAlpha = 1;
}

/** The node's box, grown by `margin`. A condition has round ends, as is usual. */
function outline(node, margin = 0) {
  const path = new Path2D();
  const radius = (node.kind === "Condition" ? BOX_HEIGHT / 2 : 4) + margin;
  const [width, height] = [node.width + 2 * margin, BOX_HEIGHT + 2 * margin];
  path.roundRect(node.x - margin, node.y - height / 2, width, height, radius);
  return path;
}

function paintNode(diagram, node) {
  const { context, colours } = diagram;
  const { look, status } = node.view;
  const runs = look === "RUNNING";
  // A result under a running parent steers the tree now. Any other is left over from earlier.
  const matters = look !== "IDLE" && (status !== "IDLE" || !node.parent || node.parent.view.look === "RUNNING");
  const box = outline(node);
  if (diagram.matches.has(node)) fill(context, outline(node, 4), colours.warning, 0.45);
  fill(context, box, colours.panel);
  if (runs || matters) fill(context, box, colours[look], runs ? 1 : 0.14);
  stroke(context, box, matters ? colours[look] : colours.line, 1.2);
  if (node.kind === "SubTree") stroke(context, outline(node, -2.5), runs ? colours.panel : colours.line, 1);
  if (node === diagram.selected) stroke(context, outline(node, 3), colours.text, 2);

  context.font = FONT;
  context.fillStyle = runs ? colours.panel : colours[look];
  context.fillText(SYMBOLS[look] || "•", node.x + (look === "IDLE" ? 10 : 8), node.y + 1);
  context.fillStyle = runs ? colours.panel : matters ? colours.text : colours.faint;
  const below = subtitle(node);
  context.fillText(caption(node), node.x + 24, node.y + (below ? -5 : 1));
  context.font = TINY_FONT;
  context.fillStyle = runs ? colours.panel : colours.faint;
  context.fillText(below, node.x + 24, node.y + 8);

  if (node.children.length > 0) paintHandle(diagram, node);
  if (node.view.hidden > 0) paintHiddenMark(diagram, node);
  if (isTip(node)) paintRemarks(diagram, node);
}

function paintHandle({ context, colours }, node) {
  const [x, y] = [node.x + node.width, node.y];
  const path = new Path2D();
  path.arc(x, y, HANDLE_RADIUS, 0, 2 * Math.PI);
  fill(context, path, colours.panel);
  path.moveTo(x - 3, y);
  path.lineTo(x + 3, y);
  if (node.folded) {
    path.moveTo(x, y - 3);
    path.lineTo(x, y + 3);
  }
  stroke(context, path, colours.faint, 1);
}

function paintHiddenMark({ context, colours }, node) {
  const [x, y] = [node.x + 1, node.y - BOX_HEIGHT / 2 + 1];
  const path = new Path2D();
  path.arc(x, y, 7, 0, 2 * Math.PI);
  fill(context, path, colours.warning);
  context.font = `bold ${SMALL_FONT}`;
  context.fillStyle = colours.panel;
  context.fillText("!", x - context.measureText("!").width / 2, y + 1);
}

/** Every leaf has a row to itself, so there is room beside it for what it has to say. */
function paintRemarks({ context, colours, tree }, node) {
  const { view } = node;
  const inside = node.folded ? tree.masked.filter(({ index }) => index > node.index && index < node.end) : [];
  const hidden = inside.reduce((sum, masked) => sum + masked.view.hidden, view.hidden);
  const time = tree.runningFor(node);
  const remarks = [
    [node.folded && counted(node.end - node.index - 1, "node"), colours.faint],
    [hidden > 0 && counted(hidden, "hidden failure"), colours.warning],
    [time !== null && duration(time), colours.running],
    [view.reason, view.look === "FAILURE" ? colours.failure : colours.text],
    [view.look === "RUNNING" && view.feedback, colours.faint],
    [!view.reason && !node.folded && portsOf(node), colours.faint],
  ];
  context.font = SMALL_FONT;
  let x = node.x + node.width + 12;
  for (const [remark, colour] of remarks.filter(([remark]) => remark)) {
    const text = shortened(remark, 90);
    context.fillStyle = colour;
    context.fillText(text, x, node.y + 1);
    x += context.measureText(text).width + 10;
  }
}

/** Bars without text. Many nodes share a pixel, so the ones that matter most are painted last. */
function paintOverview({ context, colours, shown, matches, selected, width }, camera, top, bottom) {
  const order = ["IDLE", "SKIPPED", "SUCCESS", "HALTED", "FAILURE", "warning", "RUNNING", "text"];
  const layers = Object.fromEntries(order.map((layer) => [layer, []]));
  const running = new Path2D();
  const screenY = (node) => camera.y + Math.min(bottom, Math.max(top, node.y)) * camera.ky;
  for (const node of shown) {
    if (node.parent && node.view.look === "RUNNING") {
      running.moveTo(camera.x + (node.x - GAP) * camera.kx, screenY(node.parent));
      running.lineTo(camera.x + node.x * camera.kx, screenY(node));
    }
    if (node.y < top || node.y > bottom) continue;
    const isMarked = matches.size > 0 ? matches.has(node) : node.view.hidden > 0;
    layers[node === selected ? "text" : isMarked ? "warning" : node.view.look].push(node);
  }
  stroke(context, running, colours.running, 1.5);
  order.forEach((layer, rank) => {
    const height = Math.max(BOX_HEIGHT * camera.ky, rank < order.indexOf("warning") ? 1 : 3);
    // By column, the row and the width of the last bar, so that no bar is painted twice.
    const rows = new Int32Array(width).fill(-1);
    const widths = new Float32Array(width);
    context.fillStyle = colours[layer];
    for (const node of layers[layer]) {
      const x = Math.round(camera.x + node.x * camera.kx);
      const y = Math.round(camera.y + node.y * camera.ky - height / 2);
      if (x >= width || (rows[x] === y && widths[x] >= node.width)) continue;
      rows[x] = y;
      widths[x] = node.width;
      context.fillRect(x, y, Math.max(1, node.width * camera.kx), height);
    }
  });
}
