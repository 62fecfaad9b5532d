import { expect, test } from "vitest";
import { seriousFindings, useBrowser } from "../support/browser.js";
import { button, openBlock, startWithArticles } from "../support/pages.js";
import { mint } from "../support/tokens.js";

const open = useBrowser();
const DOT = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";

const link = (page, name) => page.getByRole("link", { name, exact: true });
const shown = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();

async function suggest(page, passage, content) {
  const panel = await openBlock(page, passage);
  await button(panel, "Suggest an edit").click();
  const form = panel.locator("form:visible");
  await form.locator("[name=content]").fill(content);
  await button(form, "Send suggestion").click();
  await link(panel, "Follow your suggestion").waitFor();
  return panel;
}

async function vote(panel, label) {
  await button(panel, "Vote").click();
  await panel.getByLabel(label).check();
  await button(panel, "Cast vote").click();
  await shown(panel, `Your vote: ${label}`);
}

test("a visitor finds a suggestion again and reads why it was rejected, until the article is withdrawn", async () => {
  const server = await startWithArticles();
  const page = await open(server, "/a/guide", { refusals: [404] });
  expect(await link(page, "Your suggestions").count()).toBe(0);
  await suggest(page, "Tell the team", "Tell everyone when it is done.");

  const inbox = await open(server, "/console/inbox", { owner: true });
  await inbox.getByText("Reject", { exact: true }).click();
  await shown(inbox, "Its author can read this on the suggestion’s page");
  await inbox.getByLabel("Why not?").fill("Only <the team> needs to know.");
  await button(inbox, "Reject the suggestion").click();
  await shown(inbox, "Nothing is open");

  const later = await page.context().newPage();
  await later.goto(`${server.url}/a/guide`);
  await link(later, "Your suggestions").click();
  await link(later, "Suggestion to edit a block").waitFor();
  expect(await seriousFindings(later)).toEqual([]);
  await link(later, "Suggestion to edit a block").click();
  await later.locator(".verdict").waitFor();
  await link(later, "Your suggestions").waitFor();
  expect(await later.locator(".verdict").innerText()).toMatch(/Rejected.*Only <the team> needs to know/s);
  expect(await later.locator("del, ins").allTextContents()).toEqual(["the team ", "everyone "]);
  expect(await seriousFindings(later)).toEqual([]);

  const [{ id }] = (await server.result("RECEIPT_LIST", { key: "BLOCK_SUGGEST" })).receipts;
  await page.goto(`${server.url}/api/blocks/proposals/${id}`);
  await shown(page, "needs to know");
  await server.result("ARTICLE_UPDATE", { slug: "guide", public: false });
  for (const each of [page, later]) {
    await each.reload();
    await shown(each, "Rejected");
    expect(await each.content()).not.toMatch(/everyone|team|guide/i);
  }
});

test("a visitor sees their vote, and a later one replaces it, also from a fresh browser", async () => {
  const server = await startWithArticles();
  await vote(await openBlock(await open(server, "/a/guide"), "Tell the team"), "Not right");
  const panel = await openBlock(await open(server, "/a/guide"), "Tell the team");
  await shown(panel, "Your vote: Not right");
  await vote(panel, "Good as it is");
  expect((await server.blocks("guide"))[2].verdicts).toEqual({
    positive: 1,
    negative: 0,
    edit: 0,
    delete: 0,
  });
});

async function startWithInvitation() {
  const server = await startWithArticles();
  const far = '<img src="https://far.example/b.gif" alt="Far" referrerpolicy="unsafe-url">';
  await server.put("draft", `A **private** plan.\n\n![Near](a.gif)\n\n${far}\n`, { public: false });
  await server.result("ARTICLE_IMAGE_PUT", { slug: "draft", path: "a.gif", base64: DOT });
  const { url, token } = await server.result("ARTICLE_INVITE", { slug: "draft", name: "Ada" });
  return { server, url, token };
}

