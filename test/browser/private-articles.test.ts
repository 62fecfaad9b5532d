import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { button, openBlock, openForm, send, startWithArticles } from "../support/pages.js";

const open = useBrowser();

test("what the owner says or keeps in a private article is published only when asked", async () => {
  const server = await startWithArticles();
  await server.put("hush", "A zebra.[^1]\n\n[^1]: Its stripes.\n", { public: false });
  await server.result("BLOCK_REUSE", { ...server.shared, slug: "hush", after: "" });
  const page = await open(server, "/a/hush", { owner: true, refusals: [422] });
  const comment = await openForm(await openBlock(page, "Check"), "Comment");
  await comment.getByLabel("Your comment").fill("Between us.");
  await send(comment);
  const comments = `/api/blocks/block/${server.shared.block_id}/comments`;
  expect([(await server.get(comments)).total, (await server.keyless.get(comments)).total]).toEqual([1, 0]);

  await page.goto(`${server.url}/a/guide`);
  const reuse = await openForm(await openBlock(page, "Tell"), "Reuse");
  await reuse.getByRole("searchbox").fill("zebra");
  await reuse.getByRole("radio", { name: "A zebra.[^1] Private in The hush" }).check();
  await button(reuse, "Add this block").click();
  expect(await page.getByRole("dialog").innerText()).toContain("Its stripes.");
  await button(page, "Cancel").click();
  expect(await server.text("guide")).not.toContain("zebra");
  await send(reuse, "Publish all of this");
  expect(await server.text("guide")).toContain("A zebra.[^1]\n\n[^1]: Its stripes.");
});

test("a page that was left open neither edits another article's block nor inserts elsewhere", async () => {
  const server = await startWithArticles();
  await server.put("notes", "Alpha.\n\nLast.\n");
  await server.result("BLOCK_REUSE", { ...server.shared, slug: "notes", after: "" });
  const page = await open(server, "/a/notes", { owner: true, refusals: [404] });
  const edit = await openForm(await openBlock(page, "Check"), "Edit");
  await edit.getByLabel("Markdown").fill("Astray.");
  await server.result("BLOCK_DELETE", { ...server.shared, slug: "notes" });
  await button(edit, "Save").click();
  expect(await page.locator(".remains").innerText()).toMatch(/has been deleted from the article.*Astray\./s);
  expect(await server.text("guide")).not.toContain("Astray.");

  const insert = await openForm(await openBlock(page, "Alpha"), "Insert");
  await insert.getByRole("textbox").fill("Second.");
  await server.result("BLOCK_INSERT", { slug: "notes", position: 0, content: "Top." });
  await send(insert);
  expect(await server.text("notes")).toBe("Top.\n\nAlpha.\n\nSecond.\n\nLast.\n");
});
