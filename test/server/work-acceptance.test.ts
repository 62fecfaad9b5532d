import { once } from "node:events";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { commandPlace, commandSettings, eventually, machineNamed } from "../support/machine.js";
import { startServer } from "../support/server.js";
import { onPostgres, onWorkerd, runSql, temporaryFolder } from "../support/storage.js";
import { storedText } from "../support/stored-text.js";
import { startUpstream } from "../support/upstream.js";
import { leaseAs, PASSES, startWork, wantsWord } from "../support/work.js";

const UNTIL_GO = "touch started; for _ in $(seq 600); do test -e go && exit 0; sleep 0.1; done; exit 1";
const started = (workspace) =>
  vi.waitUntil(() => existsSync(join(workspace, "started")), { timeout: 30_000 });

test("a test that could not run is told apart from one that failed, and neither passes", async () => {
  const { server, worker, create, lease } = await startWork({ runsCommands: true });
  const upstream = await startUpstream(({ url }, response) =>
    url === "/down" ? response.writeHead(500).end("broken") : { up: true },
  );
  const cases = [
    [
      { url: `${upstream.url}/up`, expect: ["expect up", 'not contains "down"'] },
      "passed",
      undefined,
      "HTTP_FETCH",
    ],
    [{ call: "ECHO", args: "no", expect: 'contains "yes"' }, "failed", "expectation", "ECHO"],
    [{ command: "echo 2 failing; exit 1", layer: "unit tests" }, "failed", "expectation", "unit tests"],
    [{ url: `${upstream.url}/down`, expect: 'not contains "x"' }, "failed", "error", "HTTP_FETCH"],
    [{ call: "NO_SUCH_ROW", expect: 'not contains "x"' }, "could_not_run", "error", "NO_SUCH_ROW"],
    [{ command: "no-such-program" }, "could_not_run", "error", "LOCAL_EXEC"],
    [{ command: "sleep 30", timeout_ms: 100 }, "could_not_run", "timeout", "LOCAL_EXEC"],
  ];
  const id = await create({ acceptance: cases.map(([test]) => test) });
  const answer = await (await lease()).submit({ claim: "All tests pass." });
  expect(answer).toMatchObject({ ok: true, accepted: false, state: "leased" });
  expect(answer.results.map(({ status, failure_class, layer }) => [status, failure_class, layer])).toEqual(
    cases.map(([, ...verdict]) => verdict),
  );
  expect([answer.results[1].invariant, answer.results[2].output, answer.failure_tasks.length]).toEqual([
    'contains "yes"',
    "2 failing\n",
    6,
  ]);
  const { receipt } = answer.results[1];
  expect(await server.get(`/api/receipts/${receipt}`)).toMatchObject({
    actor: "owner",
    task: id,
    parent: answer.receipt,
    result: "no",
  });
  const outcome = await worker.get(`/api/receipts/${receipt}`);
  expect([outcome.state, outcome.args, outcome.result]).toEqual(["ok", undefined, undefined]);
});

