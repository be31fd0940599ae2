// Numbers as text, and the few helpers that every view uses. Names only ever become text nodes.

/** @param {number} value @param {string} unit "time", "bytes" or "count" */
export function amount(value, unit) {
  if (unit === "count") return Math.round(value).toLocaleString("en-US");
  const steps = unit === "time" ? ["ns", "µs", "ms", "s"] : ["B", "KB", "MB", "GB", "TB"];
  let step = 0;
  for (; Math.abs(value) >= 1000 && step + 1 < steps.length; step++) value /= 1000;
  return `${value.toFixed(step && Math.abs(value) < 100 ? (Math.abs(value) < 10 ? 2 : 1) : 0)} ${steps[step]}`;
}

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;

/** @param {string} figure */
export const signed = (figure) => (figure.startsWith("-") ? figure : `+${figure}`);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} tag @param {string} text @param {string} [className] */
export function make(tag, text, className) {
  const node = document.createElement(tag);
  node.textContent = text;
  if (className) node.className = className;
  return node;
}

/** Buttons of which one is pressed. They are kept while their labels stay, and so is the focus.
 * @param {HTMLElement} box @param {string[]} labels @param {number | null} pressed
 * @param {(index: number) => void} choose */
export function showChoice(box, labels, pressed, choose) {
  if (box.textContent !== labels.join("")) box.replaceChildren(...labels.map((label) => make("button", label)));
  box.querySelectorAll("button").forEach((button, index) => {
    button.setAttribute("aria-pressed", String(index === pressed));
    button.onclick = () => choose(index);
  });
}

export const isDark = () =>
  (document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "")) === "dark";

/** Clears a canvas, sized in CSS pixels. @param {HTMLCanvasElement} canvas @param {number} height */
export function prepare(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}
