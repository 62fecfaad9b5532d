import { spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { fromMarkdown } from "mdast-util-from-markdown";
import { expect, test, vi } from "vitest";
import { appendEvent, runFolder } from "../../src/programs/worker/journal.js";
import { own } from "../../src/programs/worker/ownership.js";
import { LiveTable } from "../../src/programs/worker/report/live-table.js";
import { envOf, runCli } from "../support/cli.js";
import { startWork, wantsWord } from "../support/work.js";

const MARKUP = "\x1b[2J\x07<img src=x> *bold* [link](x) ``` `\n# Accepted\r\n```\n- _item_";
const DEAD_PID = spawnSync("true").pid;

const started = (pid = DEAD_PID) => ({
  type: "run_started",
  pid,
  command: ["agent"],
  parallel: 1,
  agent: "a",
});
const attemptOn = (task_id, objective = "Do it") => [
  { type: "leased", task_id, objective, parent_task: null, slot: 1 },
  { type: "attempt_started", task_id, attempt: 1, transcript: `/runs/${task_id}.log` },
];

async function start() {
  const work = await startWork();
  const { storage } = work.server;
  function journal(id, events) {
    mkdirSync(runFolder(storage.data, id), { recursive: true });
    for (const event of events) appendEvent(runFolder(storage.data, id), event);
  }
  const report = (...args) => runCli(["work", "report", ...args], { env: envOf(storage) });
  return { ...work, journal, report };
}

test("a night with restarts is one story, with repairs under their root and the server's word on each state", async () => {
  const { server, create, lease, journal, report } = await start();
  expect(await report()).toMatchObject({ code: 1, stderr: expect.stringContaining("grammar work run") });
  await create({ task_id: "word", acceptance: [wantsWord("yes")] });
  const first = await lease();
  const { results, failure_task: repair } = await first.submit({ word: "no" });
  await first.release();
  for (const id of [repair, "word"]) {
    const held = await lease();
    expect(await held.submit({ word: "yes" })).toMatchObject({ task_id: id, accepted: true });
  }
  await create({ task_id: "limited" });

  journal("1", [started(), ...attemptOn("yesterday"), { type: "run_ended", outcome: "finished" }]);
  journal("2", [
    started(),
    ...attemptOn("word"),
    { type: "submitted", task_id: "word", attempt: 1 },
    { type: "verdict", task_id: "word", attempt: 1, accepted: false, results },
    { type: "run_ended", outcome: "interrupted" },
  ]);
  journal("3", [started(), ...attemptOn(repair), { type: "submitted", task_id: repair, attempt: 1 }]);
  journal("4", [
    started(process.pid),
    ...attemptOn("limited"),
    { type: "attempt_ended", task_id: "limited", attempt: 1, exit: "rate_limited" },
  ]);

  own(runFolder(server.storage.data, "4"));

  expect((await report("--json")).json).toMatchObject({
    runs: [{ outcome: "interrupted" }, { outcome: "killed" }, { outcome: "running" }],
    accepted: [
      { task_id: "word", attempts: [{ outcome: "refused" }, { task_id: repair, outcome: "accepted" }] },
    ],
    unfinished: [{ task_id: "limited", waits_for: "a worker", attempts: [{ outcome: "rate_limited" }] }],
  });
  expect((await report("1", "--json")).json).toMatchObject({
    runs: [{ id: "1" }],
    unknown_tasks: ["yesterday"],
  });
  expect(await report("../4")).toMatchObject({ code: 1, stderr: expect.stringContaining("1, 2, 3, 4") });
});

test("runs that went on at once are reported together, and an earlier night is not", async () => {
  const { journal, report } = await start();
  const hours = { 1: [1, 2], 2: [3, 8], 3: [4, 5], 4: [6, 7] };
  for (const [id, [from, to]] of Object.entries(hours)) {
    journal(id, [
      { ...started(), at: `2026-01-01T0${from}:00:00.000Z` },
      { type: "run_ended", outcome: "finished", at: `2026-01-01T0${to}:00:00.000Z` },
    ]);
  }
  expect((await report("--json")).json.runs.map(({ id }) => id)).toEqual(["2", "3", "4"]);
});

test("a task's text and a test's output stay text", async () => {
  const { create, journal, report } = await start();
  await create({ task_id: "odd", objective: MARKUP });
  const results = [{ passed: false, invariant: MARKUP, output: MARKUP }];
  journal("1", [
    started(),
    { type: "note", message: MARKUP },
    ...attemptOn("odd"),
    { type: "verdict", task_id: "odd", attempt: 1, accepted: false, results },
    { type: "task_ended", task_id: "odd", reason: MARKUP },
    { type: "run_ended", outcome: "stopped", reason: MARKUP },
  ]);
  const { stdout } = await report();
  const flatten = (node) => [node, ...(node.children ?? []).flatMap(flatten)];
  const nodes = flatten(fromMarkdown(stdout));
  const ofType = (pattern) => nodes.filter(({ type }) => pattern.test(type));
  expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
  expect(ofType(/html|link|image|emphasis|strong/)).toEqual([]);
  expect(ofType(/heading/).map(({ depth }) => depth)).toEqual([1, 2, 3]);
  expect(ofType(/^code/)).toMatchObject([{ value: expect.stringContaining("# Accepted\n```\n- _item_") }]);
  expect(ofType(/text/).filter(({ value }) => value.includes("<img src=x> *bold* [link](x)"))).toHaveLength(
    5,
  );
});

test("the live table fits a terminal, is a line an event in a log, and is silent under --json", () => {
  vi.stubEnv("TERM", "xterm");
  function shown(json, screen) {
    const writes = [];
    const live = new LiveTable({ json }, { ...screen, write: (text) => writes.push(text) });
    for (const event of [..."abcdefgh"].flatMap((id) => attemptOn(id, MARKUP)))
      live.add({ ...event, at: new Date().toISOString() });
    live.close();
    return writes;
  }
  const frame = shown(false, { isTTY: true, columns: 50, rows: 6 }).at(-1);
  const [, drawn] = frame.split("\x1b[5A\r\x1b[J\x1b[?7l");
  const lines = drawn.replace("\n\x1b[?7h", "").split("\n");
  expect(lines).toHaveLength(5);
  for (const line of lines) expect(line).toMatch(/^\P{Cc}{1,49}$/u);
  expect(lines[1]).toMatch(/^a +1 .*working/);
  expect(lines[4]).toContain("8 in hand");

  const log = shown(false, {});
  expect(log).toHaveLength(16);
  for (const line of log) expect(line).toMatch(/^\P{Cc}+\n$/u);
  expect(shown(true, { isTTY: true })).toEqual([]);
});
