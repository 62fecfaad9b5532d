import { describe, expect, it } from "vitest";
import { seriousFindings, useBrowser } from "../support/browser.js";
import { button, GUIDE, openBlock, openForm, send, startWithArticles } from "../support/pages.js";

const open = useBrowser();

const select = (page, from, to) =>
  page.evaluate(
    (words) => {
      const walker = document.createTreeWalker(document.querySelector("article"), NodeFilter.SHOW_TEXT);
      const nodes = [];
      while (walker.nextNode()) nodes.push(walker.currentNode);
      const [start, end] = words.map((word) => nodes.find(({ data }) => data.includes(word)));
      const endOffset = end.data.indexOf(words[1]) + words[1].length;
      getSelection().setBaseAndExtent(start, start.data.indexOf(words[0]), end, endOffset);
    },
    [from, to],
  );

describe("a visitor", () => {
  it("suggests an edit, which the owner accepts, and a second article shows it", async () => {
    const server = await startWithArticles();
    const visitor = await open(server, "/a");
    await visitor.getByRole("link", { name: "The guide" }).click();
    await visitor.waitForURL("**/a/guide");
    const panel = await openBlock(visitor, "Check the backups");
    expect(await panel.innerText()).toContain("Also used in The handbook");
    const comment = await openForm(panel, "Comment");
    await comment.getByLabel("Your comment").fill("Checking is not enough.");
    await comment.getByLabel("Your name").fill("Ada");
    await send(comment);
    const edit = await openForm(panel, "Edit");
    await edit.getByLabel("Markdown").fill("Restore the backups first.");
    await send(edit);
    const id = await panel.getByRole("link", { name: "Follow your" }).getAttribute("data-suggestion");
    expect(await server.text("guide")).toBe(GUIDE);
    expect(await seriousFindings(visitor)).toEqual([]);

    const owner = await open(server, "/inbox", { owner: true });
    expect(await owner.locator("del, ins").allTextContents()).toEqual(["Check", "Restore"]);
    expect(await seriousFindings(owner)).toEqual([]);
    await button(owner, "Accept").click();
    await button(owner, "Accept in all").click();
    await owner.getByText("Accepted. The article has changed.").waitFor();
    expect(await server.keyless.get(`/api/blocks/proposals/${id}`)).toMatchObject({
      state: "accepted",
      actor: "Ada",
    });

    await visitor.goto(`${server.url}/a/handbook`);
    const after = await openBlock(visitor, "Restore the backups first.");
    expect(await after.innerText()).toMatch(
      /Ada unverified.*outdated: on version 1\s+Checking is not enough/,
    );
    await after.getByText("History: 2 versions").click();
    expect(await after.locator("ins").innerText()).toBe("Restore");
  });

  it("votes by keyboard alone, on a phone in the dark", async () => {
    const server = await startWithArticles();
    const page = await open(server, "/a/guide", {
      colorScheme: "dark",
      viewport: { width: 360, height: 700 },
    });
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await press("Tab", "Tab", "Tab", "Tab", "Enter");
    await page.locator(".panel:focus").waitFor();
    await press("Tab", "Tab", "Tab", "Tab", "Tab", "Enter", "Space", "Control+Enter");
    await page.getByText("Votes: Good as it is (1)").waitFor();
    expect(await seriousFindings(page)).toEqual([]);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
    await press("Escape");
    expect([await page.locator(".panel").isVisible(), await page.locator(".handle:focus").count()]).toEqual([
      false,
      1,
    ]);
  });

  it("comments on selected text, and suggests isolating it with its Markdown", async () => {
    const server = await startWithArticles();
    await server.put("notes", "Start here. Keep **all** the logs. Stop there.\n");
    const page = await open(server, "/a/notes");
    await select(page, "Keep", "logs.");
    await button(page.locator(".selection-bar"), "Comment").click();
    await page.locator("textarea:focus").pressSequentially("Why?");
    await send(page.locator('form[data-action="block-comment"]'));
    await select(page, "Keep", "logs.");
    await button(page.locator(".selection-bar"), "Make it a block").click();
    const form = page.locator('[data-fold="isolate"] form');
    await form.getByLabel("Why").fill("It is a rule of its own.");
    await send(form);
    expect((await server.result("REVIEW_INBOX", {})).blocks[0].items).toMatchObject([
      { body: "“Keep all the logs.”\n\nWhy?" },
      { kind: "isolate", payload: { selected_text: "Keep **all** the logs." } },
    ]);
  });

  it("suggests every rearrangement, and the inbox shows what each would do", async () => {
    const server = await startWithArticles();
    const page = await open(server, "/a/guide");
    const panel = await openBlock(page, "Drain the node");
    for (const name of ["Split", "Move", "Merge", "Delete", "Reuse"]) {
      const form = await openForm(panel, name);
      if (name === "Split")
        await form.locator("[data-pick]").evaluate((area) => area.setSelectionRange(16, 16));
      if (name === "Reuse") {
        await form.getByRole("searchbox").fill("keys");
        await form.getByRole("radio", { name: "Rotate the keys" }).check();
      }
      await form.getByLabel("Why").fill("It reads better.");
      await send(form);
    }
    expect(await server.text("guide")).toBe(GUIDE);
    const owner = await open(server, "/inbox", { owner: true });
    expect((await owner.locator("li pre").allTextContents()).sort()).toEqual([
      "Drain the node. \n— new block —\nThen restart it.",
      "Drain the node. Then restart it.",
      "Drain the node. Then restart it.\n— next block —\nTell the team when it is done.",
      "after “Drain the node. Then restart it.”\n\nRotate the keys monthly.",
      "“Drain the node. Then restart it.”\n\nafter “Check the backups first.”\nat the start",
    ]);
  });

  it("reads an article and its comments with no script", async () => {
    const server = await startWithArticles();
    await server.result("BLOCK_COMMENT", { ...server.shared, body: "Which backups?" });
    const page = await open(server, "/a/guide", { javaScriptEnabled: false });
    expect(await page.locator("footer").innerText()).toContain(`${server.url}/api/blocks/article/guide`);
    await page.getByRole("link", { name: "Block 1: 1 comment" }).click();
    expect(await page.locator("main").innerText()).toMatch(/Check the backups first.*Which backups\?/s);
  });
});