test("evidence reaches every kind of test as data", async () => {
  const { create, lease, workspace } = await startWork({ runsCommands: true });
  const upstream = await startUpstream();
  const word = `a|b' OR '1'='1 "; touch pwned; $(touch pwned) /..?#`;
  const same = `@ == ${`\`${JSON.stringify(word)}\``}`;
  await create({
    acceptance: [
      { call: "ECHO", args: "$evidence.word", expect: same },
      { call: "ECHO", args: { text: "n=$evidence.n" }, expect: "@ == 'n=9007199254741001'" },
      {
        call: "D1_QUERY",
        args: "SELECT '$evidence.word' AS a, $evidence.word AS b",
        expect: [`[0].a | ${same}`, `[0].b | ${same}`],
      },
      { command: 'printf %s "$EVIDENCE_WORD"', expect: same },
      { url: `${upstream.url}/docs/$evidence.word` },
    ],
  });
  const answer = await (await lease()).submit({ word, n: 9007199254741001n, PATH: "/nowhere" });
  expect(answer, answer.http.text).toMatchObject({ accepted: true });
  expect([upstream.requests[0].url, existsSync(join(workspace, "pwned"))]).toEqual([
    `/docs/${encodeURIComponent(word)}`,
    false,
  ]);
});

test("an address that the worker supplies may not be a private one", async () => {
  const { create, lease } = await startWork();
  const upstream = await startUpstream();
  await create({ acceptance: [{ url: "$evidence.url" }] });
  expect((await (await lease()).submit({ url: upstream.url })).results).toMatchObject([
    { status: "could_not_run" },
  ]);
  expect(upstream.requests).toEqual([]);
});

test("evidence must be there, and a receipt must be real, successful and made under this lease", async () => {
  const { server, create, lease } = await startWork();
  await create({ capabilities: ["ECHO"], evidence_required: ["receipt"], max_attempts: 20 });
  const echo = async (client, call) => (await client.dispatch({ key: "ECHO", body: "x", ...call })).receipt;
  const earlier = await lease();
  const underEarlierLease = await echo(earlier.client);
  await earlier.release();
  const { client, submit } = await lease();
  const real = await echo(client);
  for (const evidence of [
    undefined,
    "I did it.",
    { receipt: " " },
    { receipt: "trust me" },
    { receipt: "inv_madeup" },
    { receipt: await echo(server) },
    { receipt: underEarlierLease },
    { receipt: await echo(client, { body: undefined }) },
    { receipt: await echo(client, { shape: true }) },
    { receipt: real, more: [{ also: underEarlierLease }] },
  ]) {
    expect((await submit(evidence)).results, JSON.stringify(evidence)).toMatchObject([
      { failure_class: "missing_evidence" },
    ]);
  }
  expect(await submit({ receipt: real })).toMatchObject({ accepted: true });
});

test("a worker learns only a hidden test's invariant and whether it passed", async () => {
  const { server, worker, create, lease, task } = await startWork({ runsCommands: true });
  const hidden = [
    { command: "echo xyzzy-output; exit 1", hidden: true },
    {
      call: "D1_QUERY",
      args: "SELECT 'xyzzy'",
      expect: 'contains "plugh"',
      hidden: true,
      invariant: "the totals add up",
    },
  ];
  const id = await create({ acceptance: [PASSES, ...hidden] });
  const leased = await lease();
  const answer = await leased.submit();
  expect(answer.results.slice(1)).toEqual([
    { hidden: true, invariant: "hidden test 2 passes", passed: false },
    { hidden: true, invariant: "the totals add up", passed: false },
  ]);
  const ownersResults = (await task(id)).results;
  expect(ownersResults[1].output).toContain("xyzzy-output");

  const seen = [leased.text, answer.http.text];
  const paths = [
    `/api/work/task/${id}`,
    `/api/work/task/${answer.failure_task}`,
    "/api/work",
    `/api/work/audit?task=${id}`,
    "/api/receipts",
    `/api/receipts/${answer.receipt}`,
  ];
  for (const path of paths)
    for (const reader of [worker, leased.client]) seen.push((await reader.get(path)).http.text);
  await leased.release();
  seen.push((await lease()).text);
  expect(seen.join()).not.toMatch(new RegExp(`xyzzy|plugh|D1_QUERY|LOCAL_EXEC|${ownersResults[1].receipt}`));
  expect(await worker.get(`/api/receipts/${ownersResults[1].receipt}`)).toMatchObject({ error: "not_found" });
  expect(await storedText(server.storage)).not.toContain(leased.lease_token);
});

test("a submission is refused while a protected path differs, even if that happens during the tests", async () => {
  const { create, tryCreate, lease, workspace } = await startWork({ runsCommands: true });
  const file = (name) => join(workspace, name);
  mkdirSync(file("tests"));
  writeFileSync(file("tests/a.test"), "strict");
  const command = "test ! -e sabotage || echo lax > tests/a.test";
  await create({ protected: ["./tests/", "absent.conf"], acceptance: [{ command }], max_attempts: 20 });
  for (const path of ["../outside", "tests/*.test"])
    expect(await tryCreate({ protected: [path] })).toMatchObject({ error: "invalid" });
  const { submit } = await lease();
  for (const [name, named] of [
    ["tests/a.test"],
    ["tests/new.test"],
    ["absent.conf"],
    ["sabotage", "tests/a.test"],
  ]) {
    writeFileSync(file(name), "lax");
    expect((await submit()).results).toMatchObject([
      { failure_class: "protected_changed", message: `Put these back: ${named ?? name}.` },
    ]);
    rmSync(file(name));
    writeFileSync(file("tests/a.test"), "strict");
  }
  expect(await submit()).toMatchObject({ accepted: true });
});

test("a slow run keeps its lease alive, blocks nobody, and is not run twice at once", async () => {
  const { server, create, lease, task, workspace } = await startWork({ runsCommands: true });
  const id = await create({ acceptance: [{ command: UNTIL_GO }] });
  const leased = await lease({ ttl: 3 });
  const submitting = leased.submit();
  await started(workspace);
  expect(await leased.submit()).toMatchObject({ error: "exists" });
  await vi.waitUntil(() => Date.now() > Date.parse(leased.lease_expires_at) + 1000, { timeout: 30_000 });
  expect(await lease()).toMatchObject({ task: null });
  expect(await task(id)).toMatchObject({ state: "leased", submission: { state: "running" } });
  await server.setSecret("WRITES", "go on meanwhile");
  writeFileSync(join(workspace, "go"), "");
  expect(await submitting).toMatchObject({ accepted: true });
});

test("a task revised during its run is not completed by the old tests", async () => {
  const { server, create, lease, task, workspace } = await startWork({ runsCommands: true });
  const id = await create({ acceptance: [{ command: UNTIL_GO }] });
  const submitting = (await lease()).submit();
  await started(workspace);
  await server.result("TASK_REVISE", { task_id: id, acceptance: [wantsWord("harder")] });
  writeFileSync(join(workspace, "go"), "");
  expect(await submitting).toMatchObject({ error: "STALE" });
  expect(await task(id)).toMatchObject({ state: "leased", attempts: 0 });
});

test("a run that a crash cuts short reads interrupted, costs no attempt, and can be repeated", async () => {
  const workspace = temporaryFolder();
  const doomed = await spawnServer(onWorkerd ? [] : ["--workspace", workspace, "--allow-exec"]);
  const owner = clientOf(doomed.url, { "x-terminal-key": doomed.ownerKey });
  const place = await commandPlace(owner, workspace);
  await owner.result("TASK_CREATE", {
    ...place,
    task_id: "slow",
    objective: "Wait.",
    acceptance: [{ command: UNTIL_GO }],
  });
  const { submit, lease_token } = await leaseAs(owner);
  const cutOff = submit().catch(() => "cut off");
  await started(workspace);
  doomed.child.kill("SIGKILL");
  await once(doomed.child, "exit");
  writeFileSync(join(workspace, "go"), "");
  expect(await cutOff).toBe("cut off");

  const port = Number(new URL(doomed.url).port);
  const server = await startServer({ ...doomed.storage, ...commandSettings(workspace), port });
  if (place.machine) await eventually(async () => expect((await machineNamed(server)).connected).toBe(true));
  expect((await server.get("/api/work/task/slow")).task).toMatchObject({
    state: "leased",
    attempts: 0,
    submission: { state: "interrupted" },
  });
  expect(await server.keyless.request("POST", "/api/work/task/slow/submit", { lease_token })).toMatchObject({
    accepted: true,
  });
  const { events } = await server.result("WORK_GET", { task_id: "slow", events: 9 });
  expect(events.flatMap(({ outcome }) => outcome ?? [])).toEqual(["accepted", "interrupted"]);
});

test("evidence cannot step out of a URL's path, or into SQL by way of a comment", async () => {
  const { create, tryCreate, lease } = await startWork({ allowPrivate: true });
  const upstream = await startUpstream();
  const sql = "SELECT key FROM directory -- the worker's row, $evidence.id\nWHERE key = '$evidence.id'";
  await create({
    acceptance: [
      { call: "HTTP_FETCH", args: [`${upstream.url}/releases/$evidence.id/status`] },
      { call: "D1_QUERY", args: [sql], expect: "length(@) > `0`" },
    ],
  });
  const { submit } = await lease();
  expect(await submit({ id: ".." })).toMatchObject({ error: "bad_arguments" });
  expect((await submit({ id: "\n OR 1=1 OR '/../" })).results[1]).toMatchObject({
    failure_class: "expectation",
  });
  expect((await submit({ id: "ECHO" })).accepted).toBe(true);
  expect(upstream.requests.map(({ url }) => url)).toEqual([
    "/releases/%0A%20OR%201%3D1%20OR%20'%2F..%2F/status",
    "/releases/ECHO/status",
  ]);
  expect(await tryCreate({ acceptance: [{ call: "D1_QUERY", args: "$evidence.sql" }] })).toMatchObject({
    error: "invalid",
  });
});

test("a hidden test shows neither in an earlier revision nor through a test that reads the task", async () => {
  const { server, worker, create, tryCreate, lease } = await startWork({ runsCommands: true });
  const secret = { command: "echo xyzzy; exit 1", layer: "xyzzy" };
  const reader = { call: "WORK_GET", args: ["one"], expect: 'contains "never"' };
  await create({ task_id: "one", acceptance: [secret] });
  await server.result("TASK_REVISE", { task_id: "one", acceptance: [{ ...secret, hidden: true }, reader] });
  const seen = [
    await (await lease()).submit(),
    await worker.get("/api/work/task/one"),
    await worker.get("/api/work"),
  ];
  expect(seen.map(({ http }) => http.text).join()).not.toContain("xyzzy");
  const { warnings } = await tryCreate({ capabilities: ["D1_QUERY"], protected: ["tset"] });
  expect(warnings).toEqual([expect.stringContaining("hidden tests"), expect.stringContaining("tset")]);
  expect(await tryCreate({ protected: ["db:spec"] })).toMatchObject({ error: "invalid" });
});

test.skipIf(onPostgres || onWorkerd)("a test that the database cannot record counts no attempt", async () => {
  const { server, create, task } = await startWork();
  await create({ task_id: "a", objective: "a", acceptance: [{ call: "ECHO", args: ["fine"] }] });
  const { lease_token } = await server.result("WORK_LEASE", {});
  const submit = () => server.request("POST", "/api/work/task/a/submit", { lease_token });
  await runSql(
    server.storage,
    "create trigger no_room before insert on receipts when new.key = 'ECHO' begin select raise(abort, 'full'); end",
  );
  expect((await submit()).error).toBe("unavailable");
  await runSql(server.storage, "drop trigger no_room");
  expect((await submit()).accepted).toBe(true);
  expect((await task("a")).attempts).toBe(0);
});

test.skipIf(onPostgres || onWorkerd)(
  "a test that meets a fault of the server's counts no attempt",
  async () => {
    vi.spyOn(console, "error").mockImplementation(() => {});
    const { server, create, task } = await startWork();
    await create({ task_id: "a", objective: "a", acceptance: [{ call: "ARTICLE_LIST" }] });
    const { lease_token } = await server.result("WORK_LEASE", {});
    const submit = () => server.request("POST", "/api/work/task/a/submit", { lease_token });
    await runSql(server.storage, "alter table articles rename to away");
    expect((await submit()).error).toBe("internal");
    await runSql(server.storage, "alter table away rename to articles");
    expect((await submit()).accepted).toBe(true);
    expect((await task("a")).attempts).toBe(0);
  },
);
