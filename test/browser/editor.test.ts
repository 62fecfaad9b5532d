import { describe, expect, it } from "vitest";
import { seriousFindings, useBrowser } from "../support/browser.js";
import { button, openBlock, openForm, send, startWithArticles } from "../support/pages.js";

const open = useBrowser();
const pointAt = (form, start, end = start) =>
  form.locator("[data-pick]").evaluate((area, range) => area.setSelectionRange(...range), [start, end]);

describe("an editor", () => {
  it("edits, moves, merges, reuses, copies, inserts and deletes in place", async () => {
    const server = await startWithArticles();
    const page = await open(server, "/a/guide", { owner: true });
    const act = async (text, name, fill, ...agreeing) => {
      const form = await openForm(await openBlock(page, text), name);
      await fill?.(form);
      await send(form, ...agreeing);
    };
    const shown = async () =>
      (await page.locator(".prose").allInnerTexts()).map((text) => text.split(" ")[0]);

    await act(
      "Check",
      "Edit",
      (form) => form.getByLabel("Markdown").fill("Test the backups first."),
      "Save in all",
    );
    expect(await page.locator("#announcement").innerText()).toBe("Saved in 2 articles.");
    await act("Tell", "Move", (form) => form.getByLabel("Where to").selectOption("To the start"));
    expect(await shown()).toEqual(["Tell", "Test", "Drain"]);
    await act("Drain", "Reuse", async (form) => {
      await form.getByRole("searchbox").fill("rotate keys");
      await form.getByRole("radio", { name: "Rotate the keys" }).check();
    });
    expect(await shown()).toEqual(["Tell", "Test", "Drain", "Rotate"]);
    await act("Test", "Copy", undefined, "Stop sharing");
    expect((await server.blocks("guide")).map((block) => block.reference_count)).toEqual([1, 1, 1, 2]);
    await act("Tell", "Merge");
    await act("Drain", "Delete");
    await act("Rotate", "Insert", (form) => form.locator("textarea").fill("Go home."));
    expect(await shown()).toEqual(["Tell", "Rotate", "Go"]);
    expect(await server.text("guide")).toBe(
      "Tell the team when it is done.\n\nTest the backups first.\n\nRotate the keys monthly.\n\nGo home.\n",
    );
  });

  it("cuts at the cursor and the selection, past emoji and CRLF, and is told why a cut is refused", async () => {
    const server = await startWithArticles();
    const markdown = "Wake 🙂🙂 up.\r\nGet out. Walk on. Sit down. Rest now.\r\n";
    await server.put("day", markdown);
    const page = await open(server, "/a/day", { owner: true, refusals: [400, 422] });
    const split = await openForm(await openBlock(page, "Wake"), "Split");
    await pointAt(split, 2);
    await button(split, "Split here").click();
    expect(await split.locator(".problem:not(:empty)").innerText()).toContain("word");
    await pointAt(split, "Wake 🙂🙂 up.\nGet out. ".length);
    await send(split);
    const isolate = await openForm(await openBlock(page, "Walk"), "Isolate");
    await pointAt(isolate, 9, 18);
    await send(isolate);
    expect((await server.blocks("day")).map(({ content }) => content.trim())).toEqual([
      "Wake 🙂🙂 up.\r\nGet out.",
      "Walk on.",
      "Sit down.",
      "Rest now.",
    ]);
    expect(await server.text("day")).toBe(markdown);
    const tops = await page.locator(".prose p").evaluateAll((all) => all.map(({ offsetTop }) => offsetTop));
    expect(tops, "the pieces still read as one line").toEqual(Array(4).fill(tops[0]));
    const edit = await openForm(await openBlock(page, "Wake"), "Edit");
    await edit.getByLabel("Markdown").fill("Wake up.\nGet up.");
    await send(edit);
    expect(await server.text("day")).toBe("Wake up.\r\nGet up. Walk on. Sit down. Rest now.\r\n");
  });

  it("keeps what was typed when an edit is stale, and sees what changed", async () => {
    const server = await startWithArticles();
    const page = await open(server, "/a/guide", { owner: true, refusals: [409] });
    const panel = await openBlock(page, "Check");
    const form = await openForm(panel, "Edit");
    await form.getByLabel("Markdown").fill("Check the backups twice.");
    await server.result("BLOCK_EDIT", { ...server.shared, content: "Check the snapshots first." });
    await button(form, "Save").click();
    await form.getByText("What you typed is kept").waitFor();
    expect(await panel.locator(".notice :is(del, ins)").allTextContents()).toEqual(["backups", "snapshots"]);
    expect(await form.getByLabel("Markdown").inputValue()).toBe("Check the backups twice.");
    expect(await seriousFindings(page)).toEqual([]);
    await send(form, "Save in all");
    expect(await server.text("handbook")).toContain("Check the backups twice.");
  });

  it("keeps a draft in one block while changing another", async () => {
    const server = await startWithArticles();
    const page = await open(server, "/a/guide", { owner: true });
    await (await openForm(await openBlock(page, "Check"), "Comment"))
      .getByLabel("Your comment")
      .fill("Half a");
    await send(await openForm(await openBlock(page, "Tell"), "Delete"));
    expect(await (await openBlock(page, "Check")).getByLabel("Your comment").inputValue()).toBe("Half a");
    await page.reload();
    await page.getByText("This is what you typed earlier").waitFor();
    expect(await page.getByLabel("Your comment").inputValue()).toBe("Half a");
  });

  it("edits with a pasted token, until it is forgotten", async () => {
    const server = await startWithArticles();
    const { token } = await server.result("TOKEN_MINT", { scope: "pfx:BLOCK_" });
    const page = await open(server, "/a/guide", { refusals: [401] });
    await page.getByText("Use a token").click();
    await page.getByLabel("A token").fill("wrong");
    await button(page, "Use this token").click();
    await page.getByText("The token is not known.").waitFor();
    await page.getByLabel("A token").fill(token);
    await send(page.locator("form#token"));
    await page.reload();
    await page.getByText("This tab is using a token").waitFor();
    await send(await openForm(await openBlock(page, "Tell"), "Delete"));
    expect(await server.text("guide")).not.toContain("Tell");
    await button(page, "Forget it").click();
    await page.getByText("Use a token").waitFor();
  });

  it("invites a critic, pastes its answer, and works through the inbox", async () => {
    const server = await startWithArticles();
    const page = await open(server, "/inbox", { owner: true });
    const form = (id) => page.locator(`form#${id}`);
    await form("invite").getByLabel("Article").selectOption("The guide");
    await send(form("invite"));
    const link = await page.locator(".copyable pre").textContent();
    const critic = await open(server, link.slice(server.url.length));
    expect(await seriousFindings(critic)).toEqual([]);
    const tags = await critic.locator("pre", { hasText: "[BLOCK_" }).allTextContents();
    await critic.getByText("If you are a model").click();
    await critic.locator("li", { hasText: "Needs an edit" }).last().getByRole("link").click();
    expect((await server.blocks("guide")).at(-1).verdicts.edit).toBe(1);

    await form("paste").getByLabel("Article").selectOption("The guide");
    await form("paste")
      .getByLabel("The answer")
      .fill(`Here you are.\n${tags.join("\n")}\n[ECHO]x[/ECHO]`);
    await button(page, "Record the answer").click();
    await page.getByText("Not all of this was recorded").waitFor();
    expect(await form("paste").locator(".outcome").innerText()).toMatch(/Recorded [1-9].*ECHO/s);

    const entries = page.locator(".entries > li");
    const entry = entries.filter({ has: button(page, "Resolve") }).first();
    await entry.locator("summary").click();
    await entry.getByLabel("Your reply").fill("Thank you.");
    await button(entry, "Post reply").click();
    await page.locator(".reply").waitFor();
    await page.getByText("Reject", { exact: true }).click();
    for (const name of ["Resolve", "Reject the suggestion", "Hide"]) {
      const before = await entries.count();
      await button(page, name).first().click();
      await expect.poll(() => entries.count()).toBe(before - 1);
    }
    for (const state of ["rejected", "hidden", "resolved"]) {
      await page.goto(`${server.url}/inbox?state=${state}`);
      expect(await page.locator(".entries > li").count(), state).toBe(1);
    }
    expect(await page.locator(".reply").innerText()).toContain("Thank you.");
  });
});
