import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { pin, post, putArticle } from "../support/articles.js";
import { useBrowser } from "../support/browser.js";
import { expectAccessible, expectInert, HOSTILE, tabTo } from "../support/console.js";
import { httpUpstream, tool } from "../support/mcp-upstream.js";
import { block, startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startWork } from "../support/work.js";

const open = useBrowser();
const card = (page, name) => page.locator(".card", { has: page.getByRole("heading", { name, level: 2 }) });
const echoRow = (key, labels = {}) => ({ key, type: "flow", target: "", content: block(labels, "ECHO: hi") });

async function press(page, name) {
  await tabTo(page, page.getByRole("button", { name }));
  await page.keyboard.press("Enter");
}

test("a sign-in link leads to the first steps, which tick themselves off", async () => {
  const server = await startServer();
  const { url } = await server.request("POST", "/api/session/link");
  const page = await open(server, url.slice(server.url.length));
  await page.getByRole("heading", { name: "Sign in as the owner" }).waitFor();
  await press(page, "Sign in");
  await page.getByText("0 of 3 done").waitFor();
  await expectAccessible(page);
  await server.putRow(echoRow("MINE"));
  await press(page, "Call ECHO");
  await page.getByText("2 of 3 done").waitFor();
  await mint(server, "act");
  await card(page, "Get started").waitFor({ state: "detached" });

  await press(page, "Verify the chain");
  await page.getByText(/Intact All \d+ entries/).waitFor();
  await runSql(server.storage, "update payloads set output = '1' where seq = 2");
  await page.keyboard.press("Enter");
  await page.getByText("Broken Entry 2 has a payload that was edited").waitFor();
});

test("the overview shows what fails and what waits, as text, and held changes are accepted from it", async () => {
  const { server, create } = await startWork();
  await server.putRow(
    echoRow("BROKEN", { WHAT: HOSTILE, EX: "[BROKEN][/BROKEN]", TESTS: "no.\n#   expect @ == 'no'" }),
  );
  await server.dispatch({ key: "DIR_TEST", body: "BROKEN" });
  await server.dispatch({ key: HOSTILE });
  await create({ objective: `Mend ${HOSTILE}` });
  await runSql(server.storage, "update tasks set state = 'needs_owner', reason = objective");
  const [first] = (await putArticle(server, "guide", "One.\n")).blocks;
  const edit = { kind: "edit", payload: { content: "Two." }, note: HOSTILE };
  await post(server.keyless, "suggest", { article_slug: "guide", ...pin(first), ...edit });
  const upstream = await httpUpstream({ tools: [tool("send")] });
  await server.result("DIR_IMPORT_MCP", { name: "mail", server: upstream.server, pin: true });
  upstream.state.tools = [tool("send", { description: `${HOSTILE}\u{e0041}` })];
  await server.result("DIR_SYNC", { name: "mail" });
  const { receipt } = await (await mint(server, "act", { approve: "write" })).dispatch({ key: "MAIL_SEND" });
  // Slow calls make the widest figures.
  await runSql(server.storage, "update receipts set ms = 987654 where ms is not null");

  const page = await open(server, "/console?period=hour&view=table", { owner: true });
  const waiting = card(page, "Waiting for you");
  expect(await waiting.locator("h3").allInnerTexts()).toEqual([
    "1 call to approve",
    "1 task to decide",
    "1 suggestion to review",
    "1 held change from mail",
  ]);
  expect(await waiting.getByText("MAIL_SEND").getAttribute("href")).toBe(`/console/receipts/${receipt}`);
  expect(await card(page, "Red rows").innerText()).toContain("<img src=x");
  const { calls } = await server.get("/api/work/audit/stats?period=hour");
  expect(await page.getByRole("img", { name: `${calls} calls in the last hour` }).count()).toBe(1);
  const tabled = await page.locator("tbody td:nth-child(2)").allInnerTexts();
  expect(tabled.reduce((sum, text) => sum + Number(text), 0)).toBe(calls);
  await expectInert(page);
  await expectAccessible(page);

  await page.getByRole("link", { name: "1 held change" }).click();
  expect(await card(page, "Held changes").innerText()).toContain("\\u{e0041}");
  await expectInert(page);
  await expectAccessible(page);
  await press(page, "Accept 1 change");
  await page.keyboard.press("Enter");
  await card(page, "Held changes").waitFor({ state: "detached" });
  expect((await server.get("/api/directory/MAIL_SEND")).content).toContain("alert(2)");
});

