import { execFile } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { envOf, runCli } from "../support/cli.js";
import { SANDBOX_ENV } from "../support/sandbox.js";
import { newStorage, temporaryFolder } from "../support/storage.js";
import { PASSES, startWork, wantsWord } from "../support/work.js";

async function start(settings) {
  const started = await startWork(settings);
  const { server, workspace } = started;
  const work = (args, env = {}) =>
    runCli(["work", ...args], { cwd: workspace, env: { ...envOf(server.storage), ...env } });
  const write = (name, text) => writeFileSync(join(workspace, name), text);
  return { ...started, work, write };
}

test("with no server running, a task with a command says so", async () => {
  const words = ["work", "add", "Pass.", "--command", "false", "--red-first"];
  const { code, stderr } = await runCli(words, { env: envOf(await newStorage()) });
  expect(code).toBe(1);
  expect(stderr).toMatch(/No server is running.*grammar serve --workspace \. --allow-exec/s);
});

test("options make a task, and each test takes the options after it", async () => {
  const { work, write, create, task, place } = await start({ runsCommands: true });
  await create({ task_id: "first" });
  write("check.js", "");
  const added = await work([
    ...["add", "Mend package.json", "--id", "mend", "--detail", "Soon.", "--priority", "2", "--red-first"],
    ...["--command", "exit 1", "--timeout", "2m", "--hidden"],
    ...["--call", "echo", "--args", '["a|b"]', "--expect", "@ == 'a|b'", "--expect", 'contains "a"'],
    ...["--depends-on", "first", "--capability", "NO_SUCH", "--evidence", "a,b", "--protect", "check.js"],
    ...["--replaces", "first", "--unprotect", "package.json", "--unprotect", "a, b"],
    ...(place.machine ? ["--machine", place.machine] : []),
  ]);
  expect(added).toMatchObject({ code: 0, stdout: "mend\n", stderr: "No row has the key NO_SUCH yet.\n" });
  expect(await task("mend")).toMatchObject({
    objective: "Mend package.json",
    detail: "Soon.",
    priority: 2,
    acceptance: [
      { command: "exit 1", timeout_ms: 120_000, hidden: true },
      { call: "ECHO", args: ["a|b"], expect: ["@ == 'a|b'", 'contains "a"'] },
    ],
    evidence_required: ["a", "b"],
    protected: ["check.js"],
    unprotected: ["package.json", "a, b"],
    replaces: ["first"],
  });
  expect((await work(["show", "mend"])).stdout).toMatch(/waits for +first to complete/);
  expect((await work(["list"])).stdout).toMatch(/mend +open \(waiting\) +2 +Mend package.json/);
});

test.each([
  [["Do it"], "A task needs a test"],
  [["plan.yaml"], "plan.yaml does not exist"],
  [["--file", "plan.yaml", "--priority", "1"], "take no objective or options"],
  [["Do it", "--call", "ECHO", "--args", "a", "--args", "b"], "--args is given twice"],
])("work add %j is refused", async (args, message) => {
  expect(await runCli(["work", "add", ...args, "--json"])).toMatchObject({
    code: 1,
    json: { message: expect.stringContaining(message) },
  });
});

test("a file is read as people write it", async () => {
  const { work, write, task, place } = await start({ runsCommands: true });
  const machine = place.machine ? `machine: ${place.machine}, ` : "";
  write(
    "plan.yaml",
    `\uFEFFtasks:\r
  - {id: 1.10, objective: Second, depends_on: 1.1, ${machine}priority: "2", acceptance: {command: true, hidden: yes}}\r
  - {id: 1.1, objective: First, detail: , capabilities: ECHO, acceptance: [{call: ECHO, args: {id: 7}}]}\r\n`,
  );
  expect(await work(["add", "plan.yaml"])).toMatchObject({ code: 0, stderr: "Created 2 tasks.\n" });
  expect(await task("1.10")).toMatchObject({
    depends_on: ["1.1"],
    priority: 2,
    acceptance: [{ command: "true", hidden: true }],
  });
  expect(await task("1.1")).toMatchObject({ capabilities: ["ECHO"], acceptance: [{ args: { id: 7 } }] });
});