test("an invited person reads a private article with its images, and gets the forms", async () => {
  const { server, url } = await startWithInvitation();
  const page = await open(server, "/healthz", { refusals: [404] });
  const remote = page.waitForRequest(/far\.example/);
  await page.goto(url);
  expect(JSON.stringify(await (await remote).allHeaders())).not.toMatch(/referer|gt_/);
  expect(await page.locator(".prose strong").innerText()).toBe("private");
  await page.waitForFunction(() => document.querySelector("img[alt=Near]").naturalWidth === 1);
  expect(await page.getByText("block_id:").first().isVisible()).toBe(false);
  expect(await seriousFindings(page)).toEqual([]);
  expect((await server.result("REVIEW_INBOX", {})).total).toBe(0);
  await vote(await suggest(page, "A private plan", "A secret plan."), "Needs an edit");
  expect((await server.result("REVIEW_INBOX", {})).blocks[0].items).toMatchObject([
    { actor: "Ada", kind: "edit" },
    { actor: "Ada", verdict: "edit" },
  ]);
});

test("an invited person finds the answer from any browser, until the owner revokes the link", async () => {
  const { server, url, token } = await startWithInvitation();
  const [{ block_id, content_hash }] = await server.blocks("draft");
  const body = `draft|${block_id}|${content_hash}|edit|{"content":"A **secret** plan."}`;
  const { result } = await server.keyless.get(`/web/run/BLOCK_SUGGEST?body=${body}&share=${token}`);
  await server.result("REVIEW_ACCEPT", { id: result.id, note: "Well spotted." });
  const page = await open(server, url.slice(server.url.length), { refusals: [401, 404] });
  await link(page, "Your suggestions").click();
  await link(page, "Suggestion to edit a block").click();
  await shown(page, "Why it was accepted");
  expect(await page.locator("ins").innerText()).toBe("secret");

  const owner = await open(server, "/console/articles/draft/critics", { owner: true });
  await button(owner.getByRole("listitem").filter({ hasText: "Ada" }), "Revoke").click();
  await button(owner, "End this link?").click();
  await shown(owner, "No invitation is out");
  await page.reload();
  await shown(page, "this tab has forgotten it");
  expect(await page.locator("main").innerText()).toContain("Accepted");
  expect(await page.content()).not.toMatch(/secret|spotted|draft/);
});

test("a pasted token with too little scope leaves a visitor's panel, and can be forgotten on any page", async () => {
  const server = await startWithArticles();
  const { token } = await mint(server, "row:ECHO");
  const page = await open(server, "/a/guide", { refusals: [404] });
  await page.getByText("Use a token").click();
  await page.locator("[name=token]").fill(token);
  await button(page, "Use this token").click();
  await shown(page, "This tab now uses your token");
  await vote(await openBlock(page, "Tell the team"), "Not right");
  await page.goto(`${server.url}/a/no-such-article`);
  await button(page, "Forget it").click();
  await shown(page, "Use a token");
  expect(await page.evaluate(() => sessionStorage.getItem("grammar-token"))).toBeNull();
});

test("a pasted answer keeps its bars, and accepting names the other articles and disarms what it outdates", async () => {
  const server = await startWithArticles();
  const { block_id, expected_hash } = server.shared;
  const edit = (content) =>
    `[BLOCK_SUGGEST]guide|${block_id}|${expected_hash}|edit|${JSON.stringify({ content })}[/BLOCK_SUGGEST]`;
  const comment = (body) => `[BLOCK_COMMENT]${block_id}|${body}[/BLOCK_COMMENT]`;
  const page = await open(server, "/console/inbox?slug=guide", { owner: true });
  const answer = [
    comment("Either this | or that"),
    comment("Use Map|Set"),
    `[BLOCK_VERDICT]${block_id}|splendid[/BLOCK_VERDICT]`,
    edit("Run a || b."),
    edit("Wait."),
  ];
  await page.getByLabel("The answer").fill(answer.join("\n"));
  await button(page, "Record the answer").click();
  await shown(page, "Not all of this was recorded");
  const entries = page.locator(".entries > li");
  await expect.poll(() => entries.count()).toBe(4);
  expect(await entries.first().innerText()).toMatch(/a pasted answer.*Either this \| or that/s);
  expect(await entries.nth(1).innerText()).toMatch(/a pasted answer.*Use Map\|Set/s);

  await button(entries.nth(2), "Accept").click();
  const question = page.getByRole("dialog");
  expect(await question.getByRole("listitem").innerText()).toContain("The handbook");
  expect(await server.text("handbook")).toContain("Check the backups");
  await button(question, "Accept in all").click();
  await shown(page, "The text has changed since this was suggested");
  expect(await button(page, "Accept").count()).toBe(0);
  expect(await server.text("handbook")).toContain("Run a || b.");
});
