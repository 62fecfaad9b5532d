import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { beforeNextAction, expectAccessible } from "../support/console.js";
import { eventually } from "../support/machine.js";
import { startServer } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { leaseAs, PASSES, startWork, wantsWord } from "../support/work.js";

const open = useBrowser();
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const see = (page, text) => page.getByText(text).first().waitFor();
const asked = async (page) => (await page.getByRole("dialog").innerText()).replace(/\s+/g, " ");
const problemAt = (page, name) => page.locator(`[name=${name}][aria-invalid] + .problem`).textContent();

test("a task's faults stand at their fields, and two presses make one task", async () => {
  const { server, create } = await startWork();
  await create({ task_id: "taken" });
  const page = await open(server, "/console/work/new", { owner: true });
  const send = async (fields) => {
    for (const [name, value] of Object.entries(fields)) await page.locator(`[name=${name}]`).fill(value);
    await press(page, "Create task");
  };
  await send({ objective: "Ship it" });
  expect(await problemAt(page, "command-1")).toMatch(/^A task needs a test/);
  await page.getByText("Add test 2").click();
  await send({ "invariant-2": "it builds" });
  expect(await problemAt(page, "command-2")).toBe("This test needs a command.");
  await page.locator("[name=kind-2]").selectOption("call");
  await send({ "call-2": "not a key" });
  expect(await problemAt(page, "call-2")).toMatch(/^“Row” /);
  await send({ "call-2": "ECHO", "expect-2": "contains ((" });
  expect(await problemAt(page, "expect-2")).toMatch(/^The check/);
  await send({ "expect-2": "", depends_on: "nothing" });
  expect(await problemAt(page, "depends_on")).toBe("The dependency nothing does not exist.");
  await send({ depends_on: "", protected: "../outside" });
  expect(await problemAt(page, "protected")).toContain("outside");
  await page.getByText("More options").click();
  await send({ protected: "", capabilities: "bogus:term" });
  expect(await problemAt(page, "capabilities")).toContain("bogus");
  await send({ capabilities: "", task_id: "taken" });
  expect(await problemAt(page, "task_id")).toMatch(/^Another task has that id/);

  await page.locator("[name=task_id]").fill("");
  await page.route(
    "**/actions/task-create",
    (route) => route.fetch().then(() => route.fulfill({ body: "lost on the way" })),
    { times: 1 },
  );
  await press(page, "Create task");
  await see(page, "No answer came");
  await page.getByRole("button", { name: "Create task" }).dblclick();
  await page.waitForURL("**/task/task_*");
  expect((await server.get("/api/work")).total).toBe(2);
});

test("a Retry from an old page spares a new lease, which its owner can then end knowingly", async () => {
  const { server, create, lease, task } = await startWork();
  await create({ task_id: "word", acceptance: [wantsWord("yes")], max_attempts: 1 });
  const first = await lease();
  for (let beats = 0; beats < 8; beats++) await first.heartbeat();
  await first.submit({ word: "no" });
  const page = await open(server, "/console/work/task/word?view=history", { owner: true });
  const story = await page.locator(".listing li > div").allInnerTexts();
  expect(story.map((line) => line.replace(/ by \S+/, ""))).toEqual([
    "Set to wait for the owner",
    "Submitted refused",
    "Leased",
    "Created",
  ]);
  expect(await page.locator(".listing .badge").getAttribute("class")).toBe("badge bad");

  let held: Awaited<ReturnType<typeof lease>>;
  await beforeNextAction(page, "task-retry", async () => {
    await server.result("TASK_RETRY", "word");
    held = await lease({ agent: "ada" });
  });
  await press(page, "Retry");
  await see(page, "The task has moved on");
  await see(page, "ada holds it");
  expect(await held.heartbeat()).toMatchObject({ ok: true });

  await press(page, "End the lease");
  expect(await asked(page)).toContain("ada loses the lease.");
  await press(page, "End it");
  await see(page, "It is ready for a worker");
  expect(await task("word")).toMatchObject({ state: "open", attempts: 0 });
});

test("a submission reads as running, and after a crash as interrupted", async () => {
  const workspace = temporaryFolder();
  const doomed = await spawnServer(["--workspace", workspace, "--allow-exec"]);
  const owner = { ...doomed, ...clientOf(doomed.url, { "x-terminal-key": doomed.ownerKey }) };
  const acceptance = [{ command: "touch started; sleep 60" }];
  await owner.result("TASK_CREATE", { task_id: "slow", objective: "Wait.", acceptance });
  const cutOff = (await leaseAs(owner)).submit().catch(() => {});
  await eventually(() => expect(existsSync(join(workspace, "started"))).toBe(true));
  const verdictsOn = async (server) => {
    const page = await open(server, "/console/work/task/slow", { owner: true });
    const verdicts = await page.locator(":is(.tests, .listing) .badge").allTextContents();
    await page.close();
    return verdicts;
  };
  expect(await verdictsOn(owner)).toEqual(["running", "running"]);
  doomed.child.kill("SIGKILL");
  await Promise.all([once(doomed.child, "exit"), cutOff]);
  const server = await startServer({ ...doomed.storage, port: Number(new URL(doomed.url).port) });
  expect(await verdictsOn(server)).toEqual(["interrupted", "interrupted"]);
});

