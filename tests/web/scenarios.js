// node scenarios.js SCENARIO URL: uses a page in Chromium as a reader would. tests/e2e/test_page.py runs it.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const rowsOf = (page, table) =>
  page.$$eval(`#${table} tbody tr`, (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
const selfOf = async (page) => Object.fromEntries((await rowsOf(page, "functions")).map((row) => [row[3], row[0]]));
const statusOf = (page) => page.textContent("#status");

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** The colour of the flame graph at a share of its width, in a row. */
const colourAt = (page, share, row) => page.$eval("#flame", (canvas, [x, y]) =>
  [...canvas.getContext("2d").getImageData(canvas.width * x, y * 19 + 2, 1, 1).data], [share, row]);

const scenarios = {
  // For scripts/bench, which wants only the time that the page took to draw.
  async open() {},

  // One call in 200 sleeps for 20 ms, five times.
  async calls(page) {
    assert.equal(await page.textContent("#marks-legend"), "slow calls of handle: 5.");
    const starts = await page.$eval("#timeline", (canvas) => {
      const row = canvas.getContext("2d").getImageData(0, 1, canvas.width, 1).data, isMark = (x) => row[4 * x + 2] > 200;
      return [...Array(canvas.width).keys()].filter((x) => isMark(x) && !isMark(x - 1));
    });
    assert.equal(starts.length, 5);
    await page.locator("#timeline").hover({ position: { x: starts[2] + 5, y: 10 } });
    assert.match(await page.textContent("#mark"), /^This one took 2\d\.\d ms/);
  },

  // In thread 1, main>early>hot for 30 ms and then main>late>hot for 10; in thread 2, main>other for 60.
  async known(page) {
    assert.deepEqual(await selfOf(page), { other: "60.00%", hot: "40.00%", main: "0.00%", early: "0.00%", late: "0.00%" });
    await page.getByRole("cell", { name: "hot", exact: true }).first().click();
    assert.deepEqual((await rowsOf(page, "callers")).map((row) => row.slice(0, 2)), [["30.00%", "early"], ["10.00%", "late"]]);

    await page.focus("#flame");
    await press(page, "ArrowDown", "ArrowDown", "ArrowRight");
    assert.match(await statusOf(page), /^30.00% .* early/);
    assert.equal((await colourAt(page, 0.3, 3))[3], 0);
    await press(page, "Enter");
    assert.equal((await colourAt(page, 0.3, 3))[3], 255);
    assert.deepEqual((await rowsOf(page, "callees"))[0].slice(0, 2), ["30.00%", "hot"]);
    await press(page, "Escape", "i", "ArrowDown", "ArrowRight", "ArrowDown");
    assert.match(await statusOf(page), /^30.00% .* early/);

    await press(page, "/", "l", "a");
    assert.equal(await page.textContent("#matched"), "10.00% match");
    await page.fill("#search", "");

    await page.locator("#lanes button").nth(0).click();
    assert.equal((await selfOf(page)).hot, "100.00%");
    await page.click("#clear");
    const box = await page.locator("#timeline").boundingBox();
    await page.mouse.move(box.x + 0.33 * box.width, box.y + 5);
    await page.mouse.down();
    await page.mouse.move(box.x + 0.36 * box.width, box.y + 5);
    await page.mouse.up();
    assert.deepEqual(Object.keys(await selfOf(page)).sort(), ["hot", "late", "main"]);
    await press(page, "Escape", "e");
    assert.deepEqual(await selfOf(page), { faulty: "100.00%", main: "0.00%" });
    assert.equal(await page.textContent("#scope"), "7 page-faults in 1 samples");
  },

  async hybrid(page) {
    assert.deepEqual(await selfOf(page), { hot: "77.78%", shared: "16.67%", setup: "5.56%", main: "0.00%" });
    assert.match(await page.textContent("#figures"), /CPU time by kind of core80.0% cpu_core, 20.0% cpu_atom/);
    assert.deepEqual(await page.locator("#events button").allTextContents(), ["cycles:P", "page-faults"]);
  },

  async themes(page) {
    const background = () => page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
    const light = [await background(), await colourAt(page, 0.5, 1)];
    await press(page, "t");
    const dark = [await background(), await colourAt(page, 0.5, 1)];
    light.forEach((colour, i) => assert.notDeepEqual(colour, dark[i]));
  },

  async hostile(page) {
    assert.ok("</script><b>" in await selfOf(page));
    assert.equal(await page.locator("b, img").count(), 0);
  },

  async code(page) {
    assert.ok((await page.textContent("#verdict")).includes(process.env.VERDICT));
    assert.match(await page.textContent("#code"), /sink = sink \* 31/);
    await page.getByRole("button", { name: "Assembly" }).click();
    assert.match(await page.textContent("#code"), /\bret/);
    assert.ok(await page.locator("#code tr.hot").count());
  },

  async script(page) {
    assert.match(await page.locator("#code tr.hot").first().textContent(), /%.*%.*for i in range/);
    assert.equal(await page.getByRole("button", { name: "Assembly" }).count(), 0);
  },

  async large(page) {
    assert.match(await page.textContent("#warnings"), /smaller calls/);
    assert.equal((await selfOf(page)).hot, "25.00%");
  },

  async difference(page) {
    assert.deepEqual((await rowsOf(page, "functions"))[0].slice(2, 5), ["+4.55%", "real", "slower"]);
    const [red, , blue] = await colourAt(page, 0.3, 2), grey = await colourAt(page, 0.8, 2);
    assert.ok(red > blue + 40 && Math.abs(grey[0] - grey[2]) < 15);
  },

  async speedscope(page) {
    await page.setInputFiles("input[type=file]", "profile.speedscope.json");
    await page.getByText("Sandwich").waitFor();
    await page.getByText("Sandwich").click();
    await page.getByRole("row", { name: /30\.00ms \(75%\).*early/ }).first().waitFor();
  },
};

const [name, url] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--no-sandbox", "--disable-gpu", "--disable-quic", "--disable-background-networking"],
});
try {
  const page = await browser.newPage({ viewport: { width: 1300, height: 900 } }), faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  if (name === "speedscope") {
    await page.route(/^http/, (route) => route.abort());
  } else {
    page.on("request", (request) => request.url() === url || /^(data|blob):/.test(request.url()) || faults.push(request.url()));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  }
  await page.goto(url);
  if (name !== "speedscope") console.log(await page.getAttribute("body[data-drawn]", "data-drawn"));
  await scenarios[name](page);
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
