import { expect, test } from "vitest";
import { signIn, useBrowser } from "../support/browser.js";
import { returnToTab } from "../support/console.js";
import { startServer } from "../support/server.js";

const open = useBrowser();
const row = (what) => ({
  key: "NOTE",
  type: "fn",
  target: "echo",
  content: `# WHAT: ${what}\n# ARGS: $1 = text`,
});
const hashOf = async (server) => (await server.result("DIR_GET", { key: "NOTE" })).hash;
const reword = async (server, what) =>
  server.result("DIR_PATCH", {
    key: "NOTE",
    content: row(what).content,
    expected_hash: await hashOf(server),
  });
const age = (page) => page.locator("#age").innerText();
const buttonOf = (page, name) => page.getByRole("button", { name, exact: true });

/** Opens a page whose clock the test moves, and counts how often it fetches itself. */
async function openWithClock(server, path, options = {}) {
  const page = await open(server, "/", { owner: true, ...options });
  await page.clock.install();
  await page.goto(server.url + path);
  await page.locator("#age").waitFor();
  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 2000);
  await page.evaluate(() => {
    const { fetch } = window;
    Object.assign(window, { begun: 0 });
    window.fetch = (...args) => window.begun++ >= 0 && fetch(...args);
  });
  const underWay = `import("/assets/doors/web/browser/refresh.js").then(({ reading }) => reading.underWay)`;
  const settled = () => expect.poll(() => page.evaluate(underWay), { timeout: 20_000 }).toBe(0);
  await settled();
  const fetchesIn = async (ms) => {
    const before = await page.evaluate("begun");
    await page.clock.fastForward(ms);
    await settled();
    return (await page.evaluate("begun")) - before;
  };
  return { page, fetchesIn };
}

test("an update keeps the focus, the selection, open details and typed text", async () => {
  const server = await startServer();
  const { receipt } = await server.dispatch({ key: "ECHO", body: "first" });
  const page = await open(server, "/console/receipts", { owner: true });
  await page.getByText("More filters").click();
  const link = page.locator(`a[href$="${receipt}"]`);
  await link.focus();
  await link.evaluate((node) => getSelection().selectAllChildren(node));
  await server.putRow(row("Notes."));
  await page.getByRole("link", { name: "DIR_PUT" }).waitFor();
  expect(await page.evaluate(() => [document.activeElement.href, String(getSelection())])).toEqual([
    `${server.url}/console/receipts/${receipt}`,
    "ECHO",
  ]);
  expect(await page.getByLabel("Steps of receipt").isVisible()).toBe(true);
  expect(await age(page)).toBe("Live");

  await page.goto(`${server.url}/console/directory/NOTE`);
  await page.getByLabel("text").first().fill("half a thou");
  await reword(server, "Keeps notes.");
  await returnToTab(page);
  await page.getByText("Keeps notes.").first().waitFor();
  await page.keyboard.type("ght");
  expect(await page.getByLabel("text").first().inputValue()).toBe("half a thought");
});

test("a guard follows the page, but not under typed text or between two presses", async () => {
  const server = await startServer();
  await server.putRow(row("One."));
  const page = await open(server, "/console/directory/NOTE/edit", { owner: true, refusals: [404] });
  const change = async (what) => {
    await reword(server, what);
    await returnToTab(page);
  };
  await change("Two.");
  expect(await page.getByLabel("Content").inputValue()).toContain("Two.");
  await page.getByLabel("Content").fill(row("Mine.").content);
  await change("Three.");
  expect(await page.locator("#editor").getAttribute("data-outdated")).toBe("");
  await buttonOf(page, "Save").click();
  await page.getByText("Not saved").waitFor();
  await returnToTab(page);
  await buttonOf(page, "Save").click();
  await expect.poll(() => page.locator("#editor").getAttribute("aria-busy")).toBe(null);
  expect((await server.result("DIR_GET", { key: "NOTE" })).content).toContain("Three.");

  await server.result("DIR_DELETE", { key: "NOTE", expected_hash: await hashOf(server) });
  await returnToTab(page);
  expect(await page.locator("h1").textContent()).toBe("Not found");
  expect(await page.locator(".remains pre").textContent()).toContain("Mine.");

  const path = "db:plan.md";
  const { current_hash } = await server.result("OBJECT_MUTATE", [path, "new", "One."]);
  await page.goto(`${server.url}/console/objects/edit?path=${path}`);
  await buttonOf(page, "Delete").click();
  await server.result("OBJECT_MUTATE", [path, current_hash, "Two."]);
  await returnToTab(page);
  expect(await page.getByLabel("Content").inputValue()).toBe("Two.");
  await page.keyboard.press("Enter");
  await page.locator("#delete .problem:not(:empty)").waitFor();
  expect((await server.result("OBJECT_READ", { path })).content).toBe("Two.");
});

test("nothing moves under a finger, and a page slows down and stops when nobody is there", async () => {
  const server = await startServer();
  const { page, fetchesIn } = await openWithClock(server, "/console/receipts");
  await page.getByText("More filters").hover();
  await page.mouse.down();
  expect(await fetchesIn(5000)).toBe(0);
  await page.mouse.up();
  expect(await fetchesIn(5000)).toBe(1);
  expect(await fetchesIn(3 * 60_000)).toBe(1);
  expect(await fetchesIn(20_000)).toBe(0);
  expect(await age(page)).toMatch(/^As of \d+:\d\d/);
  expect(await fetchesIn(20_000)).toBe(1);
  expect(await fetchesIn(15 * 60_000)).toBe(0);
  expect(await fetchesIn(24 * 3_600_000)).toBe(0);
  expect(await age(page)).toMatch(/^As of .*\d{4}.*Paused while you were away/);
  await page.keyboard.press("Shift");
  expect(await fetchesIn(1000)).toBe(1);
  expect(await age(page)).toBe("Live");
});

test("a page that has read many billed rows waits longer, and does not call itself live", async () => {
  const server = await startServer();
  const { page, fetchesIn } = await openWithClock(server, "/console/vault");
  await page.route("**/console/vault", async (route) => {
    const response = await route.fetch({ headers: await route.request().allHeaders() });
    await route.fulfill({
      response,
      body: (await response.text()).replace("<main ", '<main data-reads="4500" '),
    });
  });
  await returnToTab(page);
  expect(await age(page)).toMatch(/^As of/);
  expect(await fetchesIn(80_000)).toBe(0);
  expect(await fetchesIn(15_000)).toBe(1);
});

test("a page that is costly, cut off or signed out says how old it is", async () => {
  const server = await startServer();
  const { page, fetchesIn } = await openWithClock(server, "/console/receipts?q=needle", { refusals: [502] });
  await server.dispatch({ key: "ECHO", body: "needle" });
  expect(await fetchesIn(60_000)).toBe(0);
  expect(await age(page)).toMatch(/^As of \d+:\d\d/);
  await buttonOf(page, "Refresh").click();
  await page.getByRole("link", { name: "ECHO" }).waitFor();

  await page.route("**/console/**", (route) => route.fulfill({ status: 502, body: "Bad gateway" }));
  await returnToTab(page);
  expect(await age(page)).toMatch(/^As of .*The server answered 502/);
  await page.unroute("**/console/**");
  await page.context().clearCookies();
  await returnToTab(page);
  expect(await age(page)).toMatch(/^As of .*You are signed out/);
  expect(await page.getByLabel("Search").inputValue()).toBe("needle");
  await page.clock.resume();
  await signIn(await page.context().newPage(), server);
  await returnToTab(page);
  expect(await age(page)).not.toContain("signed out");
});
