import { resolve } from "node:path";
import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { expectAccessible, expectInert, HOSTILE, tabTo } from "../support/console.js";
import { startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";

const open = useBrowser();
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const shows = (page, text) => page.locator(".outcome, .problem").getByText(text).first().waitFor();

const keptBy = (page) => page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }]));

test("a description is tried and imported from a file, and one too large is sent to the command", async () => {
  const server = await startServer({ limits: { request_bytes: 20_000 } });
  const page = await open(server, "/console/import", { owner: true, refusals: [413] });
  const text = JSON.stringify({
    openapi: "3.1.0",
    info: { title: HOSTILE },
    paths: { "/items": { get: { operationId: "items" } }, [HOSTILE]: 1 },
  });
  const choose = (buffer) =>
    page.getByLabel("File").setInputFiles({ name: "shop.json", mimeType: "application/json", buffer });
  await page.getByLabel("Provider").fill("shop");
  await page.locator("[name=auth]").fill("bearer:SHOP_KEY");
  await choose(Buffer.from(`\uFEFF${text}`, "utf16le"));
  await press(page, "Dry run");
  await shows(page, "It needs a base URL");
  expect(await page.locator("[aria-invalid]").getAttribute("name")).toBe("base_url");
  await page.getByLabel("Base URL").fill("shop.example");
  await press(page, "Dry run");
  await shows(page, "The base URL is not an http");
  expect(await page.locator("#import-openapi").innerText()).not.toMatch(/--|base_url/);
  await page.getByLabel("Base URL").fill("https://shop.example");
  await press(page, "Dry run");
  await shows(page, "nothing was written");
  expect(await server.get("/api/directory/SHOP_ITEMS")).toMatchObject({ error: "unknown_key" });
  await press(page, "Import");
  for (const part of ["See the rows", "Set SHOP_KEY", HOSTILE]) await shows(page, part);
  expect(await server.get("/api/directory/SHOP_ITEMS")).toMatchObject({ provider: "shop" });
  await expectInert(page);
  await expectAccessible(page);
  await choose(Buffer.from(text.padEnd(30_000)));
  await press(page, "Import");
  await shows(page, "grammar import openapi FILE");
});

test("a file in Windows-1252 keeps its letters, and a damaged one is refused by name", async () => {
  const server = await startServer();
  const page = await open(server, "/console/import", { owner: true });
  const text = JSON.stringify({
    openapi: "3.1.0",
    servers: [{ url: "https://shop.example" }],
    paths: { "/items": { get: { operationId: "items", summary: "List the caf\xe9's items at 5 \x80" } } },
  });
  const send = async (buffer) => {
    await page.getByLabel("File").setInputFiles({ name: "shop.json", mimeType: "application/json", buffer });
    await press(page, "Import");
  };
  await page.getByLabel("Provider").fill("shop");
  await send(Buffer.from(`\uFEFF${text}\ud83d`, "utf16le"));
  await shows(page, "shop.json is damaged");
  await send(Buffer.from(text, "latin1"));
  await shows(page, "See the rows");
  expect(JSON.stringify(await server.get("/api/directory/SHOP_ITEMS"))).toContain("café's items at 5 €");
});

test("a curl command is imported by keyboard", async () => {
  const server = await startServer();
  const page = await open(server, "/console/import?from=curl", { owner: true });
  for (const [name, text] of [
    ["command", "curl https://shop.example/items -H 'X-Api-Key: s3cret-of-the-shop'"],
    ["key", "shop_items"],
    ["what", HOSTILE],
  ]) {
    await tabTo(page, page.locator(`[name=${name}]`));
    await page.keyboard.insertText(text);
  }
  await expect.poll(() => keptBy(page)).toContain("shop_items");
  expect(await keptBy(page)).not.toContain("s3cret");
  await page.keyboard.press("Enter");
  for (const part of ["Added SHOP_ITEMS", "was stored", HOSTILE]) await shows(page, part);
  expect(await page.content()).not.toContain("s3cret");
  await expectInert(page);
  await expectAccessible(page);
});

test("an MCP server's secrets go to the vault, and a server that fails leaves none", async () => {
  const server = await startServer();
  await server.setSecret("DEMO_API_TOKEN", "an-earlier-one");
  const page = await open(server, "/console/import?from=mcp", { owner: true });
  const vault = async () => (await server.get("/api/vault")).secrets.map(({ name }) => name);
  const program = resolve("node_modules/@modelcontextprotocol/server-memory/dist/index.js");
  await page.locator("[name=name]").fill("demo");
  await page.getByLabel("Variables").fill("API_TOKEN=s3cret-of-the-demo\nOTHER=$DEMO_API_TOKEN\nLEVEL=quiet");
  await page.getByLabel("Command or URL").fill("no-such-program");
  await press(page, "Dry run");
  await shows(page, "would hold DEMO_API_TOKEN_2.");
  await expect.poll(() => keptBy(page)).toContain("demo");
  expect(await keptBy(page)).not.toMatch(/s3cret|no-such-program/);
  await press(page, "Import");
  await page.locator("[name=address][aria-invalid]").waitFor();
  expect(await vault()).toEqual(["DEMO_API_TOKEN"]);

  await page.getByLabel("Command or URL").fill(`"${process.execPath}" "${program}" --password hunter-two`);
  await press(page, "Import");
  await shows(page, "See the rows");
  expect(await vault()).toEqual(["DEMO_API_TOKEN", "DEMO_API_TOKEN_2", "DEMO_PASSWORD"]);
  expect((await server.get("/api/directory/DEMO_READ_GRAPH")).server.env).toEqual({
    API_TOKEN: `\${DEMO_API_TOKEN_2}`,
    OTHER: `\${DEMO_API_TOKEN}`,
    LEVEL: "quiet",
  });
  expect(JSON.stringify(await runSql(server.storage, "select * from payloads"))).not.toMatch(/s3cret|hunter/);
  await expectAccessible(page);
});
