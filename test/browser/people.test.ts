import { expect, test } from "vitest";
import { PRESETS } from "../../src/kernel/authority/presets.js";
import { useBrowser } from "../support/browser.js";
import { expectAccessible, expectInert, HOSTILE } from "../support/console.js";
import { button, openBlock, openForm, send } from "../support/pages.js";
import { startServer } from "../support/server.js";
import { browserOf, linkFor } from "../support/sessions.js";
import { startInUse } from "../support/team.js";
import { mint } from "../support/tokens.js";

const open = useBrowser();
const signedInBy = async (server, link) =>
  browserOf(server, await server.keyless.request("POST", link.slice(server.url.length)));
const shownLink = (page) => page.locator(".copyable pre").innerText();

test("the owner invites a member, and is shown their link", async () => {
  const server = await startServer();
  const page = await open(server, "/console/tokens/invite", { owner: true });
  await page.getByLabel(/^Name/).fill("Dana");
  await page.getByLabel(/^Member/).check();
  await page.getByText("Limit or widen it").click();
  await page.getByLabel("Other scope terms").fill("row:D1_QUERY");
  await page.getByLabel("Expires after").fill("90");
  await page.getByLabel("Ask me before").selectOption("write");
  await button(page, "Invite").click();
  const dana = await signedInBy(server, await shownLink(page));
  expect(await dana.get("/api/tokens/self")).toMatchObject({
    name: "Dana",
    scope: [...PRESETS.member.terms, "row:D1_QUERY"],
    approve: "write",
    expires_at: expect.any(String),
  });
  await expectAccessible(page);
});

test("a link's page says whom it signs in and whom it replaces, and then that it is spent", async () => {
  const server = await startServer();
  const link = await linkFor(server, (await mint(server, "viewer", { name: "Dana" })).id);
  const page = await open(server, link, { owner: true, refusals: [401] });
  await page.getByRole("heading", { name: "Sign in as Dana" }).waitFor();
  await page.getByText("This browser is signed in as the owner").waitFor();
  await expectAccessible(page);
  await button(page, "Sign in").click();
  await page.getByText("Signed in as Dana").waitFor();
  await page.goto(server.url + link);
  await page.getByRole("link", { name: "open the console" }).waitFor();
});

test("a person signs their phone in, and then signs out everywhere", async () => {
  const server = await startServer();
  const { id } = await mint(server, "viewer", { name: "Dana" });
  const page = await open(server, "/console/tokens/self", { token: id });
  await button(page, "Make a sign-in link").click();
  const phone = await signedInBy(server, await shownLink(page));
  expect((await phone.get("/api/tokens/self")).id).toBe(id);
  await expectAccessible(page);

  await button(page, "Sign out everywhere").click();
  await button(page, "End every session?").click();
  await page.getByLabel("Owner key or token").waitFor();
  expect((await phone.get("/api/tokens/self")).http.status).toBe(401);
});

test("the owner's menu opens whole on a small phone", async () => {
  const viewport = { width: 320, height: 600 };
  const page = await open(await startServer(), "/console/tokens", { owner: true, viewport });
  await button(page, "Menu").click();
  const boxes = await page
    .getByRole("navigation", { name: "Console" })
    .getByRole("link")
    .evaluateAll((links) => links.map((link) => link.getBoundingClientRect().toJSON()));
  expect(boxes).toHaveLength(10);
  expect(Math.max(...boxes.map(({ bottom }) => bottom))).toBeLessThanOrEqual(viewport.height);
  expect(Math.max(...boxes.map(({ right }) => right))).toBeLessThanOrEqual(viewport.width);
});

test("a member adds a task", async () => {
  const server = await startServer();
  const page = await open(server, "/console/work", {
    token: (await mint(server, "member", { name: "Dana" })).id,
  });
  await page.getByRole("link", { name: "New task" }).click();
  await button(page, "Create task").waitFor();
  expect(await page.locator("[name=kind-1] option").allTextContents()).toEqual(["Call a row"]);
  expect(await page.getByLabel(/protected paths/i).count()).toBe(0);
  await page.getByLabel(/^Objective/).fill("Write the release notes");
  await page.locator("[name=call-1]").fill("ARTICLE_GET");
  await page.locator("[name=args-1]").fill("notes");
  await button(page, "Create task").click();
  await page.getByText("Replace or close it").waitFor();
});

test("a member edits an article, under their own name", async () => {
  const server = await startInUse();
  const page = await open(server, "/a/plan", { token: (await mint(server, "member", { name: "Dana" })).id });
  const form = await openForm(await openBlock(page, "A private plan"), "Edit");
  await form.locator("textarea").fill("A better plan.");
  await send(form);
  expect(await server.text("plan")).toContain("A better plan.");
  expect(await (await openBlock(page, "A better plan")).textContent()).toContain("edit by Dana");
  const { receipts } = await server.get("/api/receipts?actor=Dana&key=BLOCK_EDIT");
  expect(receipts).toMatchObject([{ actor_name: "Dana", state: "ok" }]);
});

test("a viewer signs in with the token itself, and an article offers no change", async () => {
  const server = await startInUse();
  const { token } = await mint(server, "viewer", { name: HOSTILE });
  const page = await open(server, "/console", { refusals: [403, 404] });
  await page.getByLabel("Owner key or token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  await expectInert(page);
  await expectAccessible(page);
  await page.goto(`${server.url}/console/vault`);
  await page.getByRole("heading", { name: "Not within your reach" }).waitFor();
  await page.goto(`${server.url}/a/plan`);
  expect(await (await openBlock(page, "A private plan")).getByRole("button").allTextContents()).toEqual([
    "Close",
  ]);
  await button(page, "Sign out").click();
  await page.getByRole("heading", { name: "Not found" }).waitFor();
});

test("a held action says so, and its maker cannot approve it", async () => {
  const server = await startServer();
  const asker = await mint(server, "member row:ARTICLE_PUT", { name: "Dana", approve: "write" });
  const member = await open(server, "/console/articles/-/new", { token: asker.id });
  await member.getByLabel(/^Title/).fill("notes");
  await member.getByLabel(/^Markdown/).fill("Some notes.");
  await button(member, "Create article").click();
  await member.getByRole("link", { name: "follow it here" }).click();
  await member.getByRole("heading", { name: "Waiting for approval" }).waitFor();
  expect(await button(member, "Approve and run").count()).toBe(0);
});

test("an approver finds a held call, judges it and lets it run", async () => {
  const server = await startInUse();
  const asker = await mint(server, "row:ARTICLE_PUT", { name: "Dana", approve: "write" });
  await asker.dispatch({ key: "ARTICLE_PUT", args: { slug: "notes", markdown: "Some notes." } });
  const page = await open(server, "/console", {
    token: (await mint(server, "approver", { name: "Sam" })).id,
  });
  await page.getByRole("link", { name: "2 calls to approve" }).click();
  await page.getByRole("link", { name: "ARTICLE_PUT" }).click();
  await page.getByText("Create an article from Markdown").waitFor();
  expect(await page.locator("main").innerText()).toMatch(/Dana asks.*Some notes/s);
  await expectAccessible(page);
  await button(page, "Approve and run").click();
  await button(page, "Run it now?").click();
  await page.getByText("Only its caller and the owner can read these").waitFor();
  expect(await server.text("notes")).toContain("Some notes.");
});
