// node garbage.mjs MILLISECONDS: keeps so much alive that the collector does most of the work.
const kept = new Array(400000).fill(null);

function churn(round) {
  for (let i = 0; i < kept.length; i++) kept[(i * 31 + round) % kept.length] = { a: [i], b: { round } };
}

for (let round = 0; process.cpuUsage().user < Number(process.argv[2]) * 1000; round++) churn(round);
