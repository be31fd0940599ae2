// node split.js MILLISECONDS [wait]: divides its work 50, 30 and 20, in rounds that are far shorter than a sample.
import { readSync, writeSync } from "node:fs";

let state = 1;

// Its chain needs no move between registers, which would make one inlined copy slower than another.
function burn(turns) {
  let x = state;
  for (let i = 0; i < turns; i++) x = Math.imul(Math.imul(x, 1234567) ^ i, 7654321) ^ i; // burn
  state = x;
}

function half(turns) {
  burn(5 * turns); // half
}

function third(turns) {
  burn(3 * turns); // third
}

function fifth(turns) {
  burn(2 * turns); // fifth
}

function split(turns) {
  half(turns);
  third(turns);
  fifth(turns);
}

function measured(milliseconds) {
  const end = process.cpuUsage().user + milliseconds * 1000;
  let draw = 1; // even rounds would fall into step with the samples
  while (process.cpuUsage().user < end) {
    for (let i = 0; i < 20; i++) split(600 + (draw = draw * 75 % 65537) % 1200);
  }
}

for (let i = 0; i < 200000; i++) split(i % 64 === 0 ? 50 : 1);
if (process.argv.length > 3) {
  writeSync(1, "ready\n");
  readSync(0, Buffer.alloc(1));
}
measured(Number(process.argv[2]));
