// The page's data, as src/view/html/page.c writes it, and the sums that the views ask for.

/** The kinds of name, as in src/analysis/stacks/name_tree.h. */
export const Kind = { user: 0, kernel: 1, inlined: 2, wait: 3, thread: 4, gap: 5 };

/**
 * @typedef {{name: string, counted: string, unit: string, total: number, samples: number}} ProfileEvent
 * @typedef {[number, string, ...number[]] | null} CodeRow
 * @typedef {{name: string, dso: string, note: string | null, problems?: string[], events?: string[],
 *            path?: string, assembly?: CodeRow[], source?: CodeRow[]}} Code
 * @typedef {{symbol: string, baseline: number, delta: number, cost_before: number, cost_after: number,
 *            significant: boolean, change: string, wait?: string | null}} Change
 * @typedef {{explanation: string | null, warnings: string[], wall_seconds?: number | null,
 *            user_seconds?: number | null, kernel_seconds?: number | null,
 *            all_blocked_seconds?: number | null, whole_stacks_percent?: number, completed_stacks_percent?: number,
 *            parts?: {pmu: string, percent: number, time_percent: number | null}[]}} Summary
 * @typedef {{name: string, count: number, spans: [number, number, number][]}} Marks each a lane, a start and a length
 * @typedef {{summary: Summary, code?: Code[], marks?: Marks[], difference?: {rows: Change[], waiting?: {rows: Change[]}},
 *            span: number, steps: number, foldedBelow: number, events: ProfileEvent[], lanes: string[],
 *            names: [string, string, number, string?][]}} Facts
 * @typedef {{event: number, lane: number, step: number, first: number, end: number}} Run cells that lie together
 * @typedef {{event: number, lane: number | null, range: [number, number] | null}} Scope
 * @typedef {{self: Float64Array, total: Float64Array}} Weights by node, or by name
 */

/** @param {string} text gzip, in base 64 */
async function unpack(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @param {Uint8Array} bytes */
function readNumbers(bytes) {
  let at = 0;
  const next = () => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      if (!(bytes[at++] & 128)) return value;
    }
  };
  const parents = new Int32Array(next()), names = new Int32Array(parents.length).fill(-1);
  for (let i = 1; i < parents.length; i++) parents[i] = i - next();
  for (let i = 1; i < parents.length; i++) names[i] = next();
  const cellNodes = new Int32Array(next()), cellWeights = new Float64Array(cellNodes.length);
  /** @type {Run[]} */
  const runs = [];
  for (let i = 0; i < cellNodes.length; i++) {
    const distance = next();
    if (!distance) runs.push({ event: next(), lane: next(), step: next(), first: i, end: i });
    cellNodes[i] = distance ? cellNodes[i - 1] + distance : next();
    runs[runs.length - 1].end = i + 1;
  }
  for (let i = 0; i < cellNodes.length; i++) cellWeights[i] = next();
  return { parents, names, cellNodes, cellWeights, runs };
}

export class Profile {
  /** @param {string} facts @param {string} numbers */
  static async load(facts, numbers) {
    const text = facts.startsWith("{") ? facts : new TextDecoder().decode(await unpack(facts));
    return new Profile(JSON.parse(text), readNumbers(await unpack(numbers)));
  }

  /** @param {Facts} facts @param {ReturnType<typeof readNumbers>} numbers */
  constructor(facts, numbers) {
    this.facts = facts;
    this.numbers = numbers;
    this.parents = numbers.parents;
    this.names = numbers.names;
    this.firstChild = new Int32Array(this.parents.length);
    this.nextSibling = new Int32Array(this.parents.length);
    for (let node = this.parents.length - 1; node > 0; node--) {
      this.nextSibling[node] = this.firstChild[this.parents[node]];
      this.firstChild[this.parents[node]] = node;
    }
    this.isOutermost = this.findOutermost();
  }

  /** Marks the nodes that have no ancestor of their own name, so that a recursion counts once. */
  findOutermost() {
    const marks = new Uint8Array(this.parents.length), open = new Int32Array(this.facts.names.length);
    for (let node = this.firstChild[0]; node; ) {
      marks[node] = open[this.names[node]]++ ? 0 : 1;
      let next = this.firstChild[node];
      for (; !next && node; node = this.parents[node]) {
        open[this.names[node]]--;
        next = this.nextSibling[node];
      }
      node = next;
    }
    return marks;
  }

  /** @param {Scope} scope @returns {Weights} */
  weigh({ event, lane, range }) {
    const { cellNodes, cellWeights, runs } = this.numbers, self = new Float64Array(this.parents.length);
    for (const run of runs) {
      if (run.event !== event || (lane !== null && run.lane !== lane)) continue;
      if (range && (run.step < range[0] || run.step > range[1])) continue;
      for (let i = run.first; i < run.end; i++) self[cellNodes[i]] += cellWeights[i];
    }
    const total = self.slice();
    for (let node = total.length - 1; node > 0; node--) total[this.parents[node]] += total[node];
    return { self, total };
  }

  /** The weight in each step of each lane. @param {number} event */
  activity(event) {
    const lanes = this.facts.lanes.map(() => new Float64Array(this.facts.steps));
    for (const run of this.numbers.runs) {
      for (let i = run.first; run.event === event && i < run.end; i++) {
        lanes[run.lane][run.step] += this.numbers.cellWeights[i];
      }
    }
    return lanes;
  }

  /** As in `ferv report`, a function's own weight includes what was inlined into it.
   * @param {Weights} nodes @returns {Weights} */
  byName(nodes) {
    const self = new Float64Array(this.facts.names.length), total = self.slice();
    const owners = new Int32Array(this.parents.length);
    for (let node = 1; node < this.parents.length; node++) {
      const name = this.names[node], above = this.parents[node] ? owners[this.parents[node]] : name;
      const isInlined = this.facts.names[name][2] === Kind.inlined && this.facts.names[above][2] !== Kind.gap;
      owners[node] = isInlined ? above : name;
      self[owners[node]] += nodes.self[node];
      if (this.isOutermost[node]) total[name] += nodes.total[node];
    }
    return { self, total };
  }

  /** The weights of a function's callers and callees, by name. @param {Weights} nodes @param {number} name */
  neighbours(nodes, name) {
    /** @type {Map<number, number>[]} */
    const [callers, callees] = [new Map(), new Map()];
    /** @param {number} node whether the same call is made further up its stack */
    const isRepeat = (node) => {
      for (let above = this.parents[node]; above; above = this.parents[above]) {
        if (this.names[above] === this.names[node] && this.names[this.parents[above]] === name) return true;
      }
      return false;
    };
    for (let node = 1; node < this.parents.length; node++) {
      const own = this.names[node], caller = this.names[this.parents[node]], weight = nodes.total[node];
      if (weight && own === name && caller >= 0 && this.isOutermost[node]) {
        callers.set(caller, (callers.get(caller) ?? 0) + weight);
      }
      if (weight && caller === name && (this.isOutermost[node] || !isRepeat(node))) {
        callees.set(own, (callees.get(own) ?? 0) + weight);
      }
    }
    return { callers, callees };
  }

  /** The weight of the stacks that hold any marked name. @param {Weights} nodes @param {boolean[]} marks */
  weightThrough(nodes, marks) {
    const inside = new Uint8Array(this.parents.length);
    let sum = 0;
    for (let node = 1; node < inside.length; node++) {
      inside[node] = inside[this.parents[node]] || Number(marks[this.names[node]]);
      if (inside[node]) sum += nodes.self[node];
    }
    return sum;
  }
}
