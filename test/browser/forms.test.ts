// What the kit does for every form, tried on a few of them.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { pin, putArticle, sharedPair } from "../support/articles.js";
import { signIn, useBrowser } from "../support/browser.js";
import { beforeNextAction, expectAccessible, returnToTab } from "../support/console.js";
import { button, openBlock, openForm } from "../support/pages.js";
import { startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";

const open = useBrowser();
const ACTIONS = "**/console/actions/*";
const RESTORED = "This is what you typed earlier";
const cleanUps = [];
let server: Awaited<ReturnType<typeof startServer>>;
beforeAll(async () => {
  server = await startServer({ cleanUp: (step) => cleanUps.unshift(step) });
});
afterAll(async () => {
  for (const step of cleanUps) await step();
});

const asOwner = (path) => open(server, path, { owner: true, refusals: [502] });
const countOk = async (key) => (await server.get(`/api/receipts?key=${key}&state=ok`)).total;
const stored = (page) => page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }]));

const readObject = (path) => server.get(`/api/objects/${path}`);
const writeObject = async (path, content) =>
  server.request("PUT", `/api/objects/${path}`, {
    content,
    current_hash: (await readObject(path)).current_hash ?? "new",
  });

/** The next action runs, and a proxy then fails in place of its answer. */
async function pressAndLoseAnswer(page, name, scope = page) {
  const lose = async (route) => {
    await route.fetch();
    await route.fulfill({ status: 502, body: "Bad gateway" });
  };
  await page.route(/actions\/\w+-(create|mint|comment|save)$/, lose, { times: 1 });
  await button(scope, name).click();
  await page.getByText("may or may not have been done").waitFor();
}

/** Holds the next such request until the function that this gives is called. */
async function hold(page, address) {
  let release = () => {};
  const released = new Promise((resolve) => {
    release = resolve;
  });
  await page.route(address, (route) => released.then(() => route.continue()), { times: 1 });
  return release;
}

async function newTask(objective) {
  const page = await asOwner("/console/work/new");
  await page.getByLabel("Objective").fill(objective);
  await page.locator("[name=kind-1]").selectOption("call");
  await page.locator("[name=call-1]").fill("ECHO");
  await page.locator("[name=args-1]").fill("fine");
  return page;
}

