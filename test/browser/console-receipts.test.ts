import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { expectAccessible, expectInert, HOSTILE, tabTo } from "../support/console.js";
import { flowRow } from "../support/flows.js";
import { startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";
import { storedText } from "../support/stored-text.js";
import { mint } from "../support/tokens.js";

const open = useBrowser();
const buttonOf = (page, name) => page.getByRole("button", { name, exact: true });
const see = (page, text) => page.getByText(text).first().waitFor();

async function press(page, name, times = 1) {
  await tabTo(page, buttonOf(page, name));
  for (let time = 0; time < times; time++) await page.keyboard.press("Enter");
}

test("the list is live and filters, and a receipt shows its tree, replays and verifies", async () => {
  const server = await startServer();
  const agent = await mint(server, "act", { name: HOSTILE });
  await server.putRow(flowRow("TWICE", "ECHO: $1 > ECHO: $PREV", "$1 = text"));
  const page = await open(server, "/console/receipts?q=nowhere", { owner: true });
  await see(page, "No receipt matches");
  await page.getByLabel("Search").fill("");
  await page.getByRole("link", { name: "TOKEN_MINT" }).waitFor();
  await agent.dispatch({ key: "TWICE", args: [HOSTILE] });
  await page.getByRole("link", { name: "TWICE" }).waitFor();
  expect(await page.locator("tbody").textContent()).toContain(HOSTILE);
  await expectInert(page);
  await expectAccessible(page);
  await page.getByLabel("Row", { exact: true }).fill("twice");
  await expect.poll(() => page.locator("tbody tr").count()).toBe(1);
  await tabTo(page, page.getByRole("link", { name: "TWICE" }));
  await page.keyboard.press("Enter");
  await see(page, "Call tree");
  expect(await page.locator(".waterfall .bar").count()).toBe(3);
  await press(page, "Replay", (await buttonOf(page, "Replay").getAttribute("data-confirm")) ? 2 : 1);
  await see(page, "The row is the same, and the result is the same.");
  await press(page, "Verify");
  await see(page, "agrees with the chain");
  await expectInert(page);
  await expectAccessible(page);
  await runSql(server.storage, `update payloads set output = '"edited"'`);
  await press(page, "Verify");
  await see(page, "has been altered");
});

test("a failure is repaired, and calls that wait are approved or denied", async () => {
  const server = await startServer();
  const failed = await server.dispatch({ key: "D1_QUERY", args: [`SELECT ${HOSTILE}`] });
  const page = await open(server, `/console/receipts/${failed.receipt}`, { owner: true });
  await see(page, failed.fix);
  await expectInert(page);
  await page.getByLabel("New arguments").fill("[");
  const presses = (await buttonOf(page, "Run the repair").getAttribute("data-confirm")) ? 2 : 1;
  await press(page, "Run the repair", presses);
  await see(page, "not a JSON object or array");
  await page.getByLabel("New arguments").fill('["SELECT 7 AS n"]');
  await press(page, "Run the repair", presses);
  await see(page, "Repaired by");
  await expectAccessible(page);
  await page.getByRole("link", { name: "Open the new receipt" }).click();
  await page.getByText("Repairs", { exact: true }).waitFor();

  await server.putRow({
    key: "SEND",
    type: "fn",
    target: "echo",
    effect: "write",
    content: "# WHAT: Send.\n# ARGS: $1 = text",
  });
  const agent = await mint(server, "row:SEND", { name: HOSTILE, approve: "write" });
  const ask = async () => {
    const { receipt } = await agent.dispatch({ key: "SEND", args: [HOSTILE] });
    await page.goto(`${server.url}/console/receipts/${receipt}`);
    return receipt;
  };
  const denied = await ask();
  await expectInert(page);
  await expectAccessible(page);
  await page.getByLabel("Reason, if you deny it").fill(HOSTILE);
  await press(page, "Deny");
  await see(page, "The call was denied");
  await expectInert(page);
  expect((await agent.get(`/api/receipts/${denied}`)).result.reason).toBe(HOSTILE);
  const approved = await ask();
  await press(page, "Approve and run", 2);
  await press(page, "Replay");
  await buttonOf(page, "Really run this write call?").waitFor();
  expect((await agent.get(`/api/receipts/${approved}`)).state).toBe("ok");
});

test("a token is previewed, minted and revoked", async () => {
  const server = await startServer();
  const page = await open(server, "/console/tokens/new", { owner: true });
  await page.getByLabel(/^Name/).fill(HOSTILE);
  await page.getByLabel("Scope").fill("rows:ECHO,D1_QUERY provider:<img/data-hostile>");
  await see(page, "Reaches 2 rows");
  await see(page, "Sensitive: D1_QUERY");
  await expectInert(page);
  await expectAccessible(page);
  await page.getByLabel("Expires after").fill("2");
  await page.getByLabel("Calls in all").fill("5");
  await page.getByLabel("Megabytes stored a day").fill("2.5");
  await page.getByText("Give it secrets of its own").click();
  await page.getByLabel("Vault names").fill("MAIL_KEY = MAIL_KEY_BOT\n");
  await press(page, "Mint");
  const headers = { authorization: `Bearer ${await page.locator(".copyable pre").textContent()}` };
  const self = async () => (await fetch(`${server.url}/api/tokens/self`, { headers })).json();
  const minted = await self();
  expect(minted).toMatchObject({ name: HOSTILE, uses: 5, vault: { MAIL_KEY: "MAIL_KEY_BOT" } });
  expect(Date.parse(minted.expires_at) - Date.parse(minted.created_at)).toBe(2 * 86_400_000);
  expect(minted.allowance).toBe(2.5 * 2 ** 20);
  await page.goto(`${server.url}/console/tokens/${minted.id}`);
  await page.getByLabel("Megabytes stored a day").fill("2048");
  await press(page, "Save");
  await see(page, "Saved.");
  await server.keyless.dispatch({ key: "ECHO", body: "a" }, headers);
  await page.goto(`${server.url}/console/tokens`);
  await see(page, "today, with 2 GB left");
  await see(page, HOSTILE);
  await expectInert(page);
  await expectAccessible(page);
  await press(page, "Revoke");
  await press(page, "Revoke it");
  await page.getByText("revoked", { exact: true }).waitFor();
  expect((await self()).error).toBe("revoked");
});

test("a secret is set without being shown or recorded, and deleted", async () => {
  const server = await startServer();
  const page = await open(server, "/console/vault", { owner: true });
  await page.getByLabel(/^Name/).fill("MAIL_KEY");
  await page.getByLabel("Secret", { exact: true }).fill("hush-hush-4711");
  await page.getByLabel("Hosts").fill("api.example.com, mail.example.com");
  await press(page, "Store");
  await see(page, "api.example.com, mail.example.com");
  expect(await page.getByLabel("Secret", { exact: true }).inputValue()).toBe("");
  expect((await page.content()) + (await storedText(server.storage))).not.toContain("hush-hush");
  await expectAccessible(page);
  await press(page, "Delete");
  await press(page, "Delete it");
  await see(page, "The vault is empty");
});
