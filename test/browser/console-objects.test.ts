import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { expectAccessible, expectInert, HOSTILE, tabTo } from "../support/console.js";
import { startServer } from "../support/server.js";

const open = useBrowser();
const button = (page, name) => page.getByRole("button", { name, exact: true });

async function startWith(content) {
  const server = await startServer();
  const address = "/api/objects/db:notes/plan.md";
  const read = () => server.get(address);
  const write = async (content) =>
    server.request("PUT", address, { content, current_hash: (await read()).current_hash ?? "new" });
  await write(content);
  const page = await open(server, "/console/objects/edit?path=db:notes/plan.md", { owner: true });
  return { server, page, read, write, editor: page.getByRole("textbox", { name: "Content" }) };
}

test("an object is created, found, compared, deleted and restored, with its text as text", async () => {
  const page = await open(await startServer(), "/console/objects/new", { owner: true });
  const look = async () => {
    await expectInert(page);
    await expectAccessible(page);
  };
  await page.getByLabel("Path").fill(`db:${HOSTILE}`);
  await tabTo(page, page.getByLabel("Content"));
  await page.keyboard.insertText(`\n${HOSTILE}`);
  await page.keyboard.press("Control+Enter");
  await page.getByText("As it is now").waitFor();
  expect(await page.locator("pre").textContent()).toBe(`\n${HOSTILE}`);
  await look();
  await page.getByRole("link", { name: "Objects" }).first().click();
  await page.getByRole("searchbox").fill("db:none");
  await page.getByText("No path starts with").waitFor();
  await page.getByRole("searchbox").fill('db:"');
  await page.getByRole("link", { name: "History of" }).waitFor();
  await look();
  await page.getByRole("link", { name: "History of" }).click();
  await page.getByRole("link", { name: "Edit" }).click();
  await button(page, "Delete").click();
  await button(page, "Delete this object?").click();
  await page.getByRole("link", { name: "Changes in version 2" }).waitFor();
  await look();
  await page.getByRole("link", { name: "Changes in version 2" }).click();
  await page.locator("del", { hasText: HOSTILE }).waitFor();
  await look();
  await page.goBack();
  await page.getByRole("link", { name: "Version 1", exact: true }).click();
  await page.getByRole("link", { name: "Open in the editor" }).click();
  await button(page, "Save").click();
  await page.getByText("Saved as version 3").waitFor();
  expect(await page.locator("pre").textContent()).toBe(`\n${HOSTILE}`);
});

test("a stale save keeps what was typed, and merging keeps both changes, the CRLFs and the BOM", async () => {
  const { page, read, write, editor } = await startWith("\uFEFFone\r\ntwo\r\nthree\r\nfour\r\n");
  const typed = (await editor.inputValue()).replace("four", "four\nfive");
  await editor.fill(typed);
  await write("\uFEFFONE\r\ntwo\r\nthree\r\nfour\r\n");
  await button(page, "Save").click();
  await page.getByText("Someone else changed this").waitFor();
  expect(await editor.inputValue()).toBe(typed);
  await expectAccessible(page);
  await button(page, "Save this result").click();
  await page.getByText("Saved as version 3").waitFor();
  expect((await read()).content).toBe("\uFEFFONE\r\ntwo\r\nthree\r\nfour\r\nfive\r\n");
});

test("another's change is overwritten only by choice, and mixed line ends stay", async () => {
  const { page, read, write, editor } = await startWith("a\r\nb\nc\r\nd");
  await editor.fill("a\nb\nc\nmine");
  await write("a\r\nb\nc\r\ntheirs");
  await button(page, "Save").click();
  await page.getByLabel("Yours").check();
  await button(page, "Show the result").click();
  await button(page, "Save this result").waitFor();
  expect((await read()).content).toContain("theirs");
  await button(page, "Save this result").click();
  await page.getByText("Saved as version 3").waitFor();
  expect((await read()).content).toBe("a\r\nb\nc\r\nmine");
});

test("a deleted object is found and restored, but not over one that was written since", async () => {
  const { server, page, read, write } = await startWith("a\r\nb");
  const remove = async () =>
    server.result("OBJECT_DELETE", { path: "db:notes/plan.md", current_hash: (await read()).current_hash });
  await remove();
  await page.goto(`${server.url}/console/objects`);
  await page.getByLabel("Show").selectOption("those that were deleted");
  await page.getByRole("link", { name: "db:notes/plan.md", exact: true }).click();
  await button(page, "Restore it").click();
  await page.getByText("Version 1 is restored").waitFor();
  expect((await read()).content).toBe("a\r\nb");

  await remove();
  await page.reload();
  await page.route("**/actions/object-restore", (route) => write("newer").then(() => route.continue()));
  await button(page, "Restore it").click();
  await page.getByText("was written or deleted after this page showed it").waitFor();
  await page.locator("pre", { hasText: "newer" }).waitFor();
  expect((await read()).content).toBe("newer");
});