describe("a draft", () => {
  test("outlives another tab, Back and a reload, conflicts if it is old, and can be discarded", async () => {
    await writeObject("db:plan", "one\n");
    const page = await asOwner("/console/objects/edit?path=db:plan");
    const editor = page.getByRole("textbox", { name: "Content" });
    await editor.fill("mine\n");
    await page.getByRole("link", { name: "History" }).click();
    await page.waitForURL("**/history*");
    await page.goBack();
    await expect.poll(() => editor.inputValue()).toBe("mine\n");

    await writeObject("db:plan", "theirs\n");
    await page.reload();
    await page.getByText(RESTORED).waitFor();
    expect(await editor.inputValue()).toBe("mine\n");
    await expectAccessible(page);
    await button(page, "Save").click();
    await page.locator("#editor > .outcome").getByText("theirs").first().waitFor();
    expect((await readObject("db:plan")).content).toBe("theirs\n");

    await page.reload();
    await button(page, "Discard").click();
    expect(await editor.inputValue()).toBe("theirs\n");
    expect(await stored(page)).not.toContain("mine");
    await editor.fill("ours\n");
    await button(page, "Save").click();
    await page.waitForURL("**/content*");
    expect((await readObject("db:plan")).content).toBe("ours\n");
    expect(await stored(page)).not.toContain("ours");
  });

  test("keeps what is typed while a save's answer is on its way, and then saves that too", async () => {
    await writeObject("db:slow", "one");
    const page = await asOwner("/console/objects/edit?path=db:slow");
    const editor = page.getByRole("textbox", { name: "Content" });
    await editor.fill("two");
    const release = await hold(page, ACTIONS);
    await Promise.all([page.waitForRequest(ACTIONS), button(page, "Save").click()]);
    await editor.fill("two three");
    release();
    await page.getByText("What you typed since is not saved yet").waitFor();
    const { content, current_hash } = await readObject("db:slow");
    expect([content, await editor.inputValue()]).toEqual(["two", "two three"]);
    await expect.poll(() => stored(page)).toContain(current_hash);
    await page.reload();
    await page.getByText(RESTORED).waitFor();
    await button(page, "Save").click();
    await page.waitForURL("**/content*");
    expect((await readObject("db:slow")).content).toBe("two three");
  });

  test("that is typed while a merged save is on its way does not undo the other person's change", async () => {
    await writeObject("db:merged", "one\ntwo\nthree\nfour\nfive\n");
    const page = await asOwner("/console/objects/edit?path=db:merged");
    const editor = page.getByRole("textbox", { name: "Content" });
    await editor.fill("mine\ntwo\nthree\nfour\nfive\n");
    await writeObject("db:merged", "one\ntwo\nthree\nfour\ntheirs\n");
    await button(page, "Save").click();
    await beforeNextAction(page, "object-save", () => editor.fill("mine\ntwo\nmore\nfour\nfive\n"));
    await button(page, "Save this result").click();
    await page.getByText("What you typed since is not saved yet").waitFor();
    await returnToTab(page);
    await button(page, "Save").click();
    await button(page, "Save this result").click();
    await page.waitForURL("**/content*");
    expect((await readObject("db:merged")).content).toBe("mine\ntwo\nmore\nfour\ntheirs\n");
  });

  test("nor does one that is sent again after a merged save's answer was lost", async () => {
    await writeObject("db:lost", "one\ntwo\nthree\n");
    const page = await asOwner("/console/objects/edit?path=db:lost");
    await page.getByRole("textbox", { name: "Content" }).fill("mine\ntwo\nthree\n");
    await writeObject("db:lost", "one\ntwo\ntheirs\n");
    await button(page, "Save").click();
    await pressAndLoseAnswer(page, "Save this result");
    await button(page, "Save").click();
    await page.getByText("did reach the server").waitFor();
    await returnToTab(page);
    await page.getByRole("textbox", { name: "Content" }).fill("mine\ntwo\nthree\n");
    await button(page, "Save").click();
    await page.getByText("did reach the server").waitFor({ state: "hidden" });
    expect((await readObject("db:lost")).content).toBe("mine\ntwo\ntheirs\n");
  });

  test("of a visitor outlives its tab, and an invited person is asked before theirs ends", async () => {
    await putArticle(server, "kept", "Think about this.\n");
    const typeOn = async (page, text) =>
      (await openForm(await openBlock(page, "Think about this."), "Comment")).locator("textarea").fill(text);
    const first = await open(server, "/a/kept");
    await typeOn(first, "Half a thought");
    await first.close();
    const second = await first.context().newPage();
    await second.goto(`${server.url}/a/kept`);
    await second.getByText(RESTORED).waitFor();
    expect(await second.locator("[data-fold=comment] textarea").inputValue()).toBe("Half a thought");
    await button(second, "Discard").click();

    await second.goto((await server.result("ARTICLE_INVITE", { slug: "kept" })).url);
    await typeOn(second, "In confidence");
    expect(await second.evaluate(() => JSON.stringify({ ...localStorage }))).toBe("{}");
    const asked = second.waitForEvent("dialog");
    await second.close({ runBeforeUnload: true });
    await (await asked).dismiss();
    expect(await stored(second)).toContain("In confidence");
  });

  test("is not stored if the text that it began with holds a key", async () => {
    await putArticle(server, "leaked", "Use ghp_0123456789abcdefghij here.\n");
    const page = await asOwner("/a/leaked/text");
    await page.getByRole("textbox", { name: "Markdown" }).fill("Use your own key here.\n");
    expect(await stored(page)).not.toContain("ghp_");
  });

  test("never holds a secret, so leaving one asks first", async () => {
    const page = await asOwner("/console/import?from=curl");
    await page.getByLabel("Command").fill("curl https://shop.example -u me:hunter2");
    await page.getByLabel("What it does").fill("Uses ghp_0123456789abcdefghij");
    await page.getByRole("textbox", { name: "Key", exact: true }).fill("SHOP_LIST");
    expect(await stored(page)).toContain("SHOP_LIST");
    expect(await stored(page)).not.toMatch(/hunter2|ghp_/);
    page.removeAllListeners("dialog");
    const asked = page.waitForEvent("dialog").then(async (dialog) => {
      await dialog.dismiss();
      return dialog.type();
    });
    await page.getByRole("link", { name: "MCP server" }).click({ noWaitAfter: true });
    expect(await asked).toBe("beforeunload");
    expect(await page.getByLabel("Command").inputValue()).toContain("hunter2");
  });

  test("does not pass to the next person, and goes with signing out", async () => {
    const { id } = await mint(server, "member");
    const page = await open(server, "/console/work/new", { token: id });
    await page.getByLabel("Objective").fill("Dana's own");
    expect(await stored(page)).toContain("Dana's own");
    await signIn(page, server);
    await page.goto(`${server.url}/console/work/new`);
    expect(await page.getByLabel("Objective").inputValue()).toBe("");
    expect(await stored(page)).not.toContain("Dana's own");
    await page.getByLabel("Objective").fill("The owner's own");
    await button(page, "Sign out").click();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    expect(await stored(page)).not.toContain("owner's own");
  });
});

