// The flame graph. Only boxes wide enough to see are ever worked out.
import { Kind } from "./model.js";
import { amount, byId, isDark, percent, prepare, signed } from "./format.js";

const ROW = 19, NARROWEST = 0.4, LETTER = 7.25;
/** Hue, saturation and lightness, by kind. */
const TINTS = [[27, 88, 70], [140, 32, 68], [42, 85, 74], [212, 68, 76], [40, 6, 80], [40, 6, 80]];

/**
 * Paths that agree so far. `cursors` are pairs: where a path now is, and the node that it is weighed by.
 * @typedef {{name: number, weight: number, other: number, parent: Branch | null, depth: number,
 *            cursors: number[], children?: Branch[]}} Branch
 * @typedef {{weights: import("./model.js").Weights, other: import("./model.js").Weights | null,
 *            event: number, isInverted: boolean}} FlameInput `other` is the other side of a comparison
 */

export class Flame {
  /** @param {import("./model.js").Profile} profile @param {FlameInput} input @param {(name: number) => void} choose */
  constructor(profile, input, choose) {
    this.profile = profile;
    this.choose = choose;
    this.input = input;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame"));
    this.root = this.zoom = this.cursor = this.rootOf(input);
    /** @type {{branch: Branch, x: number, width: number}[]} */
    this.boxes = [];
    /** @type {boolean[] | null} */
    this.matches = null;
    this.canvas.onmousemove = (event) => this.describe(this.branchAt(event) ?? this.cursor);
    this.canvas.onmouseleave = () => this.describe(this.cursor);
    this.canvas.onclick = (event) => this.zoomTo(this.branchAt(event) ?? this.zoom);
    this.canvas.onkeydown = (event) => this.press(event);
    byId("flame-box").onscroll = () => this.paint();
    byId("unzoom").onclick = () => this.zoomTo(this.root);
  }

  /** @param {FlameInput} input @returns {Branch} */
  rootOf({ weights, other, isInverted }) {
    const cursors = isInverted ? [] : [0, 0];
    for (let node = 1; isInverted && node < weights.self.length; node++) {
      if (weights.self[node] || other?.self[node]) cursors.push(node, node);
    }
    return { name: -1, weight: weights.total[0], other: other?.total[0] ?? 0, parent: null, depth: 0, cursors };
  }

  /** Shows other weights, and keeps the zoom as far as they have its path. @param {FlameInput} input */
  setInput(input) {
    const path = [];
    for (let branch = this.zoom; branch.parent; branch = branch.parent) path.unshift(branch.name);
    if (input.isInverted !== this.input.isInverted) path.length = 0;
    this.input = input;
    this.root = this.zoom = this.rootOf(input);
    for (const name of path) {
      const child = this.childrenOf(this.zoom).find((branch) => branch.name === name);
      if (!child) break;
      this.zoom = child;
    }
    this.cursor = this.zoom;
  }

  /** The heaviest first. @param {Branch} branch */
  childrenOf(branch) {
    if (branch.children) return branch.children;
    const { weights, other, isInverted } = this.input, { parents, names, firstChild, nextSibling } = this.profile;
    const kind = isInverted ? "self" : "total";
    /** @type {Map<number, Branch>} */
    const children = new Map();
    /** @param {number} node @param {number} source */
    const add = (node, source) => {
      const child = children.get(names[node]) ??
        { name: names[node], weight: 0, other: 0, parent: branch, depth: branch.depth + 1, cursors: [] };
      children.set(child.name, child);
      child.weight += weights[kind][source];
      child.other += other?.[kind][source] ?? 0;
      child.cursors.push(node, source);
    };
    for (let i = 0; i < branch.cursors.length; i += 2) {
      const node = branch.cursors[i], above = branch.parent ? parents[node] : node;
      if (isInverted && above) add(above, branch.cursors[i + 1]);
      for (let child = isInverted ? 0 : firstChild[node]; child; child = nextSibling[child]) add(child, child);
    }
    branch.children = [...children.values()].filter((child) => child.weight).sort((a, b) => b.weight - a.weight);
    return branch.children;
  }

  draw() {
    const width = this.canvas.clientWidth;
    this.boxes = [{ branch: this.zoom, x: 0, width }];
    for (let i = 0; i < this.boxes.length; i++) {
      let x = this.boxes[i].x;
      for (const branch of this.childrenOf(this.boxes[i].branch)) {
        const box = { branch, x, width: (width * branch.weight) / this.zoom.weight };
        if (box.width < NARROWEST) break;
        this.boxes.push(box);
        x += box.width;
      }
    }
    byId("flame-room").style.height = `${(this.boxes[this.boxes.length - 1].branch.depth + 1) * ROW}px`;
    for (let branch = this.zoom.parent; branch; branch = branch.parent) this.boxes.push({ branch, x: 0, width });
    byId("unzoom").hidden = this.zoom === this.root;
    this.paint();
    this.describe(this.cursor);
  }

