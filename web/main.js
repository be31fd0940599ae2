// Holds what the reader has chosen, and has the views show it.
import { Kind, Profile } from "./model.js";
import { amount, byId, isDark, make, percent, showChoice } from "./format.js";
import { Flame } from "./flame.js";
import { Timeline } from "./timeline.js";
import { showChanges, showCode, showFunctions, showNeighbours, showWaitChanges } from "./tables.js";

/** @param {string} label @param {string} text */
function showFigure(label, text) {
  byId("figures").appendChild(make("div", "")).append(make("dt", label), make("dd", text));
}

/** @param {import("./model.js").Facts} facts */
function showSummary({ summary, foldedBelow }) {
  const times = { wall: summary.wall_seconds, user: summary.user_seconds, kernel: summary.kernel_seconds,
    "all blocked": summary.all_blocked_seconds };
  byId("verdict").textContent = summary.explanation;
  for (const [label, seconds] of Object.entries(times)) {
    if (seconds) showFigure(label, amount(seconds * 1e9, "time"));
  }
  if (summary.whole_stacks_percent !== undefined) showFigure("whole stacks", `${summary.whole_stacks_percent.toFixed(1)}%`);
  if (summary.completed_stacks_percent) showFigure("completed stacks", `${summary.completed_stacks_percent.toFixed(1)}%`);
  if (summary.parts) {
    showFigure(summary.parts[0].time_percent === null ? "by kind of core" : "CPU time by kind of core",
      summary.parts.map((part) => `${(part.time_percent ?? part.percent).toFixed(1)}% ${part.pmu}`).join(", "));
  }
  const folded = `To keep this page small, the middles of stacks below ${(100 * foldedBelow).toPrecision(2)}% are ` +
    "[smaller calls]. Self is exact, but Total and the callers leave those out.";
  for (const text of [...summary.warnings, ...(foldedBelow ? [folded] : [])]) byId("warnings").append(make("li", text));
}

class Page {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.facts = profile.facts;
    /** @type {import("./model.js").Scope} */
    this.scope = { event: this.facts.difference ? 1 : 0, lane: null, range: null };
    /** @type {"self" | "total"} */
    this.order = "self";
    this.chosen = -1;
    this.isInverted = false;
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.input = this.weigh();
    this.flame = new Flame(profile, this.input, (name) => this.choose(name));
    this.timeline = this.facts.difference ? null : new Timeline(profile, this.scope, () => this.update());
    byId("threads").hidden = byId("code-box").hidden = !this.timeline;
    if (!this.timeline) byId("legend").textContent = "Red grew, blue shrank, and grey is within noise.";
    this.listen();
  }

  listen() {
    this.search.oninput = () => this.show();
    byId("invert").onclick = () => {
      this.isInverted = !this.isInverted;
      this.update();
    };
    byId("clear").onclick = () => {
      this.scope.lane = this.scope.range = null;
      this.update();
    };
    byId("theme").onclick = () => {
      document.documentElement.dataset.theme = isDark() ? "light" : "dark";
      this.draw();
    };
    window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
    document.onkeydown = (event) => this.press(event);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    /** @type {Record<string, () => void>} */
    const keys = {
      "/": () => this.search.focus(),
      i: () => byId("invert").click(),
      t: () => byId("theme").click(),
      e: () => this.setEvent((this.scope.event + 1) % this.facts.events.length),
    };
    if (event.target === this.search || event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  }

  /** @param {number} event */
  setEvent(event) {
    this.scope.event = event;
    this.chosen = -1;
    this.update();
  }

  weigh() {
    const { event } = this.scope, other = this.facts.difference ? this.profile.weigh({ ...this.scope, event: 1 - event }) : null;
    return { weights: this.profile.weigh(this.scope), other, event, isInverted: this.isInverted };
  }

  update() {
    this.flame.setInput((this.input = this.weigh()));
    this.show();
  }

  draw() {
    this.flame.draw();
    this.timeline?.draw();
  }

  show() {
    const word = this.search.value.toLowerCase(), { weights } = this.input;
    const matches = (this.flame.matches = word ? this.facts.names.map(([text]) => text.toLowerCase().includes(word)) : null);
    byId("matched").textContent = matches && `${percent(this.profile.weightThrough(weights, matches), weights.total[0])} match`;
    byId("invert").setAttribute("aria-pressed", String(this.isInverted));
    showChoice(byId("events"), this.facts.events.map(({ name }) => name), this.scope.event, (event) => this.setEvent(event));
    this.showScope();
    this.draw();
    this.showTables();
  }

  showScope() {
    const { lane, range, event } = this.scope, { span, steps, lanes, events } = this.facts;
    const parts = [events[event] ? amount(this.input.weights.total[0], events[event].unit) : "no samples"];
    if (events[event]?.unit === "count") parts[0] += ` ${events[event].counted}`;
    if (lane !== null) parts.push(`in ${lanes[lane]}`);
    if (range) parts.push(`from ${amount((span * range[0]) / steps, "time")} to ${amount((span * (range[1] + 1)) / steps, "time")}`);
    byId("clear").hidden = parts.length === 1;
    if (parts.length === 1 && events[event] && events[event].counted !== "samples") {
      parts.push(`in ${amount(events[event].samples, "count")} samples`);
    }
    byId("scope").textContent = parts.join(" ");
  }

  showTables() {
    const weights = this.profile.byName(this.input.weights), { matches } = this.flame, word = this.search.value.toLowerCase();
    const names = [...this.facts.names.keys()]
      .filter((name) => weights.total[name] && this.facts.names[name][2] < Kind.thread && (!matches || matches[name]))
      .sort((a, b) => weights[this.order][b] - weights[this.order][a] || weights.total[b] - weights.total[a]);
    if (this.chosen < 0) this.chosen = names[0] ?? -1;
    const context = { profile: this.profile, unit: this.facts.events[this.scope.event]?.unit, all: this.input.weights.total[0],
      chosen: this.chosen, choose: (/** @type {number} */ name) => this.choose(name) };
    if (this.facts.difference) {
      const { rows, waiting } = this.facts.difference;
      const found = (/** @type {import("./model.js").Change} */ row) => row.symbol.toLowerCase().includes(word);
      showChanges(context, rows.filter(found));
      if (waiting) showWaitChanges(waiting.rows.filter(found));
    } else {
      showFunctions(context, weights, names, this.order, (order) => {
        this.order = order;
        this.showTables();
        byId("functions").querySelectorAll("button")[order === "self" ? 0 : 1].focus();
      });
    }
    showNeighbours(context, this.input.weights);
    showCode(this.facts, this.chosen);
  }

  /** The tables are made anew, so the focus is put back. @param {number} name */
  choose(name) {
    const table = document.activeElement?.closest("table");
    this.chosen = name;
    this.showTables();
    const row = (table?.hidden ? byId("functions") : table)?.querySelector("tr[tabindex='0']");
    if (row instanceof HTMLElement) row.focus();
  }
}

const loaded = await Profile.load(byId("facts").textContent ?? "", byId("numbers").textContent ?? "");
showSummary(loaded.facts);
new Page(loaded).show();
document.body.dataset.drawn = String(Math.round(performance.now()));
