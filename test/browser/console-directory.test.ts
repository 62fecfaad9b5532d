import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { expectAccessible, expectInert, HOSTILE, returnToTab, tabTo } from "../support/console.js";
import { block, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const open = useBrowser();
const PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";

const echoRow = (key, fields = {}) => ({
  key,
  type: "fn",
  target: "echo",
  content: block({ ARGS: "$1 = word" }),
  ...fields,
});
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const shows = (page, text) => page.getByText(text).first().waitFor();
const stored = (server, key) => server.get(`/api/directory/${key}`);

async function patch(server, key, fields) {
  await server.result("DIR_PATCH", { key, expected_hash: (await stored(server, key)).hash, ...fields });
}

test("rows are found by facet and by part of a word, and changed in bulk on the hashes shown", async () => {
  const server = await startServer();
  const axes = { ontology: "browser", tier: "core", provider: HOSTILE.slice(0, 64) };
  await server.result("DIR_IMPORT", {
    rows: [
      echoRow("TAB_OPEN", { ...axes, content: block({ WHAT: HOSTILE }) }),
      echoRow("TAB_CLOSE", axes),
      echoRow(`TAB_SCREENSHOT_${"X".repeat(49)}`, { ...axes, enabled: false }),
    ],
  });
  const page = await open(server, "/console/directory?ontology=browser&tier=core", { owner: true });
  await shows(page, "3 rows found");
  await shows(page, HOSTILE);
  await expectInert(page);
  await expectAccessible(page);

  await tabTo(page, page.getByLabel("Tick every row on this page"));
  await page.keyboard.press("Space");
  await returnToTab(page);
  await page.getByLabel("Tier for the ticked rows").selectOption("deep");
  await page.route(
    "**/actions/rows-change",
    async (route) => {
      await patch(server, "TAB_CLOSE", { timeout_ms: 5 });
      await route.continue();
    },
    { times: 1 },
  );
  await press(page, "Set tier");
  await shows(page, "1 row found");
  expect(await page.locator("#bulk .outcome").textContent()).toContain("TAB_CLOSE: It changed after");
  expect([(await stored(server, "TAB_OPEN")).tier, (await stored(server, "TAB_CLOSE")).tier]).toEqual([
    "deep",
    "core",
  ]);

  await page.getByRole("link", { name: "core 1" }).click();
  await shows(page, "3 rows found");
  await tabTo(page, page.getByRole("searchbox"));
  await page.keyboard.type("screens");
  await shows(page, "1 row found");
  expect(new URL(page.url()).search).toBe("?q=screens&ontology=browser");
  expect(await page.locator("tbody").textContent()).toContain("disabled");

  await page.goto(`${server.url}/console/directory?q=DIR_`);
  for (const key of ["DIR_GET", "DIR_MERGE"]) await page.getByLabel(`Tick ${key}`, { exact: true }).check();
  await press(page, "Disable");
  await shows(page, "DIR_GET is needed to enable rows again");
  expect((await stored(server, "DIR_MERGE")).enabled).toBe(false);
});

test("a row is tried from its schema, tested, and shows its history", async () => {
  const server = await startServer();
  const upstream = await startUpstream(() => ({
    said: HOSTILE,
    shot: { mime_type: "image/gif", base64: PIXEL },
  }));
  await server.putRow({
    key: "WIPE",
    type: "http",
    target: `POST ${upstream.url}/wipe`,
    effect: "destructive",
    content: `${block({ WHAT: HOSTILE, EX: "[WIPE]9007199254740993|slow[/WIPE]" })}{"id":$1,"choice":$2,"hard":$3,"tags":$4}`,
    input_schema: {
      properties: {
        id: { type: "integer", description: HOSTILE },
        choice: { enum: ["slow", HOSTILE] },
        hard: { type: "boolean" },
        tags: { type: "array" },
        [HOSTILE]: { type: "string", default: HOSTILE },
      },
      required: ["id", "choice"],
    },
  });
  const page = await open(server, "/console/directory/WIPE", { owner: true });
  expect(await page.locator(".copyable pre").allTextContents()).toEqual([
    "[WIPE]9007199254740993|slow[/WIPE]",
    '{"key":"WIPE","body":"9007199254740993|slow"}',
    '{"name":"WIPE","arguments":{"id":9007199254740993,"choice":"slow"}}',
    (await stored(server, "WIPE")).invocation_curl,
  ]);
  await page.getByText("3 optional arguments").click();
  await page.locator('[name="arg:hard"]').selectOption("false");
  await page.locator('[name="arg:tags"]').fill("[1,");
  await press(page, "Show the request");
  await page.locator('[name="arg:tags"][aria-invalid]').waitFor();
  await page.locator('[name="arg:tags"]').fill('["a"]');
  await press(page, "Show the request");
  await shows(page, "not run");

  await tabTo(page, page.getByRole("button", { name: "Run", exact: true }));
  await page.keyboard.press("Enter");
  await shows(page, "This is destructive");
  expect(upstream.requests).toEqual([]);
  await page.keyboard.press("Enter");
  expect(
    await page.getByAltText("Image 1").evaluate((image) => image.decode().then(() => image.naturalWidth)),
  ).toBe(1);
  expect(upstream.requests.map(({ body }) => body)).toEqual([
    '{"id":9007199254740993,"choice":"slow","hard":false,"tags":["a"]}',
  ]);

  await press(page, "Test");
  await press(page, "It really runs. Test it?");
  await page.locator("h1 .badge", { hasText: "green" }).waitFor();
  await expectInert(page);
  await expectAccessible(page);

  await page.getByRole("link", { name: "History" }).click();
  await page.getByRole("table", { name: "Tests" }).getByText("green").waitFor();
  await patch(server, "WIPE", { provider: HOSTILE.slice(0, 64) });
  await page.reload();
  await shows(page, "Version 2");
  await expectInert(page);
  await expectAccessible(page);
});

test("the editor shows errors in place, and loses nothing to another change", async () => {
  const server = await startServer();
  const page = await open(server, "/console/directory/-/new", { owner: true });
  const content = page.locator("[name=content]");
  await page.locator("[name=key]").fill("greet");
  await page.locator("[name=type]").selectOption("fn");
  await page.locator("[name=target]").fill("echo");
  await press(page, "Create");
  await page.locator("[name=content][aria-invalid]").waitFor();
  await expectAccessible(page);
  const text = (what, when) => block({ WHAT: what, ARGS: "$1 = word", WHEN_TO_USE: when });
  await content.fill(text("One.", "first"));
  await page.keyboard.press("Control+Enter");
  await page.getByRole("link", { name: "Edit" }).click();

  await content.fill(text("Mine.", "first"));
  await patch(server, "GREET", { content: text("One.", HOSTILE), tier: "deep" });
  await press(page, "Save");
  await shows(page, "Not saved");
  expect(await content.inputValue()).toBe(text("Mine.", "first"));
  await expectInert(page);
  await expectAccessible(page);
  await press(page, "Save this result");
  await shows(page, "3 versions");
  expect(await stored(server, "GREET")).toMatchObject({ content: text("Mine.", HOSTILE), tier: "deep" });
  expect(await content.inputValue()).toBe(text("Mine.", HOSTILE));

  const lines = (...each) =>
    `${text("Mine.", HOSTILE)}${each.map((line) => `# TESTS: ${line}\n# note\n`).join("")}`;
  await patch(server, "GREET", { content: lines("a", "b", "c", "d", "e") });
  await page.reload();
  await content.fill(lines("my a", "my b", "my c", "my d", "e"));
  await page.locator("[name=tier]").selectOption("core");
  await patch(server, "GREET", {
    content: lines("their a", "their b", "their c", "d", "their e"),
    tier: "standard",
  });
  await press(page, "Save");
  await shows(page, "You both changed 4 places");
  const place = (name) => page.getByRole("group", { name });
  await place("1. Content").getByLabel("Theirs", { exact: true }).check();
  await place("2. Content").getByLabel("Both").check();
  await place("3. Content").getByLabel("Write it myself").check();
  await place("3. Content").getByRole("textbox").fill("# TESTS: our c");
  await place("4. Tier").getByLabel("Yours").check();
  await press(page, "Show the result");
  await page.locator(".merged ins", { hasText: "our c" }).waitFor();
  await expectAccessible(page);
  // What is saved is what was shown, so a later change is shown first.
  await patch(server, "GREET", { provider: "later" });
  await press(page, "Save this result");
  await page.locator(".merged ins", { hasText: "later" }).waitFor();
  await press(page, "Save this result");
  await shows(page, "7 versions");
  expect(await stored(server, "GREET")).toMatchObject({
    content: lines("their a", "their b\n# TESTS: my b", "our c", "my d", "their e"),
    tier: "core",
    provider: "later",
  });

  await press(page, "Delete this row");
  await press(page, "Delete it");
  await shows(page, "GREET was deleted");
  expect(await stored(server, "GREET")).toMatchObject({ error: "unknown_key" });
  await page.locator("#announcement").getByRole("link", { name: "Deleted rows" }).click();
  await page.getByRole("link", { name: "row:GREET", exact: true }).click();
  await press(page, "Restore it");
  await shows(page, "is restored");
  expect(await stored(server, "GREET")).toMatchObject({ tier: "core", provider: "later" });
});

test("the server's own rows offer only tier and state, which is the way back from disabling the list", async () => {
  const server = await startServer();
  await patch(server, "DIR_BROWSE", { enabled: false });
  const page = await open(server, "/console/directory", { owner: true });
  await page.getByRole("link", { name: "Enable it again" }).click();
  await page.locator("[name=enabled]").selectOption("enabled");
  const controls = page.locator("main :is(input:not([type=hidden]), select, textarea, button)");
  expect(await controls.evaluateAll((all) => all.map((one) => one.name || one.textContent))).toEqual([
    "tier",
    "enabled",
    "Save",
  ]);
  await press(page, "Save");
  await shows(page, "Saved.");
  expect((await stored(server, "DIR_BROWSE")).enabled).toBe(true);
  await page.goto(`${server.url}/console/directory/SESSION_START/edit`);
  await shows(page, "It is needed to sign in");
  expect(await page.locator("[name=enabled]").count()).toBe(0);
});

test("disabling or deleting a row, or deleting a secret, first names what depends on it", async () => {
  const server = await startServer();
  const flow = (key, step) => server.putRow({ key, type: "flow", content: block({}, `${step}: hi`) });
  await server.setSecret("SHOP_KEY", "s3cret-of-the-shop");
  await server.putRow({
    key: "SHOP",
    type: "http",
    target: "GET http://127.0.0.1:1/items?q=$1",
    auth: "bearer:SHOP_KEY",
    content: block({ ARGS: "$1 = word" }),
  });
  await flow("INNER", "SHOP");
  const page = await open(server, "/console/vault", { owner: true });
  const named = () => page.getByRole("dialog").getByRole("listitem").allTextContents();
  await press(page, "Delete");
  await expect.poll(named).toEqual(["INNER", "SHOP"]);
  await flow("LATER", "SHOP");
  await press(page, "Delete it");
  await expect.poll(named).toEqual(["INNER", "LATER", "SHOP"]);
  await server.setSecret("SHOP_KEY", "a-newer-s3cret");
  await press(page, "Delete it");
  await shows(page, "SHOP_KEY has been set again");
  expect((await server.get("/api/vault")).total).toBe(1);

  await page.goto(`${server.url}/console/directory?q=SHOP`);
  await page.getByLabel("Tick SHOP", { exact: true }).check();
  await press(page, "Disable");
  await expect.poll(named).toEqual(["INNER", "LATER"]);
  await press(page, "Cancel");
  await page.goto(`${server.url}/console/directory/SHOP/edit`);
  await page.locator("[name=enabled]").selectOption("disabled");
  await press(page, "Save");
  await expect.poll(named).toEqual(["INNER", "LATER"]);
  expect((await stored(server, "SHOP")).enabled).toBe(true);
  await press(page, "Disable it");
  await shows(page, "2 versions");
  await press(page, "Delete this row");
  await expect.poll(named).toEqual(["INNER", "LATER"]);
  await press(page, "Delete it and these flows");
  await shows(page, "SHOP was deleted, with 2 flows");
  expect(await stored(server, "INNER")).toMatchObject({ error: "unknown_key" });
});

test("restoring a token's flow first says that it will run as the owner", async () => {
  const server = await startServer();
  const agent = await mint(server, "rows:DIR_PUT,ECHO", { name: "builder" });
  const { hash } = await agent.putRow({ key: "THEIRS", type: "flow", content: block({}, "ECHO: hi") });
  await server.result("DIR_DELETE", { key: "THEIRS", expected_hash: hash });
  const page = await open(server, "/console/objects/content?path=row:THEIRS", { owner: true });
  await press(page, "Restore it");
  await shows(page, "wrote this version");
  expect(await page.getByRole("dialog").innerText()).toContain("builder");
  expect(await stored(server, "THEIRS")).toMatchObject({ error: "unknown_key" });
  await press(page, "Restore it as mine");
  await shows(page, "is restored");
  expect(await stored(server, "THEIRS")).toMatchObject({ author: "owner" });
});