  /** From before to after. @param {Branch} branch */
  changeOf(branch) {
    return (branch.weight - branch.other) * (this.input.event ? 1 : -1);
  }

  /** Grey unless the change is beyond three standard errors. @param {Branch} branch */
  tintOfChange(branch) {
    const period = Math.max(...this.profile.facts.events.map((event) => event.total / event.samples));
    const change = this.changeOf(branch), size = Math.abs(change) / Math.max(branch.weight, branch.other);
    if (Math.abs(change) < 3 * Math.sqrt((branch.weight + branch.other) * period)) return TINTS[Kind.gap];
    return [change > 0 ? 8 : 212, 85, 85 - 23 * Math.min(3 * size, 1)];
  }

  /** @param {Branch} branch @param {boolean} dark */
  colourOf(branch, dark) {
    const [text, , kind] = this.profile.facts.names[branch.name] ?? ["", "", Kind.gap];
    const spread = this.input.other || kind >= Kind.thread ? 0 : ((text.length * 7 + text.charCodeAt(text.length >> 1)) % 13) - 6;
    let [hue, saturation, lightness] = this.input.other ? this.tintOfChange(branch) : TINTS[kind];
    if (this.matches) [hue, saturation, lightness] = this.matches[branch.name] ? [300, 70, 74] : [hue, saturation / 3, 84];
    if (dark) [saturation, lightness] = [saturation * 0.72, 87 - lightness * 0.75];
    return `hsl(${hue + spread} ${saturation}% ${lightness + spread / 3}% / ${branch.depth < this.zoom.depth ? 0.5 : 1})`;
  }

  paint() {
    const { scrollTop, clientHeight } = byId("flame-box"), dark = isDark();
    const context = prepare(this.canvas, Math.min(clientHeight, byId("flame-room").clientHeight));
    context.font = `12px ${getComputedStyle(byId("status")).fontFamily}`;
    for (const { branch, x, width } of this.boxes) {
      const y = branch.depth * ROW - scrollTop, room = Math.floor((width - 7) / LETTER), text = this.nameOf(branch);
      if (y < -ROW || y > clientHeight) continue;
      context.fillStyle = this.colourOf(branch, dark);
      context.fillRect(x, y, width - Math.min(1, width / 4), ROW - 1);
      context.strokeStyle = context.fillStyle = dark ? "#f4f2ee" : "#1c1512";
      if (room > 2) context.fillText(text.length > room ? `${text.slice(0, room - 1)}…` : text, x + 4, y + ROW - 6);
      if (branch === this.cursor && branch.parent) context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 1), ROW - 2);
    }
  }

  /** @param {Branch} branch */
  nameOf(branch) {
    return branch.parent ? this.profile.facts.names[branch.name][0] : "all";
  }

  /** @param {Branch} branch */
  describe(branch) {
    const { unit } = this.profile.facts.events[this.input.event] ?? { unit: "count" };
    const [, file, kind] = this.profile.facts.names[branch.name] ?? [];
    const parts = [percent(branch.weight, this.root.weight), amount(branch.weight, unit)];
    if (this.input.other) parts.push(`change ${signed(amount(this.changeOf(branch), unit))}`);
    parts.push(`${this.nameOf(branch)}${kind === Kind.inlined ? " (inlined)" : ""}${file ? ` in ${file}` : ""}`);
    byId("status").textContent = this.canvas.title = parts.join(" · ");
  }

  /** @param {MouseEvent} event */
  branchAt({ offsetX, offsetY }) {
    const depth = Math.floor((offsetY + byId("flame-box").scrollTop) / ROW);
    return this.boxes.find(({ branch, x, width }) => branch.depth === depth && offsetX >= x && offsetX < x + width)?.branch;
  }

  /** @param {Branch} branch */
  zoomTo(branch) {
    this.zoom = this.cursor = branch;
    this.draw();
    if (branch.parent) this.choose(branch.name);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const row = this.boxes.filter((box) => box.branch.depth === this.cursor.depth).map((box) => box.branch);
    const below = this.childrenOf(this.cursor)[0], place = row.indexOf(this.cursor), box = byId("flame-box");
    /** @type {Record<string, Branch | null | undefined>} */
    const moves = {
      ArrowUp: this.cursor.parent,
      ArrowDown: this.boxes.some(({ branch }) => branch === below) ? below : null,
      ArrowLeft: row[place - 1],
      ArrowRight: row[place + 1],
    };
    if (event.key === "Enter" || event.key === "Escape") this.zoomTo(event.key === "Enter" ? this.cursor : this.root);
    else if (event.key in moves) this.cursor = moves[event.key] ?? this.cursor;
    else return;
    event.preventDefault();
    const y = this.cursor.depth * ROW;
    box.scrollTop = Math.min(y, Math.max(box.scrollTop, y + ROW - box.clientHeight));
    this.paint();
    this.describe(this.cursor);
  }
}