describe("a write is made once", () => {
  test("though its button is pressed while it is sent, and while the next page loads", async () => {
    const page = await newTask("Pressed often");
    const before = await countOk("TASK_CREATE");
    const release = await hold(page, "**/console/work/task/*");
    // Playwright waits for a navigation before it acts, and a person does not.
    await page.evaluate(() => {
      const press = () => document.querySelector("#new-task > .row > button").click();
      addEventListener("beforeunload", () => setInterval(press));
    });
    let presses = 0;
    page.on("console", (message) => message.text() === "pressed" && ++presses === 20 && release());
    await page.evaluate(() => addEventListener("submit", () => console.log("pressed")));
    await button(page, "Create task").dblclick({ noWaitAfter: true });
    await page.getByRole("heading", { name: "Pressed often" }).waitFor();
    expect(await countOk("TASK_CREATE")).toBe(before + 1);
  });

  test("though its answer is lost and the page is reloaded, and the retry leads to what was made", async () => {
    const page = await newTask("Answer lost");
    const before = await countOk("TASK_CREATE");
    await pressAndLoseAnswer(page, "Create task");
    await page.reload();
    await page.getByText("You sent this, and no answer came").waitFor();
    await button(page, "Create task").click();
    await page.getByRole("heading", { name: "Answer lost" }).waitFor();
    expect(await countOk("TASK_CREATE")).toBe(before + 1);
  });

  test("though the form is edited after a lost answer, until it is sent again on purpose", async () => {
    const page = await newTask("First wording");
    const before = await countOk("TASK_CREATE");
    await pressAndLoseAnswer(page, "Create task");
    await page.getByLabel("Objective").fill("Second wording");
    await button(page, "Create task").click();
    await page.getByText("did reach the server").waitFor();
    await button(page, "Create task").click();
    await button(page, "Send it again").waitFor();
    expect(await countOk("TASK_CREATE")).toBe(before + 1);
    await button(page, "Send it again").click();
    await page.getByRole("heading", { name: "Second wording" }).waitFor();
  });

  test("and a token whose answer was lost is not minted again, nor shown as if it were there", async () => {
    const page = await asOwner("/console/tokens/new");
    const before = await countOk("TOKEN_MINT");
    await page.getByLabel("Scope").fill("read");
    await pressAndLoseAnswer(page, "Mint");
    await button(page, "Mint").click();
    await page.getByText("the secret in it cannot be shown again").waitFor();
    expect(await page.locator(".copyable").count()).toBe(0);
    expect(await countOk("TOKEN_MINT")).toBe(before + 1);
  });

  test("for a visitor too, whose draft waits in its panel", async () => {
    const { blocks } = await putArticle(server, "open", "Comment on this.\n");
    const page = await open(server, "/a/open", { refusals: [502] });
    const form = await openForm(await openBlock(page, "Comment on this."), "Comment");
    await form.locator("textarea").fill("Said once.");
    const name = await form.locator(":scope > .row > button").innerText();
    await pressAndLoseAnswer(page, name, form);
    await page.reload();
    await form.getByText("You sent this, and no answer came").waitFor();
    await button(form, name).click();
    await page.getByText("Your comment is posted").waitFor();
    expect((await server.result("BLOCK_COMMENTS", [blocks[0].block_id])).comments).toHaveLength(1);
    expect(await stored(page)).not.toContain("Said once");
  });

  test("but the form that tries a row runs it at each press", async () => {
    const page = await asOwner("/console/directory/TOKEN_MINT");
    const before = await countOk("TOKEN_MINT");
    for (const runs of [1, 2]) {
      await page.locator("#try:not([aria-busy])").getByRole("button", { name: "Run" }).click();
      await expect.poll(() => countOk("TOKEN_MINT")).toBe(before + runs);
    }
  });
});

