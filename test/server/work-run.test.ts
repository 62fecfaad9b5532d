import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test, vi } from "vitest";
import { listRuns, readRun } from "../../src/programs/worker/journal.js";
import { envOf, runCli, spawnCli, spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { isRunning } from "../support/processes.js";
import { newStorage, runSql, temporaryFolder } from "../support/storage.js";
import { startWork, wantsWord } from "../support/work.js";

const WORKER = fileURLToPath(new URL("../support/run-worker.js", import.meta.url));
const until = (check) => vi.waitFor(check, { timeout: 40_000, interval: 50 });
const argsOf = (flags) => [
  ...["work", "run", "--json", "--backoff", "1", ...flags],
  ...["--", process.execPath, WORKER, "--config={mcp_config}"],
];
const isGone = (pid) => expect(isRunning(pid)).toBe(false);

function repositoryIn(cwd) {
  const git = (...args) => execFileSync("git", args, { cwd, encoding: "utf8" });
  git("init", "-q");
  git("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-q", "--allow-empty", "-m", "Start");
  return git;
}

async function night(tasks) {
  const work = await startWork();
  const notes = temporaryFolder();
  const { storage } = work.server;
  const env = { ...envOf(storage), NOTES: notes, GRAMMAR_SANDBOX_ALLOW: notes };
  for (const [task_id, objective] of Object.entries(tasks))
    await work.create({ task_id, objective, acceptance: [wantsWord("yes")] });
  const events = (type) =>
    listRuns(storage.data)
      .flatMap((id) => readRun(storage.data, id).events)
      .filter((event) => event.type === type);
  const receipts = async (key) => (await work.server.get(`/api/receipts?key=${key}`)).receipts;
  return {
    ...work,
    env,
    notes,
    events,
    receipts,
    note: (name) => readFileSync(join(notes, name), "utf8"),
    run: (flags = [], more = {}) => runCli(argsOf(["--until-empty", ...flags]), { env: { ...env, ...more } }),
    spawn: (flags = []) => spawnCli(argsOf(flags), { env }),
  };
}

describe("grammar work run", { timeout: 90_000 }, () => {
  test("the command gets its task and its lease, and nothing of the owner's", async () => {
    const { create, run, note, server, events, env } = await night({});
    const hidden = { call: "ECHO", args: ["$evidence.word"], expect: "@ != 'sesame'", hidden: true };
    await create({ task_id: "a", objective: "look", acceptance: [wantsWord("yes"), hidden] });
    const given = { TERMINAL_KEY: server.ownerKey, COPY: `key=${server.ownerKey}`, PROVIDER_KEY: "mine" };
    expect((await run([], given)).json).toMatchObject({ ok: true, accepted: ["a"] });
    for (const name of ["a.seen1", "a.seen2"])
      for (const secret of [server.ownerKey, env.GRAMMAR_DATA, "sesame"])
        expect(note(name)).not.toContain(secret);
    const seen = JSON.parse(note("a.seen2"));
    expect(seen).toMatchObject({ mode: 0o600, env: { PROVIDER_KEY: "mine" } });
    expect(seen.config).toContain(seen.env.GRAMMAR_TOKEN);
    expect(seen.prompt).toMatch(/was refused[\s\S]*could not be read as JSON/);
    expect(readFileSync(events("attempt_started")[0].transcript, "utf8")).toBe("token [token]\n");
    expect(existsSync(seen.env.GRAMMAR_MCP_CONFIG)).toBe(false);
  });

  test("a worker's token runs commands that flood, submit or release by themselves", async () => {
    const { run, note, worker, events, task } = await night({ a: "flood", b: "submit", c: "release" });
    const { json } = await run(["--parallel", "3", "--ttl", "4"], { GRAMMAR_TOKEN: worker.token });
    expect(json).toMatchObject({ ok: true, needs_owner: ["c"] });
    expect(json.accepted.sort()).toEqual(["a", "b"]);
    expect((await task("c")).reason).toContain("given back");
    isGone(note("a.child"));
    const transcript = readFileSync(events("attempt_started")[0].transcript, "utf8");
    expect(transcript.length).toBeLessThan(11_000_000);
    expect(transcript.slice(-7)).toBe("the end");
  });

  test("a task that always crashes is set aside, at the head of the queue or last, and the owner is told", async () => {
    const { run, task, receipts, server } = await night({ first: "crash", good: "succeed", last: "crash" });
    const { json } = await run(["--notify", "ECHO"]);
    expect(json).toMatchObject({ ok: true, accepted: ["good"], needs_owner: ["first", "last"] });
    expect(await task("first")).toMatchObject({
      attempts: 0,
      reason: expect.stringContaining("out of cheese"),
    });
    const calls = await Promise.all(
      (await receipts("ECHO")).map(({ id }) => server.get(`/api/receipts/${id}`)),
    );
    const told = calls.map(({ http }) => http.text).join();
    for (const words of ["first needs you", "last needs you", "The run finished"])
      expect(told).toContain(words);
  });

  test("when every command crashes or hangs, the run stops and gives its tasks back", async () => {
    const { run, task } = await night({ a: "crash", b: "hang" });
    const { code, json } = await run(["--parallel", "2", "--attempt-timeout", "1"]);
    expect([code, json.outcome]).toEqual([1, "stopped"]);
    expect(json.message).toContain("keeps exiting abnormally");
    for (const id of ["a", "b"]) expect(await task(id)).toMatchObject({ state: "open", attempts: 0 });
  });

  test("a rate limit is waited out on the same lease", async () => {
    const { run, task, events } = await night({ a: "throttle" });
    expect((await run()).json.accepted).toEqual(["a"]);
    expect(events("attempt_ended").map(({ exit }) => exit)).toEqual(["rate_limited", "clean"]);
    expect(events("leased")).toHaveLength(1);
    expect((await task("a")).attempts).toBe(0);
  });

  test("a missing program or notify row stops the run at once", async () => {
    const { run, task, env } = await night({ a: "succeed" });
    expect((await run(["--notify", "NO_SUCH_ROW"])).json.message).toContain("--notify");
    const { code, stderr } = await runCli(["work", "run", "--", "./no-such-agent"], { env });
    expect([code, stderr]).toEqual([1, expect.stringContaining("cannot be started")]);
    expect(await task("a")).toMatchObject({ state: "open", attempts: 0 });
  });

  test("an idle run asks for a lease only when a task is ready", async () => {
    const { spawn, create, task, receipts } = await night({});
    spawn();
    await until(async () => expect(await receipts("WORK_LEASE")).toHaveLength(1));
    await create({ task_id: "a", objective: "succeed" });
    await until(async () => expect((await task("a")).state).toBe("completed"));
    expect((await receipts("WORK_LEASE")).length).toBeLessThanOrEqual(3);
  });

  test.each(["SIGHUP", "SIGKILL"])("after %s, the next run resumes from the kept branch", async (signal) => {
    const { spawn, run, note, task, workspace, events } = await night({ a: "resume" });
    const git = repositoryIn(workspace);
    const child = spawn(["--worktree"]);
    await until(() => expect(note("a.child")).not.toBe(""));
    const bystander = spawn(["--worktree"]);
    await until(() => expect(events("run_started")).toHaveLength(2));
    bystander.kill();
    await once(bystander, "exit");
    expect((await task("a")).state).toBe("leased");
    child.kill(signal);
    await once(child, "exit");
    await until(() => isGone(note("a.child")));
    expect((await task("a")).state).toBe(signal === "SIGKILL" ? "leased" : "open");
    expect((await run(["--worktree"])).json.accepted).toEqual(["a"]);
    expect(git("show", "grammar/accepted:half.txt")).toBe("half");
    expect(git("worktree", "list").trim().split("\n")).toHaveLength(1);
    expect(events("run_ended")[0].outcome).toBe(signal === "SIGKILL" ? "killed" : "interrupted");
  });

  test("with no server it serves by itself, and finds a script that only the user's folder has", async () => {
    const cwd = temporaryFolder();
    const git = repositoryIn(cwd);
    const env = envOf(await newStorage());
    writeFileSync(join(cwd, "agent.sh"), "#!/bin/sh\necho done > result.txt\n", { mode: 0o755 });
    await runCli(["work", "add", "Finish", "--command", "test -f result.txt"], {
      env: { ...env, GRAMMAR_ALLOW_EXEC: "1", GRAMMAR_WORKSPACE: cwd },
    });
    const flags = ["--worktree", "--until-empty", "--workspace", ".", "--allow-exec"];
    const { code, stderr } = await runCli(["work", "run", ...flags, "--", "./agent.sh"], { env, cwd });
    expect(code, stderr).toBe(0);
    expect(git("show", "grammar/accepted:result.txt")).toBe("done\n");
    expect(existsSync(join(cwd, "result.txt"))).toBe(false);
  });

  test("a database that fails for longer than a few tries is waited for", async () => {
    const { spawn, create, task, events, receipts, server } = await night({});
    spawn();
    // From then on it only polls, which leaves no receipt, as no call does when the database is lost.
    await until(async () => expect(await receipts("WORK_LEASE")).toMatchObject([{ state: "ok" }]));
    await runSql(server.storage, "alter table tasks rename to away");
    await until(() => expect(events("note").at(-1).message).toContain("Trying again."));
    await runSql(server.storage, "alter table away rename to tasks");
    await create({ task_id: "a", objective: "succeed", acceptance: [wantsWord("yes")] });
    await until(async () => expect((await task("a")).state).toBe("completed"));
  });

  test("a killed server is found again on its new port", async () => {
    const { url, ownerKey, child, storage, env } = await spawnServer();
    const notes = temporaryFolder();
    const task = { task_id: "a", objective: "wait", acceptance: [wantsWord("yes")] };
    await clientOf(url, { "x-terminal-key": ownerKey }).request("POST", "/api/work/task", task);
    const running = runCli(argsOf(["--until-empty"]), {
      env: { ...env, NOTES: notes, GRAMMAR_SANDBOX_ALLOW: notes },
    });
    await until(() => expect(existsSync(join(notes, "a.starts"))).toBe(true));
    child.kill("SIGKILL");
    await once(child, "exit");
    writeFileSync(join(notes, "a.go"), "");
    await spawnServer([], { storage });
    expect((await running).json).toMatchObject({ ok: true, accepted: ["a"] });
    expect(readFileSync(join(notes, "a.starts"), "utf8")).toBe(".");
  });
});
