import { expect, test } from "vitest";
import { putArticle } from "../support/articles.js";
import { useBrowser } from "../support/browser.js";
import { expectAccessible, expectInert, HOSTILE } from "../support/console.js";
import { CALLBACK, holderOf, logIn, loginRequest, officialClient, register } from "../support/grants.js";
import { block, startServer } from "../support/server.js";
import { colleague, linkFor } from "../support/sessions.js";
import { runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const open = useBrowser();
const PHONE = { viewport: { width: 375, height: 700 }, isMobile: true, hasTouch: true, refusals: [401] };

/** A client sends the browser from a site of its own, so the session's cookie stays behind. */
async function arrive(page, address) {
  await page.goto(`data:text/html,${encodeURIComponent(`<a href="${address}">Connect</a>`)}`);
  await page.getByRole("link").click();
}

/** Presses a control, and gives the address at which the client then gets its answer. */
async function answer(page, control) {
  const [sent] = await Promise.all([page.waitForRequest(`${CALLBACK}?*`), control.click()]);
  return sent.url();
}

const allow = (page) => answer(page, page.getByRole("button", { name: "Allow" }));
const grantsOf = async (server) => (await server.result("TOKEN_LIST", {})).tokens;

test("the official client logs in on a phone that was not signed in, calls, refreshes and is revoked", async () => {
  const server = await startServer();
  const page = await open(server, "/", PHONE);
  const { echo, kept } = await officialClient(server.url, async (address) => {
    await arrive(page, address);
    await page.getByLabel("Owner key").fill(server.ownerKey);
    await page.getByRole("button", { name: "Sign in" }).click();
    await page.getByText("waits until you approve").waitFor();
    expect(await page.locator(".facts").innerText()).toMatch(/Official\s+unverified.*chat\.example/s);
    return allow(page);
  });
  expect(await echo("first")).toContain("first");
  expect(await grantsOf(server)).toMatchObject([{ name: "Official" }]);
  const before = kept.tokens;

  await runSql(server.storage, "update access_secrets set expires_at = '2020'");
  await server.result("ECHO", "A write, after which the server reads its tokens afresh.");
  expect(await echo("second")).toContain("second");
  expect(kept.tokens.refresh_token).not.toBe(before.refresh_token);

  await page.goto(`${server.url}/console/tokens`);
  await page.getByRole("button", { name: "Revoke" }).click();
  await page.getByRole("button", { name: "Revoke it" }).click();
  await page.locator(".badge", { hasText: "revoked" }).waitFor();
  kept.page = undefined;
  await expect(echo("third")).rejects.toThrow(/unauthorized/i);
  expect(kept.page.pathname).toBe("/oauth/authorize");
});

async function putProvider(server, provider) {
  const key = `${provider.toUpperCase()}_ECHO`;
  const content = block({ ARGS: "$1 = text" }, '["$1"]');
  await server.putRow({ key, provider, type: "fn", target: "echo", effect: "read", content });
}

/** Logs in as the owner, who makes these choices first. Gives a client with the access token. */
async function logInAfter(server, page, choose = async () => {}) {
  const { kept } = await officialClient(server.url, async (address) => {
    await page.goto(address.href);
    await choose();
    return allow(page);
  });
  return holderOf(server, kept.tokens);
}

test("Allow alone gives tasks and the list of tools, and any other read waits unless it was ticked", async () => {
  const server = await startServer();
  await putProvider(server, "shop");
  await putArticle(server, "diary", "Private.\n", { public: false });
  await server.result("OBJECT_MUTATE", "db:a|new|b");
  const page = await open(server, "/console", { owner: true });
  const plain = await logInAfter(server, page);
  const ticked = await logInAfter(server, page, async () => {
    for (const label of [/^shop$/, /^Articles/, /^The workspace/]) await page.getByLabel(label).check();
    await page.getByLabel(/^Tasks/).uncheck();
  });
  await putProvider(server, "mail");
  const [runs, waits, refused] = [undefined, "approval_required", "scope_mismatch"];
  for (const [key, body, ...outcomes] of [
    ["DIR_SEARCH", "shop", runs, runs],
    ["WORK_LIST", "", runs, waits],
    ["SHOP_ECHO", "hi", waits, runs],
    ["ARTICLE_GET", "diary", waits, runs],
    ["BLOCK_SEARCH", "Private", waits, runs],
    ["OBJECT_READ", "db:a", waits, runs],
    ["MAIL_ECHO", "hi", waits, waits],
    ["HTTP_FETCH", "https://chat.example/", waits, waits],
    ["OBJECT_MUTATE", "db:b|new|b", refused, refused],
    ["TOKEN_MINT", "read", refused, refused],
  ]) {
    const answers = await Promise.all([plain, ticked].map((holder) => holder.dispatch({ key, body })));
    expect(
      answers.map(({ error }) => error),
      key,
    ).toEqual(outcomes);
  }
  for (const path of ["/api/articles/diary", "/a/diary", "/a/diary.md", "/console/articles/diary"])
    expect((await plain.get(path)).http.text, path).not.toContain("Private.");
  const { receipt } = await plain.dispatch({ key: "SHOP_ECHO", body: "hi" });
  await server.result("RECEIPT_APPROVE", { id: receipt });
  expect(await plain.result("RECEIPT_WAIT", { receipt })).toMatchObject({ result: "hi" });
});

test("a second login can revoke the first, and no other token of that name", async () => {
  const server = await startServer();
  await mint(server, "read", { name: "Official" });
  await logIn(await colleague(server, "read"), { name: "Official" });
  const page = await open(server, "/console", { owner: true });
  const first = await logInAfter(server, page);
  const second = await logInAfter(server, page, () => page.getByLabel("Revoke my earlier login").check());
  expect((await first.dispatch({ key: "ECHO", body: "hi" })).error).toBe("revoked");
  expect(await second.result("ECHO", "hi")).toBe("hi");
  expect((await grantsOf(server)).filter(({ state }) => state === "revoked")).toHaveLength(1);
});

test("a colleague comes back from a sign-in link to the same request, and chooses within their own reach", async () => {
  const server = await startServer();
  for (const provider of ["shop", "mail"]) await putProvider(server, provider);
  const person = await mint(server, "provider:shop row:ECHO", { name: "Ada" });
  const page = await open(server, "/", PHONE);
  const { kept } = await officialClient(`${server.url}/mcp`, async (address) => {
    await arrive(page, address);
    await page.waitForURL("**/oauth/authorize?*");
    await page.goto(server.url + (await linkFor(server, person.id)));
    await page.getByRole("button", { name: "Sign in" }).click();
    await page.getByLabel("Call only the rows that I choose").check();
    await page.getByRole("button", { name: "Allow" }).click();
    await page.getByRole("alert").getByText("No rows are chosen.").waitFor();
    expect(await page.getByLabel(/^mail/).count()).toBe(0);
    await page.getByLabel("shop (1 row)").check();
    await page.getByLabel("Ask me before").selectOption("destructive");
    await page.getByLabel("Also ask for").clear();
    await page.getByLabel("Let it mint").check();
    await page.getByLabel(/^Name/).fill("Ada's chat");
    return allow(page);
  });
  expect(await holderOf(server, kept.tokens).result("TOKEN_SELF", {})).toMatchObject({
    name: "Ada's chat",
    parent: person.id,
    scope: ["provider:shop"],
    approve: "destructive",
  });
});

test("a client's words stay text, Deny tells it, and a bad request is shown and sent nowhere", async () => {
  const server = await startServer();
  const long = `${CALLBACK}/${"x".repeat(300)}?'<img/data-hostile>"`;
  const { client_id } = await register(server, {
    client_name: `\u202e${HOSTILE}`,
    redirect_uris: [CALLBACK, long],
  });
  const addressOf = (changes) => `${server.url}/oauth/authorize?${loginRequest(client_id, changes).request}`;
  const page = await open(server, "/console", { owner: true, refusals: [400, 401] });
  await arrive(page, addressOf({ redirect_uri: long }));
  await page.getByLabel("Call only the rows that I choose").check();
  await page.getByLabel("Scope terms").fill("row:ECHO");
  await page.getByText("Reaches 1 row").waitFor();
  expect(await page.getByLabel(/^Name/).inputValue()).toBe(HOSTILE.slice(0, 60));
  await expectInert(page);
  await expectAccessible(page);

  await arrive(page, addressOf({ state: `${HOSTILE}\r\n` }));
  const { searchParams } = new URL(await answer(page, page.getByRole("link", { name: "Deny" })));
  expect(Object.fromEntries(searchParams)).toEqual({
    error: "access_denied",
    state: `${HOSTILE}\r\n`,
    iss: server.url,
  });

  await arrive(page, addressOf({ redirect_uri: "https://other.example/" }));
  await page.getByText("not one of the client's addresses").waitFor();
  expect(new URL(page.url()).origin).toBe(server.url);
  expect(await grantsOf(server)).toEqual([]);
}, 120_000);
