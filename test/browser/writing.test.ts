import { expect, test } from "vitest";
import { seriousFindings, useBrowser } from "../support/browser.js";
import { button, GUIDE, openBlock, openForm, send, startWithArticles } from "../support/pages.js";
import { mint } from "../support/tokens.js";

const open = useBrowser();

const RED =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const BLUE =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPj/HwADBwIAMCbHYQAAAABJRU5ErkJggg==";

const labelsOf = (panel) => panel.locator(".folds button:visible").allTextContents();
const isLoaded = (image) => image.evaluate(({ naturalWidth }) => naturalWidth > 0);

/** As a paste or a drop of one file. */
const give = (area, how, name, base64) =>
  area.evaluate(
    (element, file) => {
      const data = new DataTransfer();
      data.items.add(new File([Uint8Array.from(atob(file.base64), (each) => each.charCodeAt(0))], file.name));
      const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
      element.dispatchEvent(
        file.how === "paste" ? new ClipboardEvent("paste", init) : new DragEvent("drop", init),
      );
    },
    { how, name, base64 },
  );

test("a panel leads with the common actions, on one line of a phone, and previews a suggestion", async () => {
  const server = await startWithArticles();
  const viewport = { width: 360, height: 700 };
  const owner = await open(server, "/a/guide", { owner: true, viewport });
  expect(await labelsOf(await openBlock(owner, "Drain"))).toEqual(["Edit", "Add below", "Comment", "More"]);
  const visitor = await open(server, "/a/guide", { viewport });
  const panel = await openBlock(visitor, "Drain");
  expect(await labelsOf(panel)).toEqual(["Comment", "Suggest an edit", "Vote", "More"]);
  const tops = await panel
    .locator(".folds > .row > *")
    .evaluateAll((all) => all.map((each) => each.offsetTop));
  expect(new Set(tops).size).toBe(1);
  expect(await visitor.locator(".writer-bar, .article-end, [data-images]").count()).toBe(0);

  const form = await openForm(panel, "Edit");
  await form.getByLabel("Markdown").fill("Drain **every** node.<script>alert(1)</script>");
  await button(form, "Preview").click();
  expect(await form.locator(".previewed strong").innerText()).toBe("every");
  expect((await server.result("REVIEW_INBOX", {})).total).toBe(0);
});

test("an empty article is written from its page, a paragraph to a block, and undone and redone after a reload", async () => {
  const server = await startWithArticles();
  await server.put("fresh", "", { public: false });
  const page = await open(server, "/a/fresh", { owner: true });
  const form = page.locator("form#insert-end");
  await form.getByLabel("Start writing").fill("First *thought*.\n\nSecond thought.");
  await button(form, "Preview").click();
  expect(await form.locator(".previewed em").innerText()).toBe("thought");
  await send(form);
  await form.getByLabel("Keep writing").fill("Third.");
  expect([await page.locator(".block").count(), await page.locator(".previewed").count()]).toEqual([2, 0]);
  await send(form);
  const whole = "First *thought*.\n\nSecond thought.\n\nThird.\n";
  expect(await server.text("fresh")).toBe(whole);

  await server.result("BLOCK_COMMENT", { block_id: (await server.blocks("fresh"))[0].block_id, body: "Hm." });
  await page.reload();
  const bar = page.getByRole("group", { name: "This article" });
  expect(await bar.innerText()).toMatch(/Private\s+Manage\s+Feedback \(1\)\s+Added “Third.”\s+Undo/);
  expect(await bar.getByRole("link", { name: "Manage" }).getAttribute("href")).toBe(
    "/console/articles/fresh",
  );
  expect(await seriousFindings(page)).toEqual([]);
  for (const [name, count] of [
    ["Undo", 2],
    ["Undo", 0],
    ["Redo", 2],
    ["Redo", 3],
  ]) {
    await button(bar, name).click();
    await expect.poll(() => page.locator(".block").count(), { timeout: 10_000 }).toBe(count);
  }
  expect(await server.text("fresh")).toBe(whole);
});

test("an edit, a restore and an undo of a shared block name the other articles, and ask again if there are more", async () => {
  const server = await startWithArticles();
  await server.put("hush", "Quiet.\n", { public: false });
  const page = await open(server, "/a/guide", { owner: true });
  const dialog = page.getByRole("dialog");
  const form = await openForm(await openBlock(page, "Check"), "Edit");
  await form.getByLabel("Markdown").fill("Test the backups.");
  await button(form, "Save").click();
  await dialog.waitFor();
  expect(await dialog.locator("li").allInnerTexts()).toEqual(["The handbook Public"]);
  await server.result("BLOCK_REUSE", { ...server.shared, slug: "hush", after: "" });
  await button(dialog, "Save in all").click();
  await dialog.getByText("The hush Private (new)").waitFor();
  await button(dialog, "Cancel").click();
  expect([await server.text("guide"), await form.getByLabel("Markdown").inputValue()]).toEqual([
    GUIDE,
    "Test the backups.",
  ]);
  await send(form, "Save in all");
  expect(await server.text("hush")).toContain("Test the backups.");

  const panel = await openBlock(page, "Test");
  await panel.getByText("History: 2 versions").click();
  await send(panel.locator("form", { hasText: "Restore version 1" }), "Restore in all");
  expect(await server.text("guide")).toBe(GUIDE);
  await page.getByText("Check the backups first.", { exact: true }).first().waitFor();
  await send(page.locator("form#undo"), "Undo in all");
  expect(await server.text("handbook")).toContain("Test the backups.");
});

