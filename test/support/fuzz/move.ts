import assert from "node:assert/strict";
import { DatabaseSync } from "@photostructure/sqlite";
import { MoveRoutes } from "../../../src/hosts/cloudflare/move/routes.js";
import { ObjectStore } from "../../../src/hosts/cloudflare/store/store.js";
import { askWorker, readWorker } from "../../../src/hosts/node/backup/worker-link.js";
import { errorOf } from "../../../src/kernel/answer.js";
import { GrammarError } from "../../../src/kernel/errors.js";
import { FORMAT } from "../../../src/kernel/store/migrate.js";

const SETTINGS = { ownerKey: "o".repeat(48), vaultKey: "v".repeat(48) };
const NOTES = { name: "notes", columns: ["id", "text"] };
const HASH = "ab".repeat(32);

/** As much of a Durable Object's storage as the steps below use. */
function storageOn(database) {
  function exec(sql, ...values) {
    if (values.length === 0 && sql.includes(";")) return void database.exec(sql);
    const statement = database.prepare(sql);
    statement.setReturnArrays(true);
    const names = statement.columns().map(({ name }) => name);
    const cellOf = (value) => (value instanceof Uint8Array ? Uint8Array.from(value).buffer : value);
    const lists = statement.all(...values).map((row) => row.map(cellOf));
    const rows = lists.map((row) => Object.fromEntries(names.map((name, at) => [name, row[at]])));
    return Object.assign(rows, { toArray: () => rows, raw: () => lists, rowsRead: 0 });
  }
  return {
    sql: { exec },
    kv: new Map(),
    transaction: (work) => work(),
    transactionSync: (work) => work(),
    sync: async () => {},
  };
}

/** Sends one step to a Worker that is in the middle of a restore, and is reading it back. */
const bodyOf =
  (steps, restore = "r") =>
  async (text) => {
    const database = new DatabaseSync(":memory:");
    database.exec(`create table notes (id, text); insert into notes values (1, 'one');
      create table _restore (restore, name, done); insert into _restore values ('${restore}', 'notes', 1)`);
    const storage = storageOn(database);
    const routes = new MoveRoutes(storage, new ObjectStore(storage), SETTINGS, { open: async () => {} });
    const headers = { "x-terminal-key": SETTINGS.ownerKey };
    const post = async (step, body) =>
      (
        await routes.fetch(new Request(`https://h.test/api/move/${step}`, { method: "POST", headers, body }))
      ).json();
    await post("add-part", JSON.stringify({ restore, hash: HASH, bytes: 1, part: 0, text: "a" }));
    const { snapshot } = await post("snapshot", JSON.stringify({ restore }));
    const answers = [];
    for (const step of steps) answers.push(await post(step, text.replace('"s"', `"${snapshot}"`)));
    // This ends the snapshot's timer.
    await post("release", JSON.stringify({ snapshot }));
    database.close();
    for (const { message = "" } of answers) assert.doesNotMatch(message, /^The Worker failed/);
    if (!answers.some(({ ok }) => ok)) throw errorOf(answers[0]);
  };

/** Each of these is refused for its vault key or its restore, if not before, so no migration has to run. */
const refusedBodyOf = (step) => (text) =>
  assert.rejects(
    bodyOf([step], "one that no mutation names")(text),
    (error) => error instanceof GrammarError || assert.fail(error),
  );

const ANSWERS = {
  snapshot: { ok: true, snapshot: "s", format: 1, tables: ["notes"] },
  rows: {
    ok: true,
    rows: [
      [1, { hash: HASH }],
      [null, "b"],
    ],
    next: 2,
  },
  part: { ok: true, text: "a", more: true },
};
const LAST = {
  rows: { ok: true, rows: [] },
  part: { ok: true, text: "", more: false },
  release: { ok: true },
};

/** A backup, in which this text is the Worker's first answer to one step. */
const answerTo = (step) => async (text) => {
  const first = new Map(Object.entries(ANSWERS).map(([name, answer]) => [name, JSON.stringify(answer)]));
  first.set(step, text);
  async function send(url) {
    const name = url.split("/").at(-1);
    const content = first.get(name) ?? JSON.stringify(LAST[name]);
    first.delete(name);
    return { status: 200, body: [Buffer.from(content)] };
  }
  const source = await readWorker(askWorker({ url: "https://h.test", headers: {}, send }));
  assert(Number.isInteger(await source.format()));
  assert((await source.tableNames()).every((name) => typeof name === "string"));
  await source.scan(NOTES, (row) => {
    assert.equal(row.length, NOTES.columns.length);
    assert(row.every((cell) => cell === null || ["string", "number"].includes(typeof cell)));
  });
};

const readRefusal = (text) =>
  answerTo("snapshot")(text).catch((error) => {
    if (!(error instanceof GrammarError)) throw error;
    assert([error.code, error.message, error.fix].every((each) => typeof each === "string"));
  });

/** Both ends of a backup or a restore of a Worker. */
export const MOVE = {
  "request for a page of a backup": [
    bodyOf(["rows", "part", "release"]),
    { snapshot: "s", table: NOTES, after: 0, hash: HASH, part: 0 },
    '{"snapshot":"s"}',
  ],
  "page of a restore": [
    bodyOf(["add-part", "add-rows"]),
    {
      restore: "r",
      table: NOTES,
      at: 1,
      rows: [
        [2, { hash: HASH }],
        [null, "b"],
      ],
    },
    { restore: "r", hash: HASH, bytes: 2, part: 1, text: "b" },
  ],
  "start of a restore": [
    refusedBodyOf("restore"),
    { restore: "r", format: FORMAT, signing_key: "a", vault_key: "b" },
  ],
  "end of a restore": [refusedBodyOf("finish"), { restore: "another", vault_key: "b" }],
  "Worker's snapshot": [answerTo("snapshot"), ANSWERS.snapshot],
  "Worker's page of rows": [answerTo("rows"), ANSWERS.rows, JSON.stringify(ANSWERS.rows)],
  "Worker's part of a text": [answerTo("part"), ANSWERS.part],
  "Worker's refusal": [readRefusal, { ok: false, error: "unauthorized", message: "a", fix: "b" }],
};
