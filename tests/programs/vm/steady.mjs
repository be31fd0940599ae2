// For each line of its input, does that much work under 20 calls, and prints a line. So does Steady.java.
import { createInterface } from "node:readline";

function descend(depth, count) {
  if (depth) return descend(depth - 1, count) + 1;
  let value = 1;
  for (let i = 0; i < count; i++) value = (value * 31 + 7) % 1000003;
  return value;
}

for (let i = 0; i < 20000; i++) descend(20, 1000);
for await (const line of createInterface({ input: process.stdin })) console.log(descend(20, Number(line)));