test("an edit changes only what was typed, and meets another's revision without losing either", async () => {
  const { server, create, task } = await startWork();
  const acceptance = [
    { call: "ECHO", args: '["a body"]', expect: 'expect contains "body"', timeout_ms: 1234, hidden: true },
    { command: "true\ntrue", layer: "shell" },
    wantsWord("yes"),
  ];
  await create({ task_id: "odd", objective: "Two\nlines", detail: "a\r\nb", acceptance });
  const page = await open(server, "/console/work/task/odd/edit", { owner: true });
  await expectAccessible(page);
  await page.getByLabel("Priority").fill("1");
  await page.getByRole("group", { name: "Test 3" }).getByLabel("Remove this test").check();
  await server.result("TASK_REVISE", { task_id: "odd", max_attempts: 9 });
  await press(page, "Save");
  await see(page, "Someone revised this task first");
  await expect.poll(() => page.getByLabel(/^Attempts/).inputValue()).toBe("9");
  await press(page, "Save");
  await page.waitForURL("**/task/odd");
  const saved = await task("odd");
  expect(saved).toMatchObject({ objective: "Two\nlines", detail: "a\r\nb", priority: 1, max_attempts: 9 });
  expect([saved.acceptance, saved.evidence_required]).toEqual([acceptance.slice(0, 2), []]);
});

test("typed text stays with its test when another revision moves, changes or removes tests", async () => {
  const { server, create, task } = await startWork();
  const [a, b, c, d] = ["a", "b", "c", "d"].map((word) => ({ call: "ECHO", args: word }));
  const secret = { command: "true\ntrue", hidden: true };
  await create({ task_id: "t", acceptance: [a, b, secret, c] });
  const page = await open(server, "/console/work/task/t/edit", { owner: true });
  const group = (name) => page.getByRole("group", { name, exact: true });
  await group("Test 2").getByLabel("Arguments").fill("mine");
  await group("Test 3").locator("[name^=command]").fill("true\nfalse");
  await group("Test 4").getByLabel("Remove this test").check();
  await page.getByText("Add test 5").click();
  await group("Test 5").locator("[name^=command]").fill("added");
  const meet = async (acceptance, first) => {
    await server.result("TASK_REVISE", { task_id: "t", acceptance });
    await press(page, "Save");
    await expect.poll(() => group("Test 1").getByLabel("Arguments").inputValue()).toBe(first);
    await group("Your version of a test").waitFor();
  };
  await meet([b, c], "mine");
  await meet([d, a, b, c], "d");
  await expectAccessible(page);
  await press(page, "Save");
  await page.waitForURL("**/task/t");
  expect((await task("t")).acceptance).toEqual([
    d,
    a,
    { ...b, args: "mine" },
    { command: "added" },
    { ...secret, command: "true\nfalse" },
  ]);
});

test("a refused submission reads as refused among the receipts", async () => {
  const { server, create, lease } = await startWork();
  await create({ acceptance: [wantsWord("yes")] });
  const held = await lease();
  await held.submit({ word: "no" });
  await held.submit({ word: "yes" });
  const page = await open(server, "/console/receipts?key=WORK_SUBMIT", { owner: true });
  expect(await page.locator("tbody .badge").allTextContents()).toEqual(["ok", "refused"]);
  await page.getByRole("link", { name: "WORK_SUBMIT" }).last().click();
  expect(await page.locator("h1 .badge.bad").textContent()).toBe("refused");
});

test("a replacement names the dependents first, and they follow it", async () => {
  const { server, create, task } = await startWork();
  await create({ task_id: "old", detail: "Keep this." });
  await create({ task_id: "later", objective: "Announce it", depends_on: ["old"] });
  const page = await open(server, "/console/work/task/old", { owner: true });
  await page.getByText("Replace or close it").click();
  await page.getByRole("link", { name: "Write the replacement" }).click();
  await page.locator("[name=task_id]").fill("new");
  await press(page, "Create and replace");
  expect(await asked(page)).toContain("Announce it will wait for the new task.");
  expect((await server.get("/api/work")).total).toBe(2);
  await press(page, "Supersede it");
  await page.waitForURL("**/task/new");
  expect(await task("new")).toMatchObject({ detail: "Keep this.", acceptance: [PASSES] });
  expect(await task("later")).toMatchObject({ state: "open", depends_on: ["new"] });

  await page.getByText("Replace or close it").click();
  await press(page, "Supersede");
  expect(await asked(page)).toContain("Announce it will stop, and wait for you.");
  await press(page, "Supersede it");
  await see(page, "1 task cannot go on until it is replaced.");
  await page.getByLabel("go on without it").check();
  await press(page, "Continue");
  await press(page, "Change them");
  await see(page, "They no longer wait for it.");
  expect(await task("later")).toMatchObject({ ready: true, depends_on: [] });
});

