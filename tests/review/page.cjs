// Opens the page that page.rs has written.
/* global require */

const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

async function check(browser) {
  const page = await browser.newPage({ colorScheme: "light" });
  const events = [];
  page.on("request", (request) => events.push(request.url()));
  page.on("dialog", (dialog) => events.push(dialog.message()));
  page.on("console", (message) => events.push(message.text()));
  const address = `file://${process.argv[2]}`;
  await page.goto(address);

  assert.equal(await page.locator("script, img, iframe, link").count(), 0);
  assert.equal(await page.locator("nav a").count(), 6);
  assert.equal(await page.locator("section").count(), 6);
  assert.match(await page.locator("#c2 pre").textContent(), /\\u\{202e\}.*<script>alert\(1\)<\/script>/);

  const colourOf = (kind) => page.locator(kind).first().evaluate((it) => it.computedStyleMap().get("color").toString());
  assert.equal(await page.locator(".keyword").first().textContent(), "return");
  assert.equal(new Set(await Promise.all([".keyword", ".string", ".comment", "body"].map(colourOf))).size, 4);

  const isDark = async () => {
    const colour = await page.locator("body").evaluate((body) => body.computedStyleMap().get("background-color").toString());
    return Number(colour.match(/\d+/)[0]) < 128;
  };
  assert.equal(await isDark(), false);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await isDark(), true);
  await page.getByLabel("Light").check();
  assert.equal(await isDark(), false);

  await page.locator("nav a", { hasText: "long" }).click();
  assert.equal(await page.locator(":target del").textContent(), "line");
  assert.equal(await page.locator(":target ins").textContent(), "new");
  const before = await page.locator(":target del").boundingBox();
  const after = await page.locator(":target ins").boundingBox();
  assert.ok(before.y === after.y && before.x < after.x, "the sides are not side by side");
  assert.ok(after.y > 0 && after.y < page.viewportSize().height, "the link did not scroll");

  await page.setViewportSize({ width: 380, height: 700 });
  assert.ok(await page.locator("html").evaluate((html) => html.scrollWidth <= html.clientWidth));
  assert.deepEqual(events, [address]);
  console.log("checked");
}

const executablePath = execSync("command -v chromium").toString().trim();
chromium.launch({ executablePath }).then((browser) => check(browser).finally(() => browser.close()));
