import { expect, test } from "vitest";
import { signIn, useBrowser } from "../support/browser.js";
import { clientOf } from "../support/client.js";
import { block, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const open = useBrowser();
const PRIVATE = "A private plan";
const SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7" onload="this.id = `ran`"/>';

async function startWithDraft() {
  const server = await startServer();
  const markdown = `${PRIVATE}.\n\n![A square](square.svg)\n\n${"More.\n\n".repeat(60)}## The end\n`;
  await server.result("ARTICLE_PUT", { slug: "draft", markdown, public: false });
  await server.result("ARTICLE_IMAGE_PUT", { slug: "draft", path: "square.svg", base64: btoa(SVG) });
  return server;
}

async function storeSecret(page, name) {
  await page.getByLabel(/^Name/).fill(name);
  await page.locator("[type=password]").fill("a-value");
  await page.getByRole("button", { name: "Store" }).click();
}

test("what a program on another port is sent lets it read and change no more than a visitor", async () => {
  const server = await startWithDraft();
  await server.putRow({ key: "NOTE", type: "flow", effect: "write", content: block({}, `ECHO: ${PRIVATE}`) });
  const { receipt } = await (await mint(server, "row:NOTE", { approve: "write" })).dispatch({ key: "NOTE" });
  const other = await startUpstream((_request, response) =>
    response.setHeader("content-type", "text/html").end('<link rel="icon" href="data:,">Hello'),
  );
  const page = await open(server, "/a/draft", { owner: true });
  const proof = await page.evaluate(() => localStorage.getItem("grammar-proof"));
  await page.goto(other.url);
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
  const { cookie } = other.requests[0].headers;
  expect(cookie).toContain("grammar_session=");
  expect(JSON.stringify(other.requests[0].headers)).not.toContain(proof);

  for (const guess of [{}, { "x-session-proof": "none" }]) {
    const program = clientOf(server.url, {
      cookie,
      origin: server.url,
      "sec-fetch-site": "same-origin",
      ...guess,
    });
    for (const [method, path, body] of [
      ["POST", `/api/receipts/${receipt}/approve`],
      ["POST", "/api/tokens", { scope: "act" }],
      ["POST", "/api/dispatch", { key: "SESSION_START" }],
      ["POST", "/api/session"],
      ["POST", "/api/session/link"],
      ["DELETE", "/api/session"],
      ["POST", "/console/actions/mint", {}],
      ["POST", "/api/mcp", {}],
      ["PUT", "/api/vault/PLANTED", { value: "a-value" }],
      ["GET", "/api/receipts"],
      ["GET", "/metrics"],
      ["GET", "/web/open"],
    ])
      expect((await program.request(method, path, body)).http.status, path).toBeOneOf([401, 403]);
    for (const path of [
      "/a/draft",
      "/a/draft?visitor",
      "/a/draft/images/square.svg",
      "/api/articles/draft",
      "/console/directory/NOTE",
      `/console/receipts/${receipt}`,
      "/inbox",
    ]) {
      const { text } = (await program.get(path)).http;
      for (const secret of [PRIVATE, SVG, proof, "Sign out"]) expect(text, path).not.toContain(secret);
    }
  }
  expect(await server.get(`/api/receipts/${receipt}`)).toMatchObject({ state: "pending" });

  await page.goto(`${server.url}/console/vault`);
  await storeSecret(page, "MINE");
  await expect.poll(async () => (await server.get("/api/vault")).http.text).toContain("MINE");
});

test("a private article shows whole, with its image, at its anchor, and where it was left", async () => {
  const server = await startWithDraft();
  const last = (await server.result("BLOCK_GRAPH", ["draft"])).blocks.at(-1).block_id;
  const page = await open(server, "/a/draft", { owner: true });
  const width = () => page.locator("img").evaluate((image) => image.naturalWidth);
  await expect.poll(width).toBe(7);
  expect(await page.evaluate(() => [document.compatMode, document.documentElement.lang])).toEqual([
    "CSS1Compat",
    "en",
  ]);
  await page.goto(`${server.url}/a/draft/images/square.svg`);
  await expect.poll(width).toBe(7);
  expect(await page.locator("svg").count()).toBe(0);

  await page.goto(`${server.url}/a/draft#${last}`);
  await expect.poll(() => page.evaluate("scrollY")).toBeGreaterThan(1000);
  await page.evaluate("scrollTo({ top: 500, behavior: 'instant' })");
  await page.goto(`${server.url}/inbox`);
  await page.goBack();
  await expect.poll(() => page.evaluate("Math.abs(scrollY - 500)")).toBeLessThan(100);
});

test("tabs share a session, and a browser whose storage was cleared signs in again with nothing lost", async () => {
  const server = await startWithDraft();
  const page = await open(server, "/console/vault", { owner: true, refusals: [401] });
  const tab = await page.context().newPage();
  await tab.goto(`${server.url}/a/draft`);
  await tab.getByText(PRIVATE).waitFor();

  await tab.evaluate(() => localStorage.clear());
  await storeSecret(page, "KEPT");
  await page.getByText("You are not signed in").waitFor();
  await tab.reload();
  expect(await tab.title()).toBe("Not found");
  await tab.goto(`${server.url}/console`);
  await tab.getByLabel("Owner key").waitFor();

  await signIn(tab, server);
  await page.getByRole("button", { name: "Store" }).click();
  await expect.poll(async () => (await server.get("/api/vault")).http.text).toContain("KEPT");

  await tab.getByRole("button", { name: "Sign out" }).click();
  await tab.getByLabel("Owner key").waitFor();
  await page.reload();
  await page.getByLabel("Owner key").waitFor();
  expect(await page.evaluate(() => localStorage.getItem("grammar-proof"))).toBeNull();
});

test("without script, a browser that has the cookie still reads public articles", async () => {
  const server = await startServer();
  const page = await open(server, "/a", { javaScriptEnabled: false });
  const { url } = await server.request("POST", "/api/session/link");
  await page.goto(url);
  expect(await page.locator("body").innerText()).toContain("Signing in needs script");
  expect((await page.request.post(url)).ok()).toBe(true);
  await page.goto(`${server.url}/a/the-grammar`, { waitUntil: "commit" });
  await page.locator(".prose").first().waitFor();
});

test("a notice's link leads to its page after a sign-in link, and from another site", async () => {
  const server = await startServer();
  const { receipt } = await server.dispatch({ key: "ECHO", body: "hi" });
  const path = `/console/receipts/${receipt}`;
  const page = await open(server, path);
  const arrived = () => page.getByRole("heading", { name: /^ECHO/, level: 1 }).waitFor();
  await page.getByRole("button", { name: "Sign in" }).waitFor();
  await page.goto((await server.request("POST", "/api/session/link")).url);
  await page.getByRole("button", { name: "Sign in" }).click();
  await arrived();
  await page.goto(`data:text/html,<a href="${server.url}${path}">Notice</a>`);
  await page.getByRole("link").click();
  await arrived();
  expect(page.url()).toBe(server.url + path);
});
