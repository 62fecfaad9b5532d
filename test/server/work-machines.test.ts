/** @module-tag stress */
import { existsSync, readFileSync, realpathSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { moveServersTasks } from "../../src/features/work/move.js";
import { openPostgres } from "../../src/hosts/node/postgres.js";
import { openSqlite } from "../../src/hosts/node/sqlite/store.js";
import { Ledger } from "../../src/kernel/ledger/ledger.js";
import { runCli, spawnCli } from "../support/cli.js";
import { flowRow } from "../support/flows.js";
import {
  addMachine,
  eventually,
  faultyRoute,
  joinMachine,
  machineNamed,
  moveRow,
  spawnMachine,
} from "../support/machine.js";
import {
  BRANCH,
  commitFiles,
  expectCompletedOnce,
  gitIn,
  landedCommits,
  writeFiles,
} from "../support/night.js";
import { hasSandbox } from "../support/sandbox.js";
import { block, startServer } from "../support/server.js";
import { onPostgres, temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { kill, tripwires } from "../support/tripwires.js";
import { leaseAs, PASSES, startWork } from "../support/work.js";

const BARE = { workspace: undefined, allowExec: false };

/** A machine whose workspace is a repository with these files. */
async function machineWith(server, files, { flags = [], ...options } = {}) {
  const workspace = realpathSync(temporaryFolder());
  const git = commitFiles(workspace, { README: "A shop.\n", ...files });
  const all = ["--workspace", workspace, "--allow-exec", ...flags];
  const machine = await joinMachine(server, all, options);
  return {
    ...machine,
    workspace,
    git,
    async leave() {
      machine.child.kill();
      await eventually(async () => expect((await machineNamed(server, options.name)).connected).toBe(false));
    },
    rejoin: (given = all) => spawnMachine(server.url, machine.token, given, { data: machine.data }).joined(),
  };
}

/** Commits these files on the tip of the lease's branch, and submits that. */
function land({ git: { repository, tip }, client, id }, files) {
  const git = gitIn(repository);
  git("checkout", "--quiet", "--detach", tip);
  writeFiles(repository, files);
  git("add", ".");
  git("commit", "--quiet", "--allow-empty", "--message=Work");
  const commit = git("rev-parse", "HEAD");
  git("checkout", "--quiet", "main");
  return client.request("POST", `/api/work/task/${id}/submit`, { commit });
}

const commands = (...lines) => lines.map((command) => ({ command }));

test("a task's commands, setup, protected paths and test definition are those of its machine's workspace", async () => {
  const { server, tryCreate, create, lease, task } = await startWork(BARE);
  const laptop = await machineWith(server, { "check.sh": "test -f made && test -f done", "test/a": "kept" });
  const fields = { acceptance: commands("sh check.sh"), setup: "touch made", protected: ["test", "nothing"] };
  expect(await tryCreate(fields)).toMatchObject({
    error: "disabled",
    fix: expect.stringContaining("--machine laptop"),
  });
  expect(await tryCreate({ ...fields, machine: "desktop" })).toMatchObject({ error: "not_found" });
  expect(
    await tryCreate({ acceptance: commands("test -f README"), machine: "laptop", red_first: true }),
  ).toMatchObject({
    message: expect.stringContaining("pass already"),
  });
  expect(await tryCreate({ ...fields, machine: "laptop", protected: ["../outside"] })).toMatchObject({
    message: expect.stringContaining("not a path within the workspace"),
  });
  const made = await tryCreate({ ...fields, machine: "laptop" });
  expect(made.warnings).toEqual(["The protected path nothing holds no file, and must stay so."]);

  const held = await lease();
  const refusalAfter = async (files) => {
    writeFiles(laptop.workspace, files);
    const { results } = await held.submit();
    laptop.git("checkout", "--quiet", ".");
    return results[0];
  };
  expect((await refusalAfter({ "test/a": "changed" })).message).toBe("Put these back: test/a.");
  expect((await refusalAfter({ "check.sh": "true" })).message).toContain("check.sh");
  expect(await refusalAfter({})).toMatchObject({ status: "failed", failure_class: "expectation" });
  writeFiles(laptop.workspace, { done: "" });
  expect(await held.submit()).toMatchObject({ accepted: true });
  expect(await task(held.id)).toMatchObject({ state: "completed", machine: "laptop" });
  expect(await task(await create())).not.toHaveProperty("machine");

  writeFiles(laptop.workspace, { "check.sh": "false" });
  await laptop.leave();
  const recheck = () => server.request("POST", "/api/work/recheck", {});
  expect(await recheck()).toMatchObject({ regressions: [], unchecked: [held.id] });
  await laptop.rejoin();
  const { regressions } = await recheck();
  expect(await task(regressions[0].failure_task)).toMatchObject({ machine: "laptop", parent_task: held.id });
});

test("a token gets no command on a computer where LOCAL_EXEC would not run it", async () => {
  const { server, tryCreate, create, task } = await startWork();
  for (const name of ["laptop", "desktop"]) await addMachine(server, name);
  const author = await mint(server, "row:TASK_CREATE row:TASK_REVISE row:LOCAL_EXEC row:ECHO");
  const planner = await mint(server, "row:TASK_CREATE row:ECHO");
  const acceptance = commands("true");
  const revise = (by, id, fields) => by.request("PATCH", `/api/work/task/${id}`, fields);
  const refused = { ok: false, message: expect.stringContaining("where LOCAL_EXEC does not run") };

  expect(await tryCreate({ acceptance, machine: "laptop" }, author)).toMatchObject(refused);
  const id = await create({ acceptance }, author);
  expect(await revise(author, id, { machine: "laptop" })).toMatchObject(refused);
  expect(await revise(server, id, { machine: "desktop" })).toMatchObject({ task: { machine: "desktop" } });
  expect(await revise(author, id, { acceptance: commands("cat ~/secret") })).toMatchObject(refused);

  await moveRow(server, "LOCAL_EXEC", "laptop");
  expect(await task(await create({ acceptance }, author))).toMatchObject({ machine: "laptop" });
  expect(await task(await create({ acceptance }))).not.toHaveProperty("machine");
  for (const machine of ["", "desktop"])
    for (const tests of [acceptance, [{ call: "LOCAL_EXEC", args: ["true"] }]])
      expect(await tryCreate({ acceptance: tests, machine }, author)).toMatchObject(refused);
  expect(await tryCreate({ machine: "laptop", protected: ["secret"] }, planner)).toMatchObject({
    error: "scope_mismatch",
  });
  // Its shell is the laptop's, so it learns nothing of the server's files.
  expect(await tryCreate({ protected: ["secret"] }, author)).toMatchObject({
    error: "scope_mismatch",
    fix: expect.stringContaining("laptop"),
  });
});

test("a token's earlier task keeps it no shell on the computer that LOCAL_EXEC has left", async () => {
  const { server, workspace, create, lease } = await startWork();
  const author = await mint(server, "row:TASK_CREATE row:LOCAL_EXEC");
  const id = await create({ acceptance: commands("touch ran") }, author);
  await addMachine(server);
  await moveRow(server, "LOCAL_EXEC", "laptop");
  expect((await (await lease()).submit()).results).toMatchObject([
    { status: "could_not_run", message: expect.stringContaining("where LOCAL_EXEC does not run") },
  ]);
  expect(existsSync(join(workspace, "ran"))).toBe(false);
  await server.request("POST", `/api/work/task/${id}/retry`, { adopt: true });
  expect(await (await lease()).submit()).toMatchObject({ accepted: true });
});

test("only those who may lease learn of machines' queues, and looking spends no use", async () => {
  const { server, create } = await startWork(BARE);
  await addMachine(server);
  await create({ machine: "laptop" });
  const runner = await mint(server, "row:WORK_LEASE", { uses: 1 });
  for (let look = 0; look < 2; look++)
    expect((await runner.result("WORK_BOOTSTRAP", {})).queues).toEqual([
      { machine: null, state: "connected", unfinished: 0, ready: 0, leased: 0 },
      { machine: "laptop", state: "away", unfinished: 1, ready: 1, leased: 0 },
    ]);
  expect(await (await mint(server, "member")).result("WORK_BOOTSTRAP", {})).not.toHaveProperty("queues");
  expect(await (await fetch(`${server.url}/api/work/bootstrap`)).text()).not.toContain("laptop");
});

test("each computer's branch has its own earlier tests, protected files and rows", async () => {
  const { server, workspace, tryCreate, create, lease } = await startWork();
  const serverGit = commitFiles(workspace, { README: "Another shop.\n" });
  const laptop = await machineWith(server, {});
  const next = async (fields) => {
    await create(fields);
    return lease({ branch: BRANCH });
  };
  const ofServer = await next({ task_id: "own", acceptance: commands("test -f own") });
  expect(await land(ofServer, { own: "" })).toMatchObject({ accepted: true });
  await create({ task_id: "later", protected: ["README"], priority: 9 });
  const first = await next({ task_id: "first", machine: "laptop", acceptance: commands("grep -q 1 one") });
  expect(first.git.repository).toBe(laptop.workspace);
  expect(await land(first, { one: "1", README: "Changed." })).toMatchObject({
    accepted: true,
    results: [{ passed: true }],
  });
  expect([serverGit, laptop.git].map((git) => landedCommits(git).length)).toEqual([1, 1]);

  const execRow = (key, machine) =>
    server.putRow({
      key,
      type: "fn",
      target: "exec",
      content: block({ ARGS: "none" }, JSON.stringify(["test", "-f", "two"])),
      machine,
    });
  await Promise.all([execRow("THERE", "laptop"), execRow("HERE", undefined)]);
  await server.putRow(flowRow("THROUGH", "LOCAL_EXEC: true"));
  const acceptance = [{ call: "THERE" }, { call: "LOCAL_EXEC", args: ["test -f two"] }];
  const second = await next({ machine: "laptop", acceptance });
  expect((await land(second, { one: "0", two: "" })).results).toMatchObject([
    { passed: true },
    { passed: true },
    { passed: false, invariant: expect.stringContaining("first stays done") },
  ]);
  expect(await land(second, { two: "" })).toMatchObject({ accepted: true });

  const misplaced = await tryCreate({
    machine: "laptop",
    acceptance: [{ call: "HERE" }, { call: "THROUGH" }],
  });
  expect(misplaced.warnings).toEqual([expect.stringContaining("HERE runs on another computer")]);
  const third = await lease({ branch: BRANCH });
  const message = expect.stringContaining(
    "runs on the server, and the work that it should test is on the machine laptop",
  );
  expect((await land(third, {})).results).toMatchObject([{ message }, { message }]);
  await server.request("POST", `/api/work/task/${third.id}/supersede`, {});

  // The same machine and branch, in another repository.
  await laptop.leave();
  const other = realpathSync(temporaryFolder());
  commitFiles(other, { README: "A blog.\n" });
  await laptop.rejoin(["--workspace", other, "--allow-exec"]);
  const fourth = await next({ machine: "laptop", acceptance: commands("true") });
  expect((await land(fourth, { post: "" })).results).toMatchObject([{ passed: true }]);
  expect(await server.request("POST", "/api/work/recheck", { task_id: "first" })).toMatchObject({
    unchecked: ["first"],
  });
});

test("tasks that move from the server to a machine are on the chain, and what they landed stays done", {
  tags: ["stress"],
  timeout: 180_000,
}, async () => {
  const { server, workspace, create, lease, task } = await startWork();
  commitFiles(workspace, { README: "A shop.\n" });
  await create({ task_id: "first", acceptance: commands("grep -q 1 one") });
  expect(await land(await lease({ branch: BRANCH }), { one: "1" })).toMatchObject({ accepted: true });
  await create({ task_id: "second", acceptance: commands("test -f two") });

  await joinMachine(server, ["--workspace", workspace, "--allow-exec"]);
  const { data, databaseUrl } = server.storage;
  const store = await (databaseUrl ? openPostgres(databaseUrl) : openSqlite(join(data, "grammar.db")));
  await moveServersTasks(new Ledger(store, "test"), "laptop").finally(() => store.close());

  expect(await task("second")).toMatchObject({ machine: "laptop", revision: 1 });
  const { entries } = await server.result("AUDIT_LIST", {});
  expect(entries.filter(({ action }) => action === "task_moved").map(({ task }) => task)).toEqual([
    "first",
    "second",
  ]);
  expect((await land(await lease({ branch: BRANCH }), { one: "0", two: "" })).results).toMatchObject([
    { passed: true },
    { passed: false, invariant: expect.stringContaining("first stays done") },
  ]);
});

test("a machine that is away or silent costs no attempt, and holds up nobody else's task", async () => {
  const { server, create, lease, task } = await startWork({
    ...BARE,
    limits: { machine_silence_seconds: 6 },
  });
  const route = await faultyRoute(server.url);
  const laptop = await machineWith(server, {}, { url: route.url });
  const command = "touch started; until test -f go; do sleep 0.05; done";
  const id = await create({ machine: "laptop", acceptance: [{ command, timeout_ms: 2000 }] });
  const held = await lease();
  const cutOff = held.submit();
  await eventually(() => expect(existsSync(join(laptop.workspace, "started"))).toBe(true));
  route.dropPackets();
  expect(await cutOff).toMatchObject({ error: "unavailable", machine: "laptop" });
  await laptop.leave();
  expect(await held.submit()).toMatchObject({ error: "unavailable", machine: "laptop", ran: false });
  expect(await task(id)).toMatchObject({ state: "leased", attempts: 0, results: [] });

  // A test of the server's may reach the machine too.
  await moveRow(server, "LOCAL_EXEC", "laptop");
  await server.putRow(flowRow("THROUGH", "LOCAL_EXEC: true"));
  await held.release();
  const other = await create({ acceptance: [{ call: "THROUGH" }], priority: 9 });
  const otherLease = await lease();
  expect(otherLease.id).toBe(other);
  expect(await otherLease.submit()).toMatchObject({ error: "unavailable", machine: "laptop" });
  expect(await lease()).toMatchObject({ task: null, others_working: true, machines_away: ["laptop"] });

  await laptop.rejoin();
  expect(await lease({ machines: ["desktop"] })).toMatchObject({ task: null, others_working: false });
  const again = await lease({ machines: ["laptop"] });
  await addMachine(server, "desktop");
  await server.request("PATCH", `/api/work/task/${id}`, { machine: "desktop" });
  expect(await again.submit()).toMatchObject({ error: "lease_lost" });
  expect(await task(id)).toMatchObject({ state: "open", machine: "desktop", attempts: 0 });
});

test("a link that stalls past a test's timeout costs no attempt, and a slow test does", async () => {
  const { server, create, lease, task } = await startWork(BARE);
  const route = await faultyRoute(server.url);
  const laptop = await machineWith(server, {}, { url: route.url });
  const command = "touch started; until test -f go; do sleep 0.05; done";
  await create({ machine: "laptop", acceptance: [{ command, timeout_ms: 5000 }] });
  const submitted = (await lease()).submit();
  await eventually(() => expect(existsSync(join(laptop.workspace, "started"))).toBe(true));
  const stalled = route.stall(5000);
  writeFiles(laptop.workspace, { go: "" });
  await stalled;
  expect(await submitted).toMatchObject({ accepted: true });

  const slow = await create({ machine: "laptop", acceptance: [{ command: "sleep 100", timeout_ms: 200 }] });
  expect((await (await lease()).submit()).results).toMatchObject([
    { failure_class: "timeout", message: expect.stringContaining("within 200 ms") },
  ]);
  expect(await task(slow)).toMatchObject({ attempts: 1 });
});

test("a landing that was cut off once the branch had moved completes by itself, through any node", async () => {
  const { server, worker, create, task } = await startWork(BARE);
  const node = onPostgres ? await startServer(server.storage) : server;
  const wires = tripwires([]);
  const laptop = await machineWith(server, {}, { env: { PATH: wires.PATH } });
  const id = await create({ machine: "laptop", acceptance: commands("test -f done") });
  const held = await leaseAs(await mint(node, "pfx:WORK_"), { branch: BRANCH });
  wires.arm("after-move");
  const cutOff = land(held, { done: "" });
  await wires.reached();
  await kill(laptop.child);
  wires.letGo();
  expect(await cutOff).toMatchObject({ error: "unavailable", machine: "laptop" });
  await held.release();
  expect(await leaseAs(worker, { branch: BRANCH })).toMatchObject({ task: null, machines_away: ["laptop"] });
  expect(
    await server.request("PATCH", `/api/work/task/${id}`, { machine: "", acceptance: [PASSES] }),
  ).toMatchObject({
    message: expect.stringContaining("may have landed"),
  });

  await laptop.rejoin();
  const landing = { commit: laptop.git("rev-parse", BRANCH), repository: laptop.workspace, files: 1 };
  await eventually(async () =>
    expect(await task(id)).toMatchObject({ state: "completed", attempts: 0, landing }),
  );
  await expectCompletedOnce(server, [id]);
  expect(await leaseAs(worker, { branch: BRANCH })).toMatchObject({ task: null, others_working: false });
});

test("a repository that moves keeps its earlier tasks, and settles a landing that was cut off", async () => {
  const { server, create, lease, task } = await startWork(BARE);
  const wires = tripwires([]);
  const laptop = await machineWith(server, {}, { env: { PATH: wires.PATH } });
  await create({ task_id: "first", machine: "laptop", acceptance: commands("grep -q 1 one") });
  const held = await lease({ branch: BRANCH });
  wires.arm("after-move");
  const cutOff = land(held, { one: "1" });
  await wires.reached();
  await kill(laptop.child);
  wires.letGo();
  await cutOff;

  const other = realpathSync(temporaryFolder());
  const commit = commitFiles(other, { README: "Another project.\n" })("rev-parse", "HEAD");
  const elsewhere = spawnMachine(server.url, laptop.token, ["--workspace", other, "--allow-exec"]);
  await elsewhere.joined();
  expect(await held.client.request("POST", "/api/work/task/first/submit", { commit })).toMatchObject({
    message: expect.stringContaining("may have landed"),
    fix: expect.stringContaining("laptop is connected with that repository"),
  });
  await kill(elsewhere.child);

  const moved = join(realpathSync(temporaryFolder()), "shop");
  renameSync(laptop.workspace, moved);
  await laptop.rejoin(["--workspace", moved, "--allow-exec"]);
  await eventually(async () => expect((await task("first")).state).toBe("completed"));
  expect(await server.request("POST", "/api/work/recheck", {})).toMatchObject({ checked: 1, unchecked: [] });
  await create({ machine: "laptop", acceptance: commands("true") });
  expect((await land(await lease({ branch: BRANCH }), { one: "0" })).results).toMatchObject([
    { passed: true },
    { passed: false, invariant: expect.stringContaining("first stays done") },
  ]);
}, 120_000);

test.skipIf(onPostgres)(
  "a run takes the tasks of the machine that it is on, waits for it, and says which it leaves",
  async () => {
    const { server, task } = await startWork(BARE);
    const rows = ["LEASE", "HEARTBEAT", "SUBMIT", "RELEASE", "FAIL", "LIST", "GET", "SANDBOX"];
    const worker = await mint(server, rows.map((row) => `row:WORK_${row}`).join(" "));
    const notes = temporaryFolder();
    const [laptop, desktop] = await Promise.all([
      machineWith(server, {}, { data: temporaryFolder() }),
      machineWith(server, {}, { name: "desktop" }),
    ]);
    const owner = { GRAMMAR_URL: server.url, TERMINAL_KEY: server.ownerKey };
    writeFiles(notes, { "plan.yaml": "- {id: theirs, objective: Theirs, acceptance: {command: 'true'}}" });
    await runCli(["work", "add", join(notes, "plan.yaml"), "--machine", "desktop"], { env: owner });
    const env = { GRAMMAR_URL: server.url, GRAMMAR_TOKEN: worker.token };
    const script = `cat - "$GRAMMAR_TASK_FILE" '${laptop.data}'/*.token /proc/*/environ >> '${notes}/seen'; touch done`;
    const words = [
      "work",
      "run",
      "--worktree",
      "--until-empty",
      "--sandbox-allow",
      notes,
      "--",
      "sh",
      "-c",
      script,
    ];

    const elsewhere = temporaryFolder();
    commitFiles(elsewhere, { README: "" });
    expect((await runCli(["--json", ...words], { env, cwd: elsewhere })).json).toMatchObject({
      message: `This run can take none of the tasks. It leaves 1 task of the machine desktop, whose workspace is ${desktop.workspace}.`,
      fix: "Start a run in that folder.",
    });

    await laptop.leave();
    const tests = ["--command", "test -f done # a-hidden-word", "--hidden"];
    await runCli(["work", "add", "Mine", "--id", "mine", "--machine", "laptop", ...tests], { env: owner });
    const run = spawnCli(words, { env, cwd: laptop.workspace });
    let said = "";
    run.stderr.on("data", (text) => {
      said += text;
    });
    await eventually(() => expect(said).toContain("The machine laptop is away. Waiting for it"));
    await laptop.rejoin();
    await eventually(() => expect(run.exitCode, said).toBe(0));
    expect(said.match(/It leaves 1 task of the machine desktop/g)).toHaveLength(1);
    expect([(await task("mine")).state, (await task("theirs")).state]).toEqual(["completed", "open"]);
    expect(laptop.git("show", "--name-only", "--format=", BRANCH)).toBe("done");
    const seen = readFileSync(join(notes, "seen"), "utf8");
    expect(seen).toContain("hidden test 1 passes");
    if (hasSandbox) for (const secret of ["a-hidden-word", laptop.token]) expect(seen).not.toContain(secret);
  },
  120_000,
);