test("every call on the front page runs as copied, and its counts follow", async () => {
  const server = await startServer();
  const page = await open(server, "/", { permissions: ["clipboard-read", "clipboard-write"] });
  await expectAccessible(page);
  const copiers = await page.getByRole("button", { name: /^Copy/ }).all();
  expect(copiers).toHaveLength(6);
  const env = { PATH: process.env.PATH, TERMINAL_KEY: server.ownerKey };
  for (const copier of copiers) {
    await tabTo(page, copier);
    await page.keyboard.press("Enter");
    const command = await page.evaluate("navigator.clipboard.readText()");
    const { stdout } = await promisify(execFile)("bash", ["-c", command], { env });
    expect(JSON.parse(stdout), command).toMatchObject({ ok: true });
  }
  await page.reload();
  expect(await page.locator(".count").last().innerText()).toMatch(/^1 green row /);
});

test("a private directory's front page has counts for the owner alone", async () => {
  const server = await startServer({ publicUrl: "https://grammar.example" });
  const [visitor, owner] = await Promise.all([server.keyless.get("/"), server.get("/")]);
  expect(visitor.http.status).toBe(401);
  expect(visitor.http.text).toContain("https://grammar.example/api/dispatch");
  for (const known of ["<strong>", "stripe", (await server.get("/api/directory/ECHO")).hash]) {
    expect(visitor.http.text).not.toContain(known);
    expect(owner.http.text).toContain(known);
  }
});

test("a token is edited on its own page", async () => {
  const server = await startServer();
  const agent = await mint(server, "act", { name: "codex", approve: "write", uses: 5, rate: 9 });
  const page = await open(server, "/console/tokens", { owner: true });
  await page.getByRole("link", { name: "codex" }).click();
  await page.getByLabel("Scope").fill("act except:row:HTTP_FETCH");
  await page.getByLabel("Also ask for these rows").fill("pfx:SLACK_");
  await page.getByLabel("Calls a minute").fill("");
  await expectAccessible(page);
  await agent.dispatch({ key: "ECHO", body: "hi" });
  await press(page, "Save");
  await page.getByText("Saved.").waitFor();
  expect(await agent.get("/api/tokens/self")).toMatchObject({
    scope: ["act", "except:row:HTTP_FETCH"],
    approve: ["write", "pfx:SLACK_"],
    uses_left: 4,
    rate: null,
  });
});

test("each figure leads to a list of just what it counts, which is searched in any case", async () => {
  const server = await startServer();
  const agent = await mint(server, "act", { name: "codex" });
  const fail = async (by, extra = {}) =>
    (await by.dispatch({ key: "D1_QUERY", args: ["SELECT zoë"], ...extra })).receipt;
  const [old, cut] = [await fail(server), await fail(server), await fail(server)];
  await fail(server, { args: [], shape: true });
  await agent.dispatch({ key: "NO_SUCH_ROW" });
  const earlier = new Date(Date.now() - 2 * 3_600_000).toISOString();
  await runSql(server.storage, `update receipts set at = '${earlier}' where id = '${old}'`);
  await runSql(server.storage, `update receipts set state = 'interrupted' where id = '${cut}'`);
  await runSql(server.storage, "update receipts set key = null where key = 'NO_SUCH_ROW'");

  const page = await open(server, "/console?period=hour", { owner: true });
  const figures = await page.locator('main a[href*="counted="]').evaluateAll((links) =>
    links.map((link) => {
      const words = /^\d/.test(link.textContent) ? link : link.closest("li").lastElementChild;
      return [link.href, Number.parseInt(words.textContent, 10)];
    }),
  );
  expect(figures.filter(([href]) => href.includes("failures")).map(([, count]) => count)).toEqual([
    3, 2, 1, 2, 1,
  ]);
  for (const [href, count] of figures) {
    const { text } = (await server.get(href.slice(server.url.length))).http;
    expect(text.match(/href="\/console\/receipts\/inv_/g), href).toHaveLength(count);
  }
  await page.getByRole("link", { name: "3 failures" }).click();
  await page.getByText("3 failures, as the overview counts them").waitFor();

  await page.getByLabel("Search").fill("ZOË");
  await expect.poll(() => page.locator("tbody tr").count(), { timeout: 20_000 }).toBe(2);
});
