// Polls the server, and connects the controls to the diagram, the panels and the timeline.

import { Diagram } from "./diagram.js";
import { showHeader, showPanels } from "./panels.js";
import { byId, setText } from "./text.js";
import { Timeline } from "./timeline.js";
import { Tree } from "./tree.js";

const POLL_MS = 100;
const RETRY_MS = 1000;
const TIMEOUT_MS = 10_000;
/** The running node may change on every tick, and a camera that kept up could not be watched. */
const FOLLOW_MS = 700;

/** What the page has and wants, as `/api/frame` takes it. */
const wish = { epoch: null, revision: null, at: null };
let tree = null;
let isFollowing = true;
let followedAt = -Infinity;
let found = [];
let foundIndex = 0;
let wake = () => {};

/** Exported so that tests can find a node on the canvas. */
export const diagram = new Diagram(byId("diagram"), { onSelect: select, onSteer: () => setFollowing(false) });

const timeline = new Timeline((number, node) => {
  wish.at = number;
  followedAt = -Infinity;
  if (node !== undefined) select(tree.nodes[node]);
  if (number === null) setFollowing(true);
  wake();
});

function setFollowing(on) {
  isFollowing = on;
  byId("follow").setAttribute("aria-pressed", on);
}

function follow() {
  if (!isFollowing || !tree?.deciding[0] || performance.now() - followedAt < FOLLOW_MS) return;
  followedAt = performance.now();
  diagram.bringIntoView(tree.deciding[0]);
}

function refresh() {
  showPanels(tree, diagram.selected, byId("search").value);
  diagram.repaint();
}

function select(node) {
  diagram.selected = node;
  if (node) {
    setFollowing(false);
    diagram.bringIntoView(node);
  }
  refresh();
}

function search() {
  found = tree?.search(byId("search").value) ?? [];
  diagram.matches = new Set(found);
  showMatch(0);
}

function showMatch(index) {
  foundIndex = (index + found.length) % Math.max(1, found.length);
  const count = found.length > 0 ? `${foundIndex + 1} of ${found.length}` : "No node matches";
  setText(byId("matches"), byId("search").value.trim() ? count : "");
  select(found[foundIndex] ?? diagram.selected);
}

/** Takes in a new epoch, and says whether it brought another tree. */
function begin(frame) {
  Object.assign(wish, { epoch: frame.epoch, at: null });
  // A restart or a bag's next lap has the same nodes, and should keep the camera and the folds.
  const shape = JSON.stringify(frame.tree);
  if (tree?.shape === shape) return false;
  tree = frame.tree && Object.assign(new Tree(frame.tree), { shape });
  diagram.setTree(tree);
  return true;
}

function show(frame) {
  const isNewTree = frame.epoch !== wish.epoch && begin(frame);
  wish.revision = frame.scene?.revision ?? null;
  tree?.show(frame.scene);
  showHeader(frame.summary, frame.scene?.revision === null ? frame.scene : null);
  timeline.show(frame.epoch, tree, frame.timeline);
  if (isNewTree && tree) {
    setFollowing(true);
    diagram.frame(tree.nodes[0]);
    followedAt = -Infinity;
    search();
  }
  follow();
  refresh();
}

async function fetchFrame() {
  const query = new URLSearchParams(Object.entries(wish).filter(([, value]) => value !== null));
  try {
    const response = await fetch(`api/frame?${query}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

async function poll() {
  for (;;) {
    const asked = wish.at;
    const frame = await fetchFrame();
    // The user has moved the slider meanwhile, and this answer would pull it back.
    if (wish.at !== asked) continue;
    if (frame) show(frame);
    else {
      const headline = "bt view does not answer. What is shown is out of date.";
      showHeader({ verdict: "OFFLINE", headline, source: "", timing: "", warnings: [] }, null);
    }
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, frame && wish.at === null ? POLL_MS : RETRY_MS);
    });
  }
}

function refold(change) {
  if (!tree) return;
  change();
  diagram.layOut();
  diagram.frame(tree.deciding[0] ?? tree.nodes[0]);
}

byId("search").addEventListener("input", search);
byId("search").addEventListener("keydown", ({ key, shiftKey }) => {
  if (key === "Enter") showMatch(foundIndex + (shiftKey ? -1 : 1));
});
byId("follow").addEventListener("click", () => {
  setFollowing(!isFollowing);
  followedAt = -Infinity;
  follow();
});
byId("fit").addEventListener("click", () => {
  setFollowing(false);
  diagram.fit();
});
byId("fold").addEventListener("click", () => refold(() => tree.foldSubtrees()));
byId("unfold").addEventListener("click", () => refold(() => tree.unfoldAll()));
document.querySelector("aside").addEventListener("click", ({ target }) => {
  const card = target.closest(".card");
  if (card) select(tree.nodes[card.dataset.node]);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").select();
});

poll();
