import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { expectAccessible, expectInert, HOSTILE, tabTo } from "../support/console.js";
import { addMachine } from "../support/machine.js";
import { PASSES, startWork, wantsWord } from "../support/work.js";

const open = useBrowser();
const button = (page, name) => page.getByRole("button", { name, exact: true });

test("a task with three kinds of test is made in the form, and red first keeps what was typed", async () => {
  const { server, create, task } = await startWork();
  await create({ task_id: "schema" });
  const page = await open(server, "/console/work/new", { owner: true });
  const group = (number) => page.getByRole("group", { name: `Test ${number}`, exact: true });
  await page.getByLabel("Objective").fill("Orders export as CSV");
  await group(1).getByRole("textbox", { name: "Command" }).fill("true");
  await page.getByText("Add test 2").click();
  await group(2).getByLabel("Kind").selectOption("call");
  await group(2).getByRole("textbox", { name: "Row" }).fill("echo");
  await group(2).getByLabel("Arguments").fill("ready");
  await page.locator("[name=task_id]").fill("export");
  await page.getByLabel("Depends on").fill("schema, ");
  await page.getByLabel(/^Protected paths/).fill("test/\n\nmy notes.md");
  await page.getByText("More options").click();
  await page.getByLabel("Unprotected paths").fill("package.json");
  await page.getByLabel("Replaces").fill("schema");
  await page.getByLabel("Priority").fill("2");
  await page.getByLabel("Red first").check();
  await button(page, "Create task").click();
  await page.getByText("tests pass already").waitFor();
  await expectAccessible(page);

  await page.getByLabel("Red first").uncheck();
  await page.getByText("Add test 3").click();
  await group(3).getByLabel("Kind").selectOption("url");
  await group(3).getByRole("textbox", { name: "URL" }).fill(`${server.url}/api/articles`);
  await group(3).getByLabel("Checks").fill('contains "total"\n');
  await group(3).getByText("More for this test").click();
  await group(3).getByLabel("Hide this test").check();
  await group(3).getByLabel("Time limit").fill("1.5");
  await group(3).getByLabel("Part at fault").fill("api");
  await tabTo(page, button(page, "Create task"));
  await page.keyboard.press("Enter");
  await page.waitForURL("**/task/export");
  expect(await task("export")).toMatchObject({
    priority: 2,
    depends_on: ["schema"],
    protected: ["test/", "my notes.md"],
    unprotected: ["package.json"],
    replaces: ["schema"],
    acceptance: [
      { command: "true" },
      { call: "ECHO", args: "ready" },
      {
        url: `${server.url}/api/articles`,
        expect: ['contains "total"'],
        hidden: true,
        timeout_ms: 1500,
        layer: "api",
      },
    ],
  });
  await page.getByRole("table", { name: "Depends on" }).getByRole("link").click();
  await page.getByRole("table", { name: "Needed by" }).getByText("Orders export as CSV").waitFor();
});

test("a failed task shows its results as text, and is retried and superseded by keyboard", async () => {
  const { server, create, lease, task } = await startWork();
  const acceptance = [PASSES, wantsWord("yes", { invariant: HOSTILE, layer: HOSTILE })];
  await create({ task_id: "word", objective: HOSTILE, detail: HOSTILE, acceptance, max_attempts: 1 });
  const page = await open(server, "/console/work", { owner: true });
  const held = await lease({ agent: HOSTILE });
  await page.getByRole("region", { name: "Leased" }).getByText(`held by ${HOSTILE}`).waitFor();
  await expectInert(page);
  await expectAccessible(page);
  await held.submit({ word: HOSTILE, [HOSTILE]: HOSTILE });
  await page.goto(`${server.url}/console/work/task/word`);
  await page.getByText("1 of 2 passed").waitFor();
  expect(await page.locator(".tests pre").textContent()).toBe(HOSTILE);
  expect(await page.getByRole("table", { name: "Repairs" }).textContent()).toContain(HOSTILE);
  await expectInert(page);
  await expectAccessible(page);

  await tabTo(page, button(page, "Retry"));
  await page.keyboard.press("Enter");
  await page.locator("h1 .badge", { hasText: "open" }).waitFor();
  await page.getByText("Replace or close it").click();
  await page.getByLabel("Why").fill(HOSTILE);
  await tabTo(page, button(page, "Supersede"));
  await page.keyboard.press("Enter");
  await tabTo(page, button(page, "Supersede it"));
  expect((await task("word")).state).toBe("open");
  await page.keyboard.press("Enter");
  await page.locator(".standing", { hasText: "closed without completing" }).getByText(HOSTILE).waitFor();
  await page.getByRole("link", { name: "History" }).click();
  await page.getByRole("listitem").getByText("Superseded").waitFor();
  await expectAccessible(page);
});

test("the board shows a few tasks of a state, and its list pages through the rest", async () => {
  const { server } = await startWork();
  const tasks = Array.from({ length: 53 }, (_, index) => ({
    objective: `Step ${index}`,
    acceptance: [PASSES],
  }));
  await server.request("POST", "/api/work/tasks", { tasks: tasks.with(40, { ...tasks[40], priority: 1 }) });
  const page = await open(server, "/console/work", { owner: true });
  expect(await page.locator("article").count()).toBe(5);
  expect(await page.locator("article").first().textContent()).toMatch(/^Step 40.* · next$/);
  await page.getByRole("link", { name: "All 53" }).click();
  await page.getByRole("link", { name: "Next page" }).click();
  await page.getByText("Step 52").waitFor();
  expect(await page.locator("tbody tr").count()).toBe(3);
  await expectAccessible(page);
});

test("a task is made for a machine in the form, and its pages name that machine", async () => {
  const { server } = await startWork({ allowExec: false });
  await addMachine(server);
  const page = await open(server, "/console/work/new", { owner: true });
  await page.getByLabel("Objective").fill("Totals include tax");
  await page.locator("[name=command-1]").fill("npm test");
  await button(page, "Create task").click();
  await page.getByText("the task names no machine").waitFor();
  await page.locator("[name=machine]").fill("laptop");
  await button(page, "Create task").click();
  await page.getByRole("definition").getByText("laptop").waitFor();
  await page.goto(`${server.url}/console/work`);
  await page.getByText("next on laptop").waitFor();
});
