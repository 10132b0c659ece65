// The page's copy of the tree: its shape, what each node shows, and which nodes are folded.

const BLANK = { status: "IDLE", look: "IDLE", reason: "", feedback: "", since: null, last: null, total: 0, hidden: 0 };

/** A tree with more nodes than this starts with its subtrees folded. */
const FOLD_ABOVE = 60;

export class Tree {
  /** `nodes` are in document order, so a node's descendants are those from it up to its `end`. */
  constructor(nodes) {
    this.nodes = nodes.map((node, index) => ({
      ...node,
      index,
      end: index + 1,
      children: [],
      label: node.name || node.id,
      view: BLANK,
      folded: false,
    }));
    for (const node of this.nodes) {
      node.parent = this.nodes[node.parent] ?? null;
      node.parent?.children.push(node);
    }
    for (const node of this.nodes.toReversed()) node.end = node.children.at(-1)?.end ?? node.end;
    this.time = 0;
    this.deciding = [];
    this.masked = [];
    this.blackboard = null;
    if (nodes.length > FOLD_ABOVE) this.foldSubtrees();
  }

  /** Takes in a scene from the server. */
  show(scene) {
    if (scene.whole) for (const node of this.nodes) node.view = BLANK;
    for (const [index, view] of scene.nodes) this.nodes[index].view = view;
    if (scene.whole || scene.blackboard) this.blackboard = scene.blackboard;
    this.time = scene.time;
    this.deciding = scene.deciding.map((index) => this.nodes[index]);
    this.masked = this.nodes.filter((node) => node.view.hidden > 0);
  }

  /** Folds each subtree that is not running. A tree without subtrees has the root's branches folded. */
  foldSubtrees() {
    const subtrees = this.nodes.filter((node) => node.kind === "SubTree" && node.parent);
    for (const node of subtrees.length > 0 ? subtrees : this.nodes[0].children) {
      node.folded = node.children.length > 0 && node.view.look !== "RUNNING";
    }
  }

  unfoldAll() {
    for (const node of this.nodes) node.folded = false;
  }

  /** Unfolds the node's ancestors, and says whether any was folded. */
  reveal(node) {
    const folded = ancestors(node).filter((ancestor) => ancestor.folded);
    for (const ancestor of folded) ancestor.folded = false;
    return folded.length > 0;
  }

  /** The nodes that have `query` in their name, their ID or a port. */
  search(query) {
    const wanted = query.trim().toLowerCase();
    if (!wanted) return [];
    return this.nodes.filter((node) => {
      node.searched ??= `${node.name}\n${node.id}\n${portsOf(node)}`.toLowerCase();
      return node.searched.includes(wanted);
    });
  }

  /** How long the node has been running, or null. */
  runningFor({ view }) {
    return view.look === "RUNNING" && view.since !== null ? this.time - view.since : null;
  }
}

/** From the root down to the node's parent. */
export function ancestors(node) {
  const found = [];
  for (let step = node.parent; step; step = step.parent) found.push(step);
  return found.reverse();
}

export const portsOf = (node) => node.ports.map(({ key, value }) => `${key}=${value}`).join("  ");

export const fullLabel = (node) => (node.label === node.id ? node.id : `${node.label} (${node.id})`);
