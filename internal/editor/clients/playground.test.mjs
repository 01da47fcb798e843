// The playground in headless Chromium, against a server that holds examples/inventory. SCREENSHOT names a PNG to write.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";

const { chromium } = createRequire(join(process.env.NODE_TOOLS, "index.js"))("playwright-core");

test("the playground suggests, explains and accepts", { timeout: 120_000 }, async (t) => {
  const browser = await chromium.launch({
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
  });
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url().startsWith(process.env.COMPLETER_URL) || problems.push(request.url()));
  await page.goto(process.env.COMPLETER_URL);
  await page.locator("section").nth(1).waitFor();

  const text = readFileSync("examples/inventory/restock.py", "utf8").trimEnd();
  await page.fill("#path", "restock.py");
  await page.fill("#code", text);
  await page.locator("#ghost", { hasText: "count_unreserved_units" }).waitFor();
  await page.locator("section").nth(1).locator(".stages td", { hasText: "request" }).waitFor();
  assert.match(await page.locator(".tokens").first().textContent(), /(orders|report)\.py:\d+/);
  assert.doesNotMatch(await page.locator(".suggestion").nth(1).textContent(), /count_unreserved_units/);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true });

  const ghost = await page.textContent("#ghost");
  await page.keyboard.press("Tab");
  assert.equal(await page.inputValue("#code"), text + ghost);

  const markup = 'a = "<b id=injected>x</b>"\n';
  await page.fill("#code", `${markup.repeat(3)}a = "<b id`);
  await page.locator(".tokens td", { hasText: "<b id=injected>" }).first().waitFor();
  assert.equal(await page.locator("#injected").count(), 0);
  assert.deepEqual(problems, []);
});