test("an image is pasted, dropped or chosen, previewed in private, and published only with its text", async () => {
  const server = await startWithArticles();
  await server.put("hush", "Quiet.\n", { public: false });
  await server.result("BLOCK_REUSE", { ...server.shared, slug: "hush", after: "" });
  // A private image is asked for without the session first.
  const page = await open(server, "/a/hush", { owner: true, refusals: [404] });
  const form = await openForm(await openBlock(page, "Check"), "Edit");
  const area = form.getByLabel("Markdown");
  await area.evaluate((element) => element.setSelectionRange(6, 6));
  await give(area, "paste", "image.png", RED);
  await expect.poll(() => isLoaded(form.locator(".previewed img")), { timeout: 10_000 }).toBe(true);
  await give(area, "drop", "image.png", BLUE);
  await form.locator(".previewed img").nth(1).waitFor();
  const [, first, second] = /^Check !\[image\]\((\S+?)\)!\[image\]\((\S+)\)the backups first\.$/.exec(
    await area.inputValue(),
  );
  expect(first).not.toBe(second);

  const choose = async (name, buffer) => {
    const [chooser] = await Promise.all([
      page.waitForEvent("filechooser"),
      button(form, "Add an image").click(),
    ]);
    await chooser.setFiles({ name, mimeType: "image/png", buffer });
  };
  await choose("notes.png", Buffer.from("Only words."));
  await form.getByText("“notes.png” is not an image").waitFor();
  await choose("huge.png", Buffer.alloc(6 * 2 ** 20));
  await form.getByText("“huge.png” is 6 MB, and an image can be up to 5 MB").waitFor();

  const statusOf = async (slug, path) =>
    (await fetch(`${server.url}/a/${slug}/images/${encodeURIComponent(path)}`)).status;
  await area.fill(`Check ![red](${first})`);
  await send(form, "Save in all");
  expect([await statusOf("guide", first), await statusOf("guide", second)]).toEqual([200, 404]);
  const shown = page.locator(".block > .prose img");
  await expect.poll(() => shown.getAttribute("src"), { timeout: 10_000 }).toContain(RED);
  const other = await openForm(await openBlock(page, "Check"), "Edit");
  await other.getByLabel("Markdown").fill(`Check ![blue](${second})`);
  await send(other, "Save in all");
  await expect.poll(() => shown.getAttribute("src"), { timeout: 10_000 }).toContain(BLUE);
  await server.result("ARTICLE_UPDATE", { slug: "hush", public: true });
  expect([await statusOf("hush", first), await statusOf("hush", second)]).toEqual([404, 200]);
});

test("a refusal is in the page's words, at its field", async () => {
  const server = await startWithArticles();
  await server.put("notes", "Go on. Go on. See [the long docs](https://example.com).\n");
  const page = await open(server, "/a/notes", { owner: true });
  const panel = await openBlock(page, "Go on");
  for (const [action, range, words] of [
    ["Isolate", [0, 0], "Select some of the text first."],
    ["Split", [0, 0], "Put the cursor inside the text, with words on both sides of it."],
    ["Isolate", [0, 6], '"Go on." is in the block 2 times. Select a little more.'],
    [
      "Split",
      [23, 23],
      'The cut falls inside a link: "[the long docs](https://example.com)". Cut before or after it.',
    ],
    ["Reuse", undefined, "Search for a block, and choose one of the matches."],
  ]) {
    const form = await openForm(panel, action);
    if (range) await form.locator("textarea").evaluate((area, at) => area.setSelectionRange(...at), range);
    await form.locator("button").click();
    await form.locator(".field").getByText(words, { exact: true }).waitFor();
  }
});

test("a held edit says so and keeps its text, and a block's own page leads back to the article", async () => {
  const server = await startWithArticles();
  const asker = await mint(server, "member", { approve: "write" });
  const member = await open(server, "/a/guide", { token: asker.id });
  const held = await openForm(await openBlock(member, "Tell"), "Edit");
  await held.getByLabel("Markdown").fill("Tell nobody.");
  await send(held);
  await held.getByRole("link", { name: "follow it here" }).waitFor();
  expect([await held.getByLabel("Markdown").inputValue(), await server.text("guide")]).toEqual([
    "Tell nobody.",
    GUIDE,
  ]);

  const { block_id } = (await server.blocks("guide"))[1];
  const owner = await open(server, `/a/guide/blocks/${block_id}`, { owner: true });
  await button(await openForm(owner.locator(".panel"), "Delete"), "Delete from this article").click();
  await owner.getByText("Deleted “Drain the node. Then restart it.”").waitFor();
});
