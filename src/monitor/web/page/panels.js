// The header and the side panels.

import { SYMBOLS, byId, clock, counted, duration, element, setChildren, setText, shortened } from "./text.js";
import { ancestors, fullLabel } from "./tree.js";

const MAX_CARDS = 5;
const MAX_ENTRIES = 200;
const MAX_PATH = 5;

/** Shows the summary, or says plainly that the page is not showing the present. */
export function showHeader(summary, pastScene) {
  const verdict = pastScene ? "PAST" : summary.verdict;
  const past = pastScene && `At ${clock(pastScene.time)}${pastScene.message && `: ${pastScene.message}`}`;
  byId("verdict").className = verdict;
  setText(byId("verdict"), verdict);
  setText(byId("headline"), past ?? summary.headline);
  setText(byId("source"), summary.source);
  setText(byId("timing"), past ? `Now: ${summary.verdict}` : summary.timing);
  setChildren(
    byId("warnings"),
    summary.warnings.map((warning) => element("li", "", warning)),
  );
  document.body.classList.toggle("stale", verdict === "SILENT" || verdict === "OFFLINE");
  document.title = `${summary.verdict} · ${summary.source || "bt view"}`;
}

/** Fills the side panels. `query` filters the blackboard. */
export function showPanels(tree, selected, query) {
  setChildren(byId("deciding"), tree ? deciding(tree) : []);
  setChildren(byId("details"), selected ? details(tree, selected) : []);
  setChildren(byId("hidden"), tree ? hidden(tree) : []);
  setChildren(byId("blackboard"), tree ? blackboard(tree, query.trim().toLowerCase()) : []);
}

function path(node) {
  const steps = ancestors(node);
  const labels = steps.slice(-MAX_PATH).map((step) => shortened(step.label, 40));
  return (steps.length > MAX_PATH ? ["…", ...labels] : labels).join(" › ");
}

function card(node, tone, figure, ...lines) {
  const title = element("span", "title", element("span", "", fullLabel(node)), element("span", "look", figure));
  const button = element("button", `card ${tone}`, title, ...lines);
  button.dataset.node = node.index;
  return button;
}

function cards(heading, nodes, makeCard) {
  if (nodes.length === 0) return [];
  const more = nodes.length > MAX_CARDS && element("p", "faint", `and ${nodes.length - MAX_CARDS} more`);
  return [element("h2", "", heading), ...nodes.slice(0, MAX_CARDS).map(makeCard), more];
}

function deciding(tree) {
  const heading = tree.deciding[0]?.view.look === "FAILURE" ? "The failure began at" : "Waiting for";
  return cards(heading, tree.deciding, (node) => {
    const { look, reason, feedback } = node.view;
    const time = tree.runningFor(node);
    return card(
      node,
      look,
      time === null ? SYMBOLS[look] : duration(time),
      element("span", "", reason),
      element("span", "code", feedback),
      element("span", "faint", path(node)),
    );
  });
}

function hidden(tree) {
  const worstFirst = tree.masked.toSorted((a, b) => b.view.hidden - a.view.hidden);
  return cards("Hidden failures", worstFirst, (node) => {
    const { look, reason, hidden, hidden_by } = node.view;
    const by = tree.nodes[hidden_by] && element("span", "faint", `hidden by ${fullLabel(tree.nodes[hidden_by])}`);
    return card(node, "masked", `× ${hidden}`, look === "FAILURE" && element("span", "", reason), by);
  });
}

/** A list of names and values, without those whose value is `false`. */
function table(rows, className = "") {
  const kept = rows.filter(([, value]) => value !== false);
  const cells = kept.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]);
  return element("dl", className, ...cells);
}

/** The port's text, and the value of the blackboard entry that it names. */
function portValue(tree, node, text) {
  const [, root, key] = /^\{(@?)(.+)\}$/.exec(text) ?? [];
  const scope = root ? -1 : (ancestors(node).findLast((step) => step.kind === "SubTree")?.index ?? -1);
  const entry = tree.blackboard?.find((entry) => entry.scope === scope && entry.key === key);
  return entry ? `${text} = ${entry.value}` : text;
}

function details(tree, node) {
  const { status, look, reason, feedback, last, total, hidden } = node.view;
  const time = tree.runningFor(node);
  const facts = [
    ["Status", element("span", `look ${look}`, status === look ? look : `last ${look}`)],
    ["Reason", reason || false],
    ["Feedback", feedback !== "" && element("span", "code", feedback)],
    ["Running for", time !== null && duration(time)],
    ["Last took", last !== null && duration(last)],
    ["Time in all", (total > 0 || time !== null) && duration(total + (time ?? 0))],
    ["Hidden", hidden > 0 && counted(hidden, "failure")],
    ["Kind", `${node.kind}, line ${node.line}`],
    ["Under", path(node) || false],
  ];
  const ports = node.ports.slice(0, MAX_ENTRIES).map(({ key, value }) => [key, portValue(tree, node, value)]);
  return [
    element("h2", "", "Selected node"),
    element("h3", "", fullLabel(node)),
    table(facts),
    ...(ports.length > 0 ? [element("h3", "", "Ports"), table(ports, "code")] : []),
  ];
}

function blackboard(tree, query) {
  const heading = element("h2", "", "Blackboard");
  if (!tree.blackboard) return [heading, element("p", "faint", "Not known for this moment")];
  const entries = tree.blackboard.filter(({ key }) => key.toLowerCase().includes(query));
  const scopes = new Map();
  for (const { scope, key, value } of entries.slice(0, MAX_ENTRIES)) {
    if (!scopes.has(scope)) scopes.set(scope, []);
    scopes.get(scope).push([key, value]);
  }
  const boards = [...scopes].flatMap(([scope, rows]) => [
    scope >= 0 && element("h3", "", fullLabel(tree.nodes[scope])),
    table(rows, "code"),
  ]);
  const empty = query ? "No key matches the search" : "No entry has a value";
  const more = `and ${entries.length - MAX_ENTRIES} more; search for a key to see it`;
  const note = entries.length === 0 ? empty : entries.length > MAX_ENTRIES && more;
  return [heading, ...boards, note && element("p", "faint", note)];
}
