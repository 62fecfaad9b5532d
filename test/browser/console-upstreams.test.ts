import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { expectAccessible, expectInert, HOSTILE, returnToTab } from "../support/console.js";
import { joinMachine } from "../support/machine.js";
import { httpUpstream, stdioUpstream, tool } from "../support/mcp-upstream.js";
import { consent, startProtected, startProvider } from "../support/oauth.js";
import { block, startServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

const open = useBrowser();
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const shows = (page, text) => page.getByText(text).first().waitFor();
const named = (page) => page.getByRole("dialog").getByRole("listitem").allTextContents();
const state = (page, word) => page.locator("h1 .badge", { hasText: word }).waitFor();
const exists = async (server, key) => (await server.get(`/api/directory/${key}`)).ok;

test("a server is synced, pinned, has only the changes that were shown accepted, and is removed", async () => {
  const server = await startServer();
  const upstream = await httpUpstream({ tools: [tool("a")] });
  await server.result("DIR_IMPORT_MCP", { name: "up", server: upstream.server });
  await server.putRow({ key: "USES_A", type: "flow", content: block({}, "UP_A:") });
  const offer = (...names) => Object.assign(upstream.state, { tools: names.map((name) => tool(name)) });
  const page = await open(server, "/console/upstreams/up", { owner: true });
  offer("a", "b");
  await press(page, "Dry run");
  await shows(page, "1 added");
  expect(await exists(server, "UP_B")).toBe(false);
  await press(page, "Pin");
  await state(page, "pinned");
  await press(page, "Sync now");
  await shows(page, "1 held");

  offer("a", "b", "c");
  await server.result("DIR_SYNC", { name: "up" });
  await press(page, "Accept 1 change");
  await press(page, "Apply now?");
  await shows(page, "is not what you read");
  await page.getByLabel("UP_C").uncheck();
  await expectAccessible(page);
  await press(page, "Accept the ticked changes");
  await press(page, "Apply now?");
  await shows(page, "Accept 1 change");
  expect([await exists(server, "UP_B"), await exists(server, "UP_C")]).toEqual([true, false]);

  await press(page, "Unpin");
  await expect.poll(() => named(page)).toEqual(["UP_C"]);
  await press(page, "Unpin it");
  await shows(page, "up is unpinned");
  await page.getByText("Remove it", { exact: true }).click();
  await press(page, "Remove this server");
  await expect.poll(() => named(page)).toEqual(["USES_A (flow)", "UP_A", "UP_B", "UP_C"]);
  await press(page, "Remove it and 1 flow");
  await shows(page, "Removed up and 4 rows");
  expect(await exists(server, "USES_A")).toBe(false);
});

test("a page starts no server, shows one die and recover, changes its sandbox, and moves it", async () => {
  const server = await startServer();
  await server.result("DIR_IMPORT_MCP", { name: "up", server: stdioUpstream() });
  await joinMachine(server);
  const page = await open(server, "/console/upstreams/up", { owner: true });
  await state(page, "running");
  await server.dispatch({ key: "UP_CRASH", body: "" });
  await returnToTab(page);
  await state(page, "failing");
  await page.locator(".notice time").first().waitFor();
  await returnToTab(page);
  expect((await server.result("DIR_UPSTREAMS", {})).upstreams).toMatchObject([{ sessions: 0 }]);
  await press(page, "Sync now");
  await state(page, "running");
  await shows(page, "From an error");
  expect(await page.locator("main .notice:visible").count()).toBe(0);

  const sandbox = async () => (await server.get("/api/directory/UP_CRASH")).server.sandbox;
  await page.getByText("Change its sandbox").click();
  await press(page, "Run it unconfined");
  await shows(page, "able to read your keys");
  expect(await sandbox()).toBeUndefined();
  await press(page, "Take it out");
  await shows(page, "up is out of the sandbox");
  expect(await sandbox()).toBe(false);
  await press(page, "Confine it");
  await shows(page, "up is back in the sandbox");
  await page.getByRole("button", { name: "Run it unconfined" }).waitFor();
  expect(await sandbox()).toBeUndefined();

  await page.getByText("Run it on another machine").click();
  await page.getByLabel("Machine").selectOption("laptop");
  await press(page, "Move it");
  await shows(page, "up now runs on laptop");
  expect(await server.get("/api/directory/UP_CRASH")).toMatchObject({ machine: "laptop" });
});

test("a description is synced from its URL or a new copy, has a weaker effect accepted, and is removed", async () => {
  const server = await startServer();
  const paths = { "/items": { delete: { operationId: "items" } } };
  const description = () => ({ openapi: "3.1.0", info: { title: HOSTILE }, paths });
  const api = await startUpstream(description);
  const imported = { base_url: api.url };
  await server.result("DIR_IMPORT_OPENAPI", { provider: "shop", url: `${api.url}/api.json`, ...imported });
  await server.result("DIR_IMPORT_OPENAPI", {
    provider: "pasted",
    text: JSON.stringify(description()),
    ...imported,
  });
  Object.assign(paths, {
    "/items": { put: { operationId: "items" } },
    "/carts": { post: { operationId: "carts" } },
  });
  const page = await open(server, "/console/upstreams", { owner: true });
  await press(page, "Dry run");
  for (const part of ["1 added", "passed over"]) await shows(page, part);
  await expectInert(page);
  await expectAccessible(page);

  await page.getByRole("link", { name: "shop ·" }).first().click();
  await press(page, "Sync now");
  await page.getByLabel("SHOP_ITEMS becomes write").check();
  expect(await server.get("/api/directory/SHOP_ITEMS")).toMatchObject({ effect: "destructive" });
  await expectInert(page);
  await expectAccessible(page);
  await press(page, "Sync, and accept the ticked effects");
  await expect.poll(async () => (await server.get("/api/directory/SHOP_ITEMS")).effect).toBe("write");
  await page.getByText("Remove it", { exact: true }).click();
  await press(page, "Remove with its rows");
  await expect.poll(() => named(page)).toEqual(["SHOP_CARTS", "SHOP_ITEMS"]);
  await press(page, "Remove it");
  await shows(page, "Removed shop and 2 rows");

  await page.getByRole("link", { name: "pasted ·" }).click();
  const buffer = Buffer.from(JSON.stringify(description()));
  await page
    .getByLabel("Its new version")
    .setInputFiles({ name: "api.json", mimeType: "application/json", buffer });
  await press(page, "Sync now");
  await shows(page, "1 added");
  await page.getByText("Remove it", { exact: true }).click();
  await press(page, "Forget it");
  await press(page, "Stop syncing it?");
  await shows(page, "No API descriptions");
  expect(await exists(server, "PASTED_CARTS")).toBe(true);
});

test("an MCP server that needs a login is imported after one whose answer is pasted", async () => {
  const server = await startServer();
  const results = {
    initialize: {
      protocolVersion: "2025-06-18",
      capabilities: { tools: {} },
      serverInfo: { name: "n", version: "1" },
    },
    "tools/list": { tools: [tool("find")] },
  };
  const api = await startProtected(await startProvider(), ({ body }, response) => {
    const { id, method } = JSON.parse(body || "{}");
    return id === undefined
      ? response.writeHead(body ? 202 : 405).end()
      : { jsonrpc: "2.0", id, result: results[method] };
  });
  const page = await open(server, "/console/import?from=mcp", { owner: true });
  await page.locator("[name=name]").fill("notes");
  await page.getByLabel("Command or URL").fill(`${api.url}/mcp`);
  await page.getByLabel("needs a login").check();
  await press(page, "Import");
  const [login] = await Promise.all([
    page.context().waitForEvent("page"),
    page.getByText("Log in as NOTES").click(),
  ]);
  await login.getByText("A client that you registered").click();
  await login.getByLabel("Redirect address").fill("http://127.0.0.1:1/callback");
  await press(login, "Log in");
  const back = await consent(await login.getByRole("link", { name: "Continue at" }).getAttribute("href"));
  await login.getByLabel("where that tab ends up").fill(back.href);
  await press(login, "Finish");
  await shows(login, "Logged in as NOTES");
  await press(page, "Import");
  await shows(page, "See the rows");
  expect(await server.get("/api/directory/NOTES_FIND")).toMatchObject({ auth: "oauth:NOTES" });
  await page.goto(`${server.url}/console/upstreams/notes`);
  await shows(page, "logged in");
});

test("the owner logs in at a provider and comes back, and logs out", async () => {
  const server = await startServer();
  const provider = await startProvider();
  const api = await startProtected(provider);
  const page = await open(server, "/console/vault/login?name=NOTES", { owner: true });
  await press(page, "Log in");
  await page.locator("[name=resource][aria-invalid]").waitFor();
  expect(await page.locator("#login").innerText()).not.toContain("--");
  await server.putRow({
    key: "WHO",
    type: "http",
    target: `GET ${api.url}/who`,
    auth: "oauth:NOTES",
    content: block({}),
  });
  await press(page, "Log in");
  const start = await page.getByRole("link", { name: "Continue at" }).getAttribute("href");
  await expectAccessible(page);
  // From another site, as a provider's is, a browser sends no cookie.
  const back = await consent(start, "ada");
  await page.goto(`data:text/html,<a href="${encodeURIComponent(back.href)}">Allow</a>`);
  await page.getByRole("link").click();
  await shows(page, "Logged in as NOTES");
  expect(await server.result("WHO", {})).toMatchObject({ who: "ada" });

  await press(page, "Log out");
  await expect.poll(() => named(page)).toEqual(["WHO"]);
  await page.getByRole("dialog").getByRole("button", { name: "Log out" }).click();
  await shows(page, "The provider has revoked its tokens");
  expect((await server.get("/api/vault")).total).toBe(0);
});
