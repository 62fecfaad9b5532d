import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { expectAccessible, expectInert, HOSTILE, tabTo } from "../support/console.js";
import { startServer } from "../support/server.js";

const open = useBrowser();
const button = (page, name) => page.getByRole("button", { name, exact: true });

test("a private article is created, a critic is invited once, and a model's answer is recorded", async () => {
  const server = await startServer();
  const page = await open(server, "/console/articles/-/new", { owner: true });
  await page.getByLabel("Address").fill("runbook");
  await page.getByLabel(/^Title/).fill(HOSTILE);
  await page.getByLabel("Markdown").fill("Drain the node first.");
  await expectAccessible(page);
  await button(page, "Create article").click();
  await page.getByRole("link", { name: "Manage" }).click();
  await page.getByRole("link", { name: "Critics" }).click();
  await tabTo(page, button(page, "Make an invitation"));
  await page.keyboard.press("Enter");
  const link = await page.locator(".copyable pre").textContent();
  expect(await (await fetch(link)).text()).toContain("Drain the node first.");
  expect((await server.keyless.get("/api/articles/runbook")).ok).toBe(false);

  const [{ block_id }] = (await server.get("/api/blocks/article/runbook")).blocks;
  await page
    .getByLabel("The answer")
    .fill(`[BLOCK_COMMENT]${block_id}|Which node?[/BLOCK_COMMENT]\n[ECHO]${HOSTILE}[/ECHO]`);
  await button(page, "Record the answer").click();
  await page.getByText("Recorded 1 item").waitFor();
  await page.getByText("ECHO was refused").waitFor();
  await expectInert(page);
  await expectAccessible(page);
  await page.reload();
  expect(await page.content()).not.toContain("share=");
  await page.goto(`${server.url}/console/articles`);
  expect(await page.getByRole("row", { name: "runbook" }).textContent()).toContain("Private");
  await expectInert(page);
  await expectAccessible(page);
});

test("the inbox shows before and after, takes each decision, and keeps a reply that was begun", async () => {
  const server = await startServer();
  await server.request("PUT", "/api/articles/runbook", {
    title: HOSTILE,
    markdown: "Drain the node first.",
    public: true,
  });
  const [{ block_id, content_hash }] = (await server.get("/api/blocks/article/runbook")).blocks;
  const say = async (action, args) => {
    const given = { block_id, expected_hash: content_hash, actor: HOSTILE, ...args };
    expect(await server.keyless.request("POST", `/api/blocks/${action}`, given)).toMatchObject({ ok: true });
  };
  await say("comment", { body: `Which? ${HOSTILE}` });
  for (const content of ["Drain the primary first.", HOSTILE])
    await say("suggest", { article_slug: "runbook", kind: "edit", payload: { content } });
  const page = await open(server, "/console/inbox", { owner: true });
  const entries = page.locator(".entries > li");
  expect(await entries.nth(1).locator("del, ins").allTextContents()).toEqual(["node", "primary"]);
  await entries.first().locator("summary").click();
  await entries.first().getByLabel("Your reply").fill("The primary.");
  await expectInert(page);
  await expectAccessible(page);

  await tabTo(page, button(entries.nth(1), "Accept"));
  await page.keyboard.press("Enter");
  await entries.nth(2).waitFor({ state: "detached" });
  expect((await server.get("/api/articles/runbook")).markdown).toContain("Drain the primary first.");
  await button(entries.first(), "Post reply").click();
  await page.locator(".reply", { hasText: "The primary." }).waitFor();
  await page.getByText("Reject", { exact: true }).click();
  await button(page, "Reject the suggestion").click();
  await entries.nth(1).waitFor({ state: "detached" });
  await button(page, "Resolve").click();
  await page.getByText("Nothing is open").waitFor();
  await page.getByRole("link", { name: "Resolved" }).click();
  await button(page, "Hide").click();
  await page.getByText("Nothing is resolved").waitFor();
  await page.getByRole("link", { name: "Hidden" }).click();
  await button(page, "Show again").click();
  await page.getByText("Nothing is hidden").waitFor();
});