test("a fault in a file names its task and line, and creates nothing", async () => {
  const { work, write, server, create } = await start();
  await create({ task_id: "taken" });
  const good = { id: "a", objective: "Do it", acceptance: PASSES };
  for (const [fields, problem] of [
    [{ priority: "high" }, "b: priority does not fit"],
    [{ owner: "me" }, 'b: "owner" is not known'],
    [{ depends_on: "nothing" }, "b: The dependency nothing does not exist"],
    [{ depends_on: "b" }, "b: These tasks would wait for each other"],
    [{ red_first: true }, "b: The task's tests pass already"],
    [{ acceptance: "npm test" }, "b: A test does not say what kind"],
    [{ id: "taken" }, "taken: There is already a task"],
    [{ id: "a" }, "a: The task on line 1 has this id too"],
  ]) {
    write(
      "plan",
      [good, { ...good, id: "b", ...fields }].map((task) => `- ${JSON.stringify(task)}\n`).join(""),
    );
    expect((await work(["add", "--file", "plan"])).stderr).toContain(`plan, line 2: task ${problem}`);
  }
  expect((await server.get("/api/work")).total).toBe(1);
});

test("a refusal shows each verdict, and the lease token comes from any of three places", async () => {
  const { work, write, create } = await start({ runsCommands: true });
  await create({ task_id: "say", acceptance: [wantsWord("yes"), { command: "no-such-program-here" }] });
  const [, token] = /GRAMMAR_LEASE_TOKEN=(gt_\S+)/.exec((await work(["lease", "--agent", "ada"])).stdout);
  expect((await work(["lease", "--json"])).json).toMatchObject({ task: null, others_working: true });
  expect((await work(["heartbeat", "say"])).stderr).toContain("--lease-token or GRAMMAR_LEASE_TOKEN");
  expect((await work(["heartbeat", "say", "--lease-token", token])).stdout).toContain("lasts until");

  const refused = await work(["submit", "say", "--evidence", "word=yes"], { GRAMMAR_LEASE_TOKEN: token });
  expect(refused.code).toBe(1);
  expect(refused.stdout).toMatch(/^PASSED .*\nCOULD NOT RUN [\s\S]*not found[\s\S]*Child task: task_/);
  write("evidence.json", '{"word": "no"}');
  expect(
    await work(["submit", "say", "--evidence", "evidence.json", "--json"], { GRAMMAR_TOKEN: token }),
  ).toMatchObject({
    code: 1,
    json: { ok: false, ran: true, accepted: false, results: [{ output: "no" }, { passed: false }] },
  });
});

test("a reported failure can be retried or superseded", async () => {
  const { work, create, lease, task } = await start();
  await create({ task_id: "old" });
  await create({ task_id: "new" });
  const { lease_token } = await lease();
  const failure = ["--class", "missing", "--layer", "build", "--invariant", "it installs"];
  const { json } = await work(["fail", "old", ...failure, "--json"], { GRAMMAR_TOKEN: lease_token });
  expect((await work(["show", json.failure_task])).stdout).toContain("missing in build: it installs");
  await work(["retry", "old"]);
  expect(await task("old")).toMatchObject({ state: "open", attempts: 0 });
  await work(["supersede", "old", "--by", "new", "--reason", "Redone"]);
  expect(await task("old")).toMatchObject({ state: "superseded", superseded_by: "new", reason: "Redone" });
});

test("recheck fails once a completed task has regressed", async () => {
  const { work, write, create, lease } = await start({ runsCommands: true });
  await create({ task_id: "clean", acceptance: [{ command: "test ! -e litter" }] });
  await (await lease()).submit();
  expect(await work(["recheck"])).toMatchObject({ code: 0, stdout: "Checked 1 completed task.\n" });
  write("litter", "");
  expect(await work(["recheck", "clean", "--json"])).toMatchObject({
    code: 1,
    json: { regressions: [{ task_id: "clean" }] },
  });
});

test("the example's story refuses two attempts, lands the third, ends with the report, and leaves nothing behind", async () => {
  const folder = temporaryFolder();
  const story = fileURLToPath(new URL("../../examples/work/story.js", import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, [story], {
    env: { PATH: process.env.PATH, TMPDIR: folder, ...SANDBOX_ENV },
  });
  const [night, report] = stdout.split("$ grammar work report");
  expect(night).toMatch(/work run .*--worktree.*Repair discount: 10% off.*audit verify/s);
  expect(night).toMatch(/^ {2}## main$/m);
  expect(
    night
      .match(/^ {3}\S+\.mjs(?= +\|)/gm)
      ?.map((line) => line.trim())
      .sort(),
  ).toEqual(["price.mjs", "receipt.mjs", "shipping.mjs"]);
  expect(report).toMatch(
    /Accepted: 3\..*### `discount`.*3 attempts.*expected 1800, got 1990.*2\. [^\n]*check\.mjs.*3\. Accepted/s,
  );
  expect(readdirSync(folder)).toEqual([]);
}, 120_000);
