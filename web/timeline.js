// A lane for each thread, on which a range of time can be selected.
import { amount, byId, isDark, make, prepare, showChoice } from "./format.js";

const LANE = 24, AXIS_PARTS = 4, KEY_STRIDES = 32, MARK_HEIGHT = 4, NARROWEST_MARK = 2;

export class Timeline {
  /** @param {import("./model.js").Profile} profile @param {import("./model.js").Scope} scope @param {() => void} changed */
  constructor(profile, scope, changed) {
    this.profile = profile;
    this.scope = scope;
    this.changed = changed;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
    /** @type {number | null} where a drag began */
    this.anchor = null;
    this.canvas.onpointerdown = (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.anchor = this.stepAt(event);
      this.scope.range = null;
    };
    this.canvas.onpointermove = (event) => (this.anchor === null ? this.describeMark(event) : this.drag(event));
    this.canvas.onpointerup = this.canvas.onpointercancel = () => {
      this.anchor = null;
      changed();
    };
    this.canvas.onkeydown = (event) => this.press(event);
    this.marks = profile.facts.marks ?? [];
    byId("marks").hidden = !this.marks.length;
    byId("marks-legend").textContent = this.marks.map(({ name, count, spans }) =>
      `${name}: ${amount(count, "count")}${spans.length < count ? `, of which ${amount(spans.length, "count")} are marked` : ""}.`).join(" ");
    for (let i = 0; i <= AXIS_PARTS; i++) {
      byId("axis").append(make("span", i ? amount((profile.facts.span * i) / AXIS_PARTS, "time") : "0"));
    }
  }

  /** @param {PointerEvent} event */
  stepAt(event) {
    const { steps } = this.profile.facts;
    return Math.max(0, Math.min(steps - 1, Math.floor((event.offsetX / this.canvas.clientWidth) * steps)));
  }

  /** Its left edge and its width, in pixels. @param {number} start @param {number} length */
  placeMark(start, length) {
    const scale = this.canvas.clientWidth / this.profile.facts.span, width = Math.max(length * scale, NARROWEST_MARK);
    return [Math.min(start * scale, this.canvas.clientWidth - NARROWEST_MARK), width];
  }

  /** The longest under the pointer. @param {PointerEvent} event */
  describeMark(event) {
    const found = this.marks.flatMap(({ spans }) => spans).find(([lane, start, length]) => {
      const [left, width] = this.placeMark(start, length);
      return lane === Math.floor(event.offsetY / LANE) && Math.abs(event.offsetX - left - width / 2) <= width / 2 + NARROWEST_MARK;
    });
    byId("mark").textContent = found ? `This one took ${amount(found[2], "time")}, from ${amount(Math.max(found[1], 0), "time")}.` : "";
  }

  /** @param {PointerEvent} event */
  drag(event) {
    if (this.anchor === null) return;
    const step = this.stepAt(event);
    this.scope.range = [Math.min(this.anchor, step), Math.max(this.anchor, step)];
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { steps } = this.profile.facts, stride = Math.ceil(steps / KEY_STRIDES), { range } = this.scope;
    const move = event.key === "ArrowLeft" ? -stride : event.key === "ArrowRight" ? stride : 0;
    if (!move && event.key !== "Escape") return;
    event.preventDefault();
    if (!move || !range) {
      this.scope.range = move ? [0, stride - 1] : null;
    } else {
      const by = Math.min(move, steps - 1 - range[1]), first = event.shiftKey ? range[0] : Math.max(range[0] + by, 0);
      this.scope.range = [first, Math.max(first, range[1] + (event.shiftKey ? by : first - range[0]))];
    }
    this.changed();
  }

  draw() {
    const { lanes, steps } = this.profile.facts, { range, lane, event } = this.scope;
    const activity = this.profile.activity(event), context = prepare(this.canvas, lanes.length * LANE);
    const most = Math.max(...activity.map((weights) => Math.max(...weights))), width = this.canvas.clientWidth / steps;
    showChoice(byId("lanes"), lanes, lane, (index) => {
      this.scope.lane = index === lane ? null : index;
      this.changed();
    });
    context.fillStyle = isDark() ? "#ffffff14" : "#00000010";
    if (range) context.fillRect(range[0] * width, 0, (range[1] - range[0] + 1) * width, lanes.length * LANE);
    activity.forEach((weights, index) => weights.forEach((weight, step) => {
      const isIn = (lane ?? index) === index && (!range || (step >= range[0] && step <= range[1]));
      const height = weight ? Math.max(((LANE - 5) * weight) / most, 1) : 0, x = Math.round(step * width);
      context.fillStyle = !isIn ? "#8886" : isDark() ? "#c9743a" : "#f2a368";
      context.fillRect(x, (index + 1) * LANE - 2 - height, Math.round((step + 1) * width) - x, height);
    }));
    context.fillStyle = "#3b82f6";
    for (const [index, start, length] of this.marks.flatMap(({ spans }) => spans)) {
      const [left, markWidth] = this.placeMark(start, length);
      context.fillRect(left, index * LANE, markWidth, MARK_HEIGHT);
    }
  }
}
