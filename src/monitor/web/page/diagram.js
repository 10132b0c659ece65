// The drawing of the tree: its layout, the camera, and what the pointer and the keys do to them.

import { BOX_HEIGHT, GAP, HANDLE_RADIUS, ROW, boxWidth, paint, readColours } from "./paint.js";

const MARGIN = 24;
/** Room kept to the right of a leaf for its reason. */
const REMARK_WIDTH = 260;
/** A tree that would have to be smaller than this to fit is shown in part. */
const READABLE_SCALE = 0.75;

export class Diagram {
  /** `onSelect(node)` reports a choice of a node or of none, and `onSteer()` that the user took the camera. */
  constructor(canvas, { onSelect, onSteer }) {
    Object.assign(this, { canvas, onSelect, onSteer, context: canvas.getContext("2d"), colours: readColours() });
    this.zoom = d3
      .zoom()
      .scaleExtent([1e-5, 3])
      .clickDistance(4)
      .constrain((transform) => this.#constrain(transform))
      .on("zoom", ({ sourceEvent }) => {
        if (sourceEvent) onSteer();
        this.repaint();
      });
    this.surface = d3.select(canvas).call(this.zoom).on("dblclick.zoom", null);
    canvas.addEventListener("click", (event) => this.#click(event));
    canvas.addEventListener("keydown", (event) => this.#key(event));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.colours = readColours();
      this.repaint();
    });
    new ResizeObserver(() => this.#resize()).observe(canvas);
    this.setTree(null);
    this.#resize();
  }

  setTree(tree) {
    Object.assign(this, { tree, selected: null, matches: new Set() });
    this.layOut();
  }

  /** Places the nodes that are not folded away. `anchor` stays where it is on the screen. */
  layOut(anchor) {
    const before = anchor?.y;
    this.shown = [];
    this.extent = { width: 1, height: 1 };
    if (this.tree) {
      const root = d3.hierarchy(this.tree.nodes[0], (node) => (node.folded ? null : node.children));
      const rows = d3
        .cluster()
        .nodeSize([ROW, 1])
        .separation((a, b) => (a.parent === b.parent ? 1 : 1.2));
      // D3 gives the rows. Each branch has rows of its own, so its columns can be as narrow as its names.
      rows(root).eachBefore(({ data: node, x }) => {
        node.y = x;
        node.x = node.parent ? node.parent.x + node.parent.width + GAP : 0;
        node.width ??= boxWidth(node);
        this.shown.push(node);
      });
      const top = this.shown.reduce((least, node) => Math.min(least, node.y), 0) - ROW / 2;
      for (const node of this.shown) {
        node.y -= top;
        this.extent.width = Math.max(this.extent.width, node.x + node.width + REMARK_WIDTH);
        this.extent.height = Math.max(this.extent.height, node.y + ROW / 2);
      }
    }
    if (anchor) this.surface.call(this.zoom.translateBy, 0, before - anchor.y);
    this.repaint();
  }

  repaint() {
    this.pendingFrame ??= requestAnimationFrame(() => {
      this.pendingFrame = null;
      paint(this, this.camera);
    });
  }

  /** A large tree is far taller than wide, so zooming far out squeezes only its rows. */
  get camera() {
    const { x, y, k } = d3.zoomTransform(this.canvas);
    return { x, y, kx: Math.max(k, this.#leastScaleAcross), ky: k };
  }

  /** Shows all of the tree. */
  fit() {
    const k = this.#fittingScale;
    this.#look(k, (this.width - this.extent.width * k) / 2, (this.height - this.extent.height * k) / 2);
  }

  /** Shows all of the tree if it can be read so, and otherwise its part around `node`. */
  frame(node) {
    if (this.#fittingScale >= READABLE_SCALE) return this.fit();
    const k = Math.max(READABLE_SCALE, Math.min(1, (this.width - 2 * MARGIN) / this.extent.width));
    const x = Math.min(MARGIN, this.width - (node.x + node.width + REMARK_WIDTH) * k);
    this.#look(k, Math.max(x, MARGIN - node.x * k), this.height / 2 - node.y * k);
  }

  /** Unfolds the way to the node, and moves the camera if the node cannot be read from where it is. */
  bringIntoView(node) {
    if (this.tree.reveal(node)) this.layOut();
    const { x, y, kx, ky } = this.camera;
    const [left, middle] = [x + node.x * kx, y + node.y * ky];
    const isInside = left >= 0 && left + node.width * kx <= this.width && middle > ROW && middle < this.height - ROW;
    if (!isInside || ky < READABLE_SCALE) this.frame(node);
  }

  get #fittingScale() {
    const { width, height } = this.extent;
    return Math.max(1e-5, Math.min(1.15, (this.width - 2 * MARGIN) / width, (this.height - MARGIN) / height));
  }

  get #leastScaleAcross() {
    return Math.min(0.4, Math.max(1, this.width - 2 * MARGIN) / this.extent.width);
  }

  #constrain(transform) {
    const least = this.#leastScaleAcross;
    if (transform.k >= least) return transform;
    return d3.zoomIdentity.translate((this.width - this.extent.width * least) / 2, transform.y).scale(transform.k);
  }

  #look(k, x, y) {
    this.surface.call(this.zoom.transform, this.#constrain(d3.zoomIdentity.translate(x, y).scale(k)));
  }

  #resize() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    paint(this, this.camera);
  }

  #toggle(node) {
    if (node.children.length === 0) return;
    node.folded = !node.folded;
    this.onSteer();
    this.layOut(node);
  }

  #click({ offsetX, offsetY, detail: clicks }) {
    const camera = this.camera;
    const [x, y] = [(offsetX - camera.x) / camera.kx, (offsetY - camera.y) / camera.ky];
    const reach = HANDLE_RADIUS + 3;
    const halfHeight = Math.max(BOX_HEIGHT / 2, 2 / camera.ky);
    const node = this.shown.find((n) => Math.abs(y - n.y) <= halfHeight && x >= n.x && x <= n.x + n.width + reach);
    const isOnHandle = node?.children.length > 0 && x >= node.x + node.width - reach;
    if (node && (isOnHandle || clicks === 2)) this.#toggle(node);
    else this.onSelect(node ?? null);
  }

  #key(event) {
    if (!this.tree) return;
    const node = this.selected ?? this.tree.deciding[0] ?? this.tree.nodes[0];
    const siblings = node.parent?.children ?? [node];
    const moves = {
      ArrowLeft: node.parent,
      ArrowRight: node.children[0],
      ArrowUp: siblings[siblings.indexOf(node) - 1],
      ArrowDown: siblings[siblings.indexOf(node) + 1],
    };
    if (event.key === "Enter") this.#toggle(node);
    else if (event.key in moves) this.onSelect(moves[event.key] ?? node);
    else return;
    event.preventDefault();
  }
}
