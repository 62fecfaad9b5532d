// Data folders of a given size for bench/scale.js. They are slow to make, so they are kept between runs.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeHash } from "../dist/hosts/node/code-hash.js";
import { openSqlite } from "../dist/hosts/node/sqlite/store.js";
import { newId } from "../dist/kernel/hash.js";
import { Ledger } from "../dist/kernel/ledger/ledger.js";
import { definitionOf, Row } from "../dist/kernel/rows/row.js";
import { StoredIndex } from "../dist/kernel/search/stored-index.js";
import { CLI, OWNER_KEY } from "./harness.js";

const CACHE = process.env.BENCH_CACHE ?? join(tmpdir(), "grammar-bench-scale");
const A_COMMIT = 5000;
/** In each copy of the real operations, one word in this many is respelt, so the vocabulary grows too. */
const RESPELT = 8;

export const envOf = (data) => ({
  TERMINAL_KEY: OWNER_KEY,
  GRAMMAR_VAULT_KEY: OWNER_KEY,
  GRAMMAR_DATA: data,
});

/** The descriptions name live hosts. Nothing is called here, but no row should point at one. */
export const NOWHERE = "http://127.0.0.1:9";

const grammar = (data, ...args) =>
  execFileSync(process.execPath, [CLI, ...args, "--json"], { env: envOf(data), stdio: "pipe" });

/** Makes a folder under another name first, so that one cut short is never reused. */
async function cached(name, fill) {
  const [folder, partial] = [join(CACHE, name), join(CACHE, `${name}.partial`)];
  if (existsSync(folder)) return folder;
  console.error(`Making ${folder}, once.`);
  rmSync(partial, { recursive: true, force: true });
  mkdirSync(partial, { recursive: true, mode: 0o700 });
  await fill(partial);
  renameSync(partial, folder);
  return folder;
}

export async function withStore(data, work) {
  const store = await openSqlite(join(data, "grammar.db"));
  return work(store).finally(() => store.close());
}

/** The stored rows of every real description that is one file, in a fixed order that mixes the providers. */
export async function realRecords(descriptions) {
  const data = await cached("real", (data) => {
    for (const name of readdirSync(descriptions).filter((name) => /\.(json|yaml)$/.test(name))) {
      const flags = ["--provider", name.split(/[.-]/)[0], "--base-url", NOWHERE];
      grammar(data, "import", "openapi", join(descriptions, name), ...flags);
    }
  });
  return withStore(data, ({ db }) =>
    db.selectFrom("directory").selectAll().where("target", "like", `%${NOWHERE}%`).orderBy("hash").execute(),
  );
}

/** A row under a made-up provider. Copy 0 is the row itself. */
export function copyOf(record, copy) {
  if (copy === 0) return record;
  const suffix = "bdfgklmnpr"[copy % 10] + "aiou"[Math.floor(copy / 10) % 4] + "bkmpz"[Math.floor(copy / 40)];
  const respell = (word) =>
    (word.charCodeAt(0) + word.charCodeAt(2) * 7 + word.length + copy) % RESPELT === 0 ? word + suffix : word;
  const key = `${suffix.toUpperCase()}${record.key}`;
  const content = record.content
    .replaceAll(record.key, key)
    .replace(/^# (?:WHAT|WHEN_TO_USE):.*/gm, (line) => line.replace(/\b[a-z]{4,}\b/g, respell));
  const definition = { ...definitionOf(record), key, content, provider: suffix + record.provider };
  return { ...record, ...new Row(definition, record.author).columns() };
}

async function addRows(store, real, rows) {
  const shipped = (await store.db.selectFrom("directory").select("key").execute()).length;
  for (let done = 0; done < rows - shipped; done += A_COMMIT) {
    const records = Array.from({ length: Math.min(A_COMMIT, rows - shipped - done) }, (_, index) =>
      copyOf(real[(done + index) % real.length], Math.floor((done + index) / real.length)),
    );
    await store.transaction(async ({ db, insert }) => {
      const { value: version } = await db
        .updateTable("counters")
        .set((column) => ({ value: column("value", "+", 1) }))
        .where("name", "=", "directory")
        .returning("value")
        .executeTakeFirstOrThrow();
      await insert("directory", records);
      await insert(
        "directory_changes",
        records.map(({ key }) => ({ key, version })),
      );
    });
  }
}

export async function addReceipts(store, receipts) {
  const ledger = new Ledger(store, "bench");
  const links = { row_hash: null, parent: null, task: null, replay_of: null, repairs: null, lent_by: null };
  for (let done = 0; done < receipts; done += A_COMMIT) {
    const changes = Array.from({ length: Math.min(A_COMMIT, receipts - done) }, (_, index) => ({
      call: { ...links, id: newId("inv"), key: "ECHO", actor: "owner", preview: 0 },
      isFirst: true,
      input: { args: { text: `call ${done + index}` } },
      state: "ok",
      output: `call ${done + index}`,
      ms: 1,
    }));
    await store.transaction((transaction) => ledger.recordIn(transaction, changes));
  }
}

export const folderOf = (real, rows, receipts = 0) =>
  cached(`${rows}-rows-${receipts}-receipts`, (data) => {
    grammar(data, "call", "ECHO", "hello");
    return withStore(data, async (store) => {
      await addRows(store, real, rows);
      await addReceipts(store, receipts);
    });
  });

/** Leaves the folder as a new version of the server finds it: with no index that it can use. */
export const forgetIndex = (data) =>
  withStore(data, (store) =>
    store.transaction(({ db }) => db.deleteFrom("settings").where("name", "=", "search_index").execute()),
  );

/** Waits until the folder's running server has stored its index, and deleted the copy that it replaced. */
export const indexStored = (data) =>
  withStore(data, async (store) => {
    const stored = new StoredIndex(store, codeHash());
    const copies = store.db.selectFrom("search_index").select("copy").distinct();
    while ((await stored.isBehindBy(1)) || (await copies.execute()).length > 1) await sleep(200);
  });
