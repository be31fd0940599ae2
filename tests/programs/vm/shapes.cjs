// node shapes.cjs SHAPE MILLISECONDS: reaches one hot loop in the ways that JavaScript has.
const threads = require("node:worker_threads");
const [shape, milliseconds, library] = threads.workerData ?? process.argv.slice(2);
const end = process.cpuUsage().user + milliseconds * 1000;
const goesOn = () => process.cpuUsage().user < end;
let state = 0;

function spin(turns) {
  let x = state;
  for (let i = 0; i < turns; i++) x = (Math.imul(x ^ (x >>> 7), 31) + i) | 0; // spin
  return (state = x);
}

function work() {
  while (goesOn()) spin(300000); // work
}

function deep(depth) {
  return depth ? deep(depth - 1) + 1 : work();
}

// Each function is the last one with another name, and the collector moves what is left. It prints when each ran.
function replace() {
  for (let i = 1; goesOn(); i++) {
    const start = process.hrtime.bigint();
    new Function("stop", `return function gen${i}() {
      let x = 0;
      while (Date.now() < stop) for (let j = 0; j < 10000; j++) x = (x * 31 + j) | 0;
      return x;
    }`)(Date.now() + 60)();
    console.log(`gen${i} ${start} ${process.hrtime.bigint()}`);
    globalThis.gc();
  }
}

function match() {
  const text = "ab".repeat(50000);
  while (goesOn()) state += /(?:a|b)*?c|b$/y.test(text);
}

function parse() {
  const text = JSON.stringify(Array.from({ length: 20000 }, (_, i) => i / 7));
  while (goesOn()) state += JSON.parse(text).length;
}

function throughAddon() {
  const module = {};
  process.dlopen(Object.assign(module, { exports: {} }), library);
  module.exports(work);
}

const shapes = {
  builtin: () => [1].forEach(() => work()),
  deep: () => deep(1500),
  addon: throughAddon,
  worker: () => new threads.Worker(__filename, { workerData: ["work", milliseconds] }),
  work,
  replace,
  match,
  parse,
  wasm,
  calls,
};
shapes[shape]();

// Its one function counts its argument down.
function wasm() {
  const code = Buffer.from("0061736d0100000001050160017f0003020100070801047370696e00000a10010e000340200041016b22000d000b0b", "hex");
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(code));
  for (let i = 0; i % 1000 || goesOn(); i++) exports.spin(20000);
}

// So many small functions that the first instructions of each miss the cache.
function calls() {
  const leaves = Array.from({ length: 3000 }, (_, i) => new Function("x", `return x + ${i}`));
  const middle = (leaf) => leaf(1) + 1;
  while (goesOn()) for (let i = 0; i < 30000; i++) state = middle(leaves[i % leaves.length]);
}