test("a button that is pressed before the page's script has come takes effect when it does", async () => {
  await putArticle(server, "early", "Before.\n");
  const page = await asOwner("/a");
  const release = await hold(page, "**/assets/main.js");
  await page.goto(`${server.url}/a/early/text`, { waitUntil: "commit" });
  await page.getByRole("textbox", { name: "Markdown" }).fill("After.\n");
  await button(page, "Save").click();
  release();
  await page.locator(".prose", { hasText: "After." }).waitFor();
});

test("an action names what else it reaches, and asks again if that has grown", async () => {
  const [shared] = await sharedPair(server, { title: "Second" });
  const page = await asOwner("/a/a");
  const form = await openForm(await openBlock(page, "Drain the node."), "Edit");
  const [save, dialog] = [form.locator(":scope > .row > button").first(), page.getByRole("dialog")];
  const listed = () => dialog.getByRole("listitem").allInnerTexts();
  const textOfThird = () => server.result("ARTICLE_GET", { slug: "c", format: "markdown" });
  await form.locator("textarea").fill("Empty the node.");
  await save.click();
  await button(dialog, "Cancel").click();
  await page.locator("form[aria-busy]").waitFor({ state: "detached" });
  await save.click();
  await expect.poll(listed).toEqual([expect.stringContaining("Second")]);

  await putArticle(server, "c", "A third.\n", { title: "Third" });
  await server.result("BLOCK_REUSE", { ...pin(shared), slug: "c", position: 1 });
  await button(dialog, "Save in all").click();
  await dialog.getByText("The list has grown").waitFor();
  expect(await listed()).toEqual([expect.not.stringContaining("new"), expect.stringMatching(/Third.*new/s)]);
  expect(await textOfThird()).toContain("Drain");
  await expectAccessible(page);
  await button(dialog, "Save in all").click();
  await expect.poll(textOfThird).toContain("Empty");
});

test("a person who opens a link gets a page, and a model that fetches it gets JSON", async () => {
  const { blocks } = await putArticle(server, "linked", "One claim.\n");
  const { token, id, url } = await server.result("ARTICLE_INVITE", { slug: "linked" });
  const vote = `/web/run/BLOCK_VERDICT?body=${blocks[0].block_id}|positive|||${blocks[0].content_hash}&share=${token}`;
  const page = await open(server, vote, { refusals: [400, 401, 404] });
  const heading = () => page.getByRole("heading").innerText();
  expect(await heading()).toBe("Your vote is counted");
  await expectAccessible(page);
  const headingAt = (path) => page.goto(server.url + path).then(heading);
  expect(await headingAt(vote.replace("|positive|", "|splendid|"))).toBe("Nothing was done");
  expect(await headingAt("/no/such/page")).toBe("Not found");

  const fetched = () =>
    fetch(server.url + vote, { headers: { accept: "text/html,*/*" } }).then((answer) => answer.json());
  expect(await fetched()).toMatchObject({ ok: true });
  await server.result("TOKEN_REVOKE", [id]);
  expect(await fetched()).toMatchObject({ error: "revoked" });
  for (const address of [server.url + vote, url]) {
    await page.goto(address);
    expect(await page.locator("main").innerText()).toMatch(/revoked.*Ask whoever/s);
  }
});

test("a draft whose field has gone is shown, and not dropped", async () => {
  const task = { task_id: "redrafted", objective: "Echo", acceptance: [{ call: "ECHO", args: "old" }] };
  await server.result("TASK_CREATE", task);
  const page = await asOwner("/console/work/task/redrafted/edit");
  await page.locator("[name^=args-]").first().fill("typed with care");
  await page.goto(`${server.url}/console/vault`);
  const { task_id } = task;
  await server.result("TASK_REVISE", { task_id, acceptance: [{ call: "ECHO", args: "new" }] });
  await page.goto(`${server.url}/console/work/task/redrafted/edit`);
  await page.locator(".remains", { hasText: "typed with care" }).waitFor();
});