test("a stranded task is edited and retried in one press", async () => {
  const { server, create, task } = await startWork();
  await create({ task_id: "old" });
  await create({ task_id: "later", depends_on: ["old"] });
  await server.result("TASK_SUPERSEDE", "old");
  const page = await open(server, "/console/work/task/later", { owner: true });
  await press(page, "Retry");
  await see(page, "Edit its dependencies");
  await page.getByRole("link", { name: "Edit", exact: true }).click();
  await page.getByLabel("Depends on").fill("");
  await press(page, "Save and retry");
  await see(page, "Saved, and back in the queue.");
  expect(await task("later")).toMatchObject({ ready: true });
});

test("a file of tasks is refused at its line, then created, reported and rechecked", async () => {
  const { server, lease } = await startWork();
  await server.result("OBJECT_MUTATE", ["db:notes", "new", "1.0"]);
  const plan = (dependency) => `- id: notes
  objective: Write the notes
  acceptance: {call: OBJECT_READ, args: [db:notes], expect: contains "1.0"}
- objective: Send them
  depends_on: ${dependency}
  acceptance: {call: ECHO, args: [sent]}`;
  const page = await open(server, "/console/work/import", { owner: true });
  const paste = (text) =>
    page
      .getByLabel("Or paste it")
      .fill(text)
      .then(() => press(page, "Create tasks"));
  await paste(plan("nots"));
  expect(await problemAt(page, "text")).toBe("Line 4: The dependency nots does not exist.");
  await expectAccessible(page);
  const doubling = Array.from({ length: 12 }, (_, at) => `k${at + 1}: &a${at + 1} [*a${at}, *a${at}]`);
  for (const costly of [`k: &a0 ${"x".repeat(5000)}\n${doubling.join("\n")}`, `[${"1,".repeat(20_000)}]`]) {
    await paste(costly);
    await see(page, "That is too much for this page.");
  }
  await page.getByLabel("Or paste it").fill("");
  const file = { name: "plan.yaml", mimeType: "text/yaml", buffer: Buffer.from(plan("notes")) };
  await page.locator("[name=file]").setInputFiles(file);
  await press(page, "Create tasks");
  await see(page, "Created 2 tasks.");

  await (await lease()).submit();
  await page.getByRole("link", { name: "Report" }).click();
  await page.locator(".card", { hasText: "Accepted" }).getByText("Write the notes").waitFor();
  await expectAccessible(page);
  await page.getByText("Write the notes").click();
  await press(page, "Run its tests again");
  await see(page, "Its tests still pass.");
  const { current_hash } = await server.result("OBJECT_READ", "db:notes");
  await server.result("OBJECT_MUTATE", ["db:notes", current_hash, "2.0"]);
  await page.goto(`${server.url}/console/work?state=completed`);
  await press(page, "Run all their tests again");
  await see(page, "Completed 0");
  await see(page, "notes fails now, and has a repair");
});

test("a token's edit cannot undo another's, and its revocation names what ends with it", async () => {
  const { server, create } = await startWork();
  await create({ task_id: "held" });
  const agent = await mint(server, "act", { name: "Agent" });
  await leaseAs(await mint(agent, "pfx:WORK_", { name: "Helper" }));
  const listed = async () => (await server.result("TOKEN_LIST", { ids: [agent.id] })).tokens[0];
  const page = await open(server, `/console/tokens/${agent.id}`, { owner: true });
  await page.getByLabel("Expires in").fill("3");
  await server.result("TOKEN_UPDATE", { id: agent.id, scope: "pfx:WORK_" });
  await press(page, "Save");
  await see(page, "Someone changed this token first");
  await expect.poll(() => page.locator("[name=scope]").inputValue()).toBe("pfx:WORK_");
  await press(page, "Save");
  await see(page, "Saved.");
  expect(await listed()).toMatchObject({ scope: ["pfx:WORK_"], expires_at: expect.any(String) });
  await expectAccessible(page);

  await press(page, "Revoke");
  expect(await asked(page)).toMatch(/the lease on held Helper/);
  await mint(agent, "pfx:WORK_");
  await press(page, "Revoke it");
  await page.locator("h1 .badge", { hasText: "revoked" }).waitFor();
  await (await mint(server, "read", { name: "Agent" })).result("ECHO", "under the same name");
  await page.goto(`${server.url}/console/tokens/usage`);
  expect(await page.getByRole("row", { name: "Agent" }).locator("td").allTextContents()).toEqual([
    "Agent",
    "3",
    "0",
    "0",
  ]);
  await expectAccessible(page);
});

test("a token that expires under an open page stops reading as active", async () => {
  const server = await startServer();
  const { id } = await mint(server, "read");
  const page = await open(server, "/console/tokens", { owner: true });
  expect(await page.locator("td .badge").textContent()).toBe("active");
  await server.result("TOKEN_UPDATE", { id, ttl: 4 });
  await page.locator("td .badge", { hasText: "expired" }).waitFor();
  expect(await page.getByRole("button", { name: "Revoke" }).count()).toBe(0);
});
