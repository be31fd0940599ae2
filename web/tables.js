// The tables: functions, their callers and callees, changes, and code.
import { Kind } from "./model.js";
import { amount, byId, make, percent, showChoice, signed } from "./format.js";

const MOST_FUNCTIONS = 200, MOST_NEIGHBOURS = 30, HOT_PERCENT = 5, INSTRUCTION = 0;

/** @typedef {{profile: import("./model.js").Profile, unit: string, all: number, chosen: number,
 *             choose: (name: number) => void}} TableContext */

/** @param {string} id @param {HTMLElement[]} headings @param {HTMLElement[]} rows */
function fill(id, headings, rows) {
  const head = make("thead", ""), body = make("tbody", "");
  head.appendChild(make("tr", "")).append(...headings);
  body.append(...rows);
  byId(id).replaceChildren(head, body);
  const first = rows.find((row) => row.getAttribute("aria-current") === "true") ?? rows[0];
  if (first?.hasAttribute("tabindex")) first.tabIndex = 0;
}

/** @param {number} part @param {number} whole */
function shareCell(part, whole) {
  const cell = make("td", percent(part, whole), "figure");
  cell.style.setProperty("--share", percent(part, whole));
  return cell;
}

/** A row that chooses its function. Tab reaches one row of a table, and the arrows the rest.
 * @param {TableContext} context @param {number} name @param {HTMLElement[]} figures */
function functionRow({ profile, chosen, choose }, name, figures) {
  const [text, file, kind, path] = profile.facts.names[name], row = make("tr", "");
  row.append(...figures, make("td", kind === Kind.inlined ? `${text} (inlined)` : text, "name"), make("td", file, "file"));
  row.title = path ? `${text} in ${path}` : text;
  row.tabIndex = -1;
  row.setAttribute("aria-current", String(name === chosen));
  row.onclick = () => choose(name);
  row.onkeydown = (event) => {
    const next = event.key === "ArrowDown" ? row.nextElementSibling : event.key === "ArrowUp" ? row.previousElementSibling : null;
    if (next instanceof HTMLElement) next.focus();
    if (event.key === "Enter") choose(name);
    if (next || event.key === "Enter") event.preventDefault();
  };
  return row;
}

/** @param {TableContext} context @param {import("./model.js").Weights} weights @param {number[]} names
 * @param {"self" | "total"} order @param {(order: "self" | "total") => void} reorder */
export function showFunctions(context, weights, names, order, reorder) {
  const headings = /** @type {const} */ (["self", "total"]).map((kind) => {
    const heading = make("th", "", "figure");
    showChoice(heading, [kind === "self" ? "Self" : "Total"], kind === order ? 0 : null, () => reorder(kind));
    return heading;
  });
  fill("functions", [...headings, make("th", "Cost", "figure"), make("th", "Function"), make("th", "In")],
    names.slice(0, MOST_FUNCTIONS).map((name) => functionRow(context, name, [
      shareCell(weights.self[name], context.all), shareCell(weights.total[name], context.all),
      make("td", amount(weights[order][name], context.unit), "figure")])));
}

/** @param {import("./model.js").Change} change @param {string} unit */
function changeCells(change, unit) {
  return [signed(amount(change.cost_after - change.cost_before, unit)), percent(change.baseline, 100),
    signed(percent(change.delta, 100)), change.change].map((text) => make("td", text, "figure"));
}

/** @param {import("./model.js").Change} change */
function changeClass(change) {
  return !change.significant ? "noise" : change.cost_after > change.cost_before ? "worse" : "better";
}

function changeHeadings() {
  return [...["Cost", "Baseline", "Delta", "Change"].map((text) => make("th", text, "figure")), make("th", "Function")];
}

/** @param {TableContext} context @param {import("./model.js").Change[]} changes */
export function showChanges(context, changes) {
  const numbers = new Map(context.profile.facts.names.map(([text], name) => [text, name]));
  const rows = changes.flatMap((change) => {
    const name = numbers.get(change.symbol);
    if (name === undefined) return [];
    const row = functionRow(context, name, changeCells(change, context.unit));
    row.className = changeClass(change);
    return [row];
  });
  fill("functions", changeHeadings(), rows);
}

/** These are not in the flame graph, so they cannot be chosen. @param {import("./model.js").Change[]} changes */
export function showWaitChanges(changes) {
  byId("waiting-box").hidden = false;
  fill("waiting", [...changeHeadings(), make("th", "Wait")], changes.map((change) => {
    const row = make("tr", "", changeClass(change));
    row.append(...changeCells(change, "time"), make("td", change.symbol, "name"), make("td", change.wait ?? "", "file"));
    return row;
  }));
}

/** @param {TableContext} context @param {import("./model.js").Weights} nodes */
export function showNeighbours(context, nodes) {
  const { callers, callees } = context.profile.neighbours(nodes, context.chosen);
  byId("chosen").textContent = context.profile.facts.names[context.chosen]?.[0] ?? "";
  for (const [id, heading, weights] of /** @type {const} */ ([["callers", "Called by", callers], ["callees", "Calls", callees]])) {
    const heaviest = [...weights].sort((a, b) => b[1] - a[1]).slice(0, MOST_NEIGHBOURS);
    byId(id).hidden = !heaviest.length;
    fill(id, [make("th", "Total", "figure"), make("th", heading), make("th", "")],
      heaviest.map(([name, weight]) => functionRow(context, name, [shareCell(weight, context.all)])));
  }
}

/** @param {import("./model.js").CodeRow} line @param {number} columns @param {boolean} isAssembly */
function codeRow(line, columns, isAssembly) {
  const [kind, text, ...shares] = line ?? [-1, "⋯"];
  const row = make("tr", "", Math.max(...shares) >= HOT_PERCENT ? "hot" : isAssembly && kind !== INSTRUCTION ? "aside" : "");
  for (let i = 0; i < columns; i++) row.append(make("td", shares[i] ? percent(shares[i], 100) : "", "figure"));
  row.append(make("td", text));
  return row;
}

/** @param {import("./model.js").Facts} facts @param {number} name @param {"source" | "assembly"} [wanted] */
export function showCode(facts, name, wanted = "source") {
  const [text, file, , path] = facts.names[name] ?? [];
  const code = facts.code?.find((one) => one.name === text && one.dso === file && one.path === path);
  const kinds = /** @type {const} */ (["source", "assembly"]).filter((kind) => code?.[kind]);
  const kind = kinds.includes(wanted) && (wanted === "assembly" || !code?.problems?.length) ? wanted : kinds.at(-1);
  const events = code?.events ?? [], lines = (kind && code?.[kind]) || [];
  const rows = lines.map((line) => codeRow(line, events.length, kind === "assembly"));
  byId("code-note").textContent = code
    ? [code.note, ...(code.problems ?? [])].filter(Boolean).join(" ") || "Shares are of the function, over the whole recording."
    : "The page has the code of the hottest functions. 'ferv annotate' shows any other.";
  showChoice(byId("code-kinds"), kinds.map((one) => (one === "source" ? "Source" : "Assembly")), kind ? kinds.indexOf(kind) : null,
    (index) => showCode(facts, name, kinds[index]));
  fill("code", events.map((event) => make("th", event, "figure")), rows);
  const shares = lines.map((line) => Number(line?.[code?.path ? 3 : 2] ?? 0)), box = byId("code").parentElement;
  box?.scrollTo(0, (rows[shares.indexOf(Math.max(...shares))]?.offsetTop ?? 0) - box.clientHeight / 2);
}
