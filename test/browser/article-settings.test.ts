import { expect, test } from "vitest";
import { markdownOf, pin, post, putArticle, sharedPair } from "../support/articles.js";
import { useBrowser } from "../support/browser.js";
import { expectAccessible, expectInert, HOSTILE } from "../support/console.js";
import { startServer } from "../support/server.js";

const open = useBrowser();
const button = (page, name) => page.getByRole("button", { name, exact: true });
const announced = (page, text) => page.locator("#announcement", { hasText: text }).waitFor();

async function agree(page, opener, answer) {
  await button(page, opener).click();
  const question = await page.getByRole("dialog").innerText();
  await button(page, answer).click();
  return question;
}

test("an article is made from a title alone, even one called New, and a taken address is said at its field", async () => {
  const server = await startServer();
  const page = await open(server, "/console/articles", { owner: true });
  await page.getByRole("link", { name: "New article" }).click();
  await page.getByLabel(/^Title/).fill("The grammar");
  await button(page, "Create article").click();
  await page.getByText("There is already an article at /a/the-grammar").waitFor();
  expect(await page.getByLabel("Address").getAttribute("aria-invalid")).toBe("true");
  await page.getByLabel(/^Title/).fill("New");
  await button(page, "Create article").click();
  await page.getByRole("link", { name: "Manage" }).click();
  await button(page, "Publish").waitFor();
  expect(await server.get("/api/articles/new")).toMatchObject({ title: "New", public: false, markdown: "" });
});

test("an article is renamed, published, withdrawn and deleted, and those that it shares with are named first", async () => {
  const server = await startServer();
  const [shared] = await sharedPair(server, { public: false, title: "Secret plans" });
  await putArticle(server, "c", "# Old name\r\n\r\nText.\r\n", { public: false });
  await post(server, "reuse", { slug: "c", ...pin(shared), position: 1 });
  const page = await open(server, "/console/articles/c", { owner: true });
  await expectAccessible(page);

  await page.getByLabel("Title").fill(HOSTILE);
  await server.result("ARTICLE_UPDATE", { slug: "c", title: "Theirs" });
  await button(page, "Rename").click();
  await page.getByText('has been renamed to "Theirs"').waitFor();
  await page.getByRole("heading", { name: "Theirs" }).waitFor();
  expect(await page.getByLabel("Title").inputValue()).toBe(HOSTILE);
  await button(page, "Rename").click();
  await page.getByRole("heading", { name: HOSTILE }).waitFor();
  await expectInert(page);
  // The page is not read again between these two renames.
  await page.route("**/console/articles/c", () => {});
  await page.getByLabel("Title").fill("In between");
  await button(page, "Rename").click();
  await expect.poll(async () => (await server.get("/api/articles/c")).title).toBe("In between");
  await page.locator("#rename:not([aria-busy])").waitFor();
  await page.getByLabel("Title").fill("Old name");
  await button(page, "Rename").click();
  await expect.poll(async () => (await server.get("/api/articles/c")).title).toBe("Old name");
  await page.unrouteAll();
  await page.reload();
  await page.getByText("Its opening heading changes too").waitFor();
  await page.getByLabel("Title").fill("A *starred* <name>");
  await button(page, "Rename").click();
  await expect.poll(() => markdownOf(server, "c")).toMatch(/^# A \\\*starred\\\* \\<name\\>\r\n/);

  expect(await agree(page, "Publish", "Publish it")).toContain("1 block of Secret plans");
  await announced(page, "public");
  expect((await server.keyless.get("/a/c")).http.text.match(/<h1/g)).toHaveLength(1);
  expect(await agree(page, "Withdraw", "Withdraw it")).toContain("1 block of a, which stays public");
  await announced(page, "private");
  expect(await server.keyless.get("/api/articles/c")).toMatchObject({ error: "not_found" });

  await button(page, "Delete article").click();
  expect(await page.getByRole("dialog").innerText()).toContain("Secret plans keeps the 1 block");
  await post(server, "insert", { slug: "c", after: "", content: "Written meanwhile." });
  await button(page, "Delete it").click();
  await page.getByText("Nothing was changed").waitFor();
  await page.getByText(`${(await server.get("/api/articles/c")).block_count} blocks. Write`).waitFor();
  await agree(page, "Delete article", "Delete it");
  await page.waitForURL(/console\/articles$/);
  expect(await server.get("/api/articles/c")).toMatchObject({ error: "not_found" });
});

test("the history undoes anyone's change, and puts a deleted block back in its place", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(server, "a", `One.\n\n\`${HOSTILE}\`\n\nThree.\n\nFour.\n\nFive.\n`, {
    public: false,
  });
  const before = await markdownOf(server, "a");
  await post(server, "delete", { slug: "a", ...pin(blocks[1]) });
  await server.result("ARTICLE_UPDATE", { slug: "a", public: true });
  await post(server, "edit", { ...pin(blocks[4]), content: "A mistake." });
  const page = await open(server, "/console/articles/a/history", { owner: true });
  await expectInert(page);
  await expectAccessible(page);
  await button(page.getByRole("listitem").filter({ hasText: "A mistake." }), "Undo").click();
  await page.getByText("undone", { exact: true }).waitFor();
  expect(await agree(page, "Put it back", "Publish all of this")).toContain(HOSTILE);
  await page.getByText("No block has been deleted").waitFor();
  expect(await markdownOf(server, "a")).toBe(before);
});

test("the whole text is previewed, merged with another's change, and saved with its line ends", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(server, "a", "Shared.\r\n\r\nMiddle.\r\n\r\nLast.\r\n");
  await putArticle(server, "b", "Other.\n", { title: "The other" });
  await post(server, "reuse", { slug: "b", ...pin(blocks[0]), position: 0 });
  expect((await server.keyless.get("/a/a/text")).http.status).toBe(403);
  const page = await open(server, "/console/articles/a", { owner: true });
  await page.getByRole("link", { name: "Edit the whole text" }).click();
  await page.waitForURL(/text$/);
  await page.getByLabel("Markdown").fill("Now **mine**.\n\nMiddle.\n\nLast.\n");
  await button(page, "Preview").click();
  await page.locator(".previewed strong").waitFor();
  await post(server, "edit", { ...pin(blocks[2]), content: "Theirs." });
  await button(page, "Save").click();
  await button(page, "Save this result").waitFor();
  await expectAccessible(page);
  expect(await agree(page, "Save this result", "Save as copies")).toContain("The other");
  await page.waitForURL(/\/a\/a$/);
  expect(await markdownOf(server, "a")).toBe("Now **mine**.\r\n\r\nMiddle.\r\n\r\nTheirs.\r\n");
  expect(await markdownOf(server, "b")).toContain("Shared.");
  await button(page, "Undo").click();
  await expect.poll(() => markdownOf(server, "a")).toBe("Shared.\r\n\r\nMiddle.\r\n\r\nTheirs.\r\n");
});
