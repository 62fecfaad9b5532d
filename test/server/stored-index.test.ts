import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { openPostgres } from "../../src/hosts/node/postgres.js";
import { openSqlite } from "../../src/hosts/node/sqlite/store.js";
import { NEW } from "../../src/kernel/compare-and-swap.js";
import { defineRow } from "../../src/kernel/rows/define.js";
import { Directory } from "../../src/kernel/rows/directory.js";
import { Row } from "../../src/kernel/rows/row.js";
import { DirectoryWriter } from "../../src/kernel/rows/writer.js";
import { secretsOfPlan } from "../../src/kernel/syntax/plan.js";
import { block, restart, startServer } from "../support/server.js";
import { runSql, seededStorage } from "../support/storage.js";

const WORDS = ["add", "create", "barn", "barnyard", "yard", "tractor", '"tracter"', "grüße", "倉庫", "a\0b"];
const QUERIES = [...WORDS, "creat a barn", "tractr", "bar", "R3"];
const lookup = { usedBy: secretsOfPlan, missing: async () => new Map() };

async function emptyStore() {
  const { data, databaseUrl } = await seededStorage();
  const store = await (databaseUrl ? openPostgres(databaseUrl) : openSqlite(`${data}/grammar.db`));
  onTestFinished(() => store.close());
  await clear(store);
  return store;
}

const TABLES = ["directory", "directory_changes", "counters", "settings", "search_index"];
const clear = (store) =>
  store.transaction(async ({ db }) => {
    for (const table of ["directory", "directory_changes", "search_index"])
      await db.deleteFrom(table).execute();
    await db.deleteFrom("settings").where("name", "like", "search_index%").execute();
  });
const backUp = ({ db }) => Promise.all(TABLES.map((table) => db.selectFrom(table).selectAll().execute()));
const restore = (store, backup) =>
  store.transaction(async ({ db, insert }) => {
    for (const [at, table] of TABLES.entries()) {
      await db.deleteFrom(table).execute();
      await insert(table, backup[at]);
    }
  });

const nodeOn = (store, code = "this version") => new Directory(store, new Map(), lookup, code);

const draftOf = (id, what, args = "") => ({
  key: `R${id}`,
  type: "http",
  target: "GET http://127.0.0.1:9/",
  auth: `bearer:SECRET_${what.length % 3}`,
  content: block({ WHAT: `${what}.`, ARGS: `$1 = thing - ${args}.` }),
});

async function change(node, id, work) {
  await node.store.transaction(async (transaction) => {
    const writer = await DirectoryWriter.begin(node, transaction);
    await work(writer, await writer.current(`R${id}`));
  });
}

async function put(node, id, ...texts) {
  const { row } = await defineRow(draftOf(id, ...texts), "owner", new Map());
  await change(node, id, (writer, current) => writer.put(row, current?.hash ?? NEW));
}

const remove = (node, id) =>
  change(
    node,
    id,
    (writer, current) => current && writer.delete([{ key: current.key, expected: current.hash }]),
  );

async function answersOf({ catalog }) {
  catalog.invalidate();
  const found = [];
  for (const query of QUERIES) found.push(await catalog.scored(query, 100, () => true));
  return { found, rows: await catalog.all() };
}

const expectAsFresh = async (node) =>
  expect(await answersOf(node)).toEqual(await answersOf(nodeOn(node.store, "a version that never saves")));

/** A store that runs `meanwhile` before its transaction with this number. */
function interrupted(store, number, meanwhile) {
  let count = 0;
  const transaction = async (work) => {
    await meanwhile(count++ - number);
    return store.transaction(work);
  };
  return { ...store, transaction };
}

const text = fc
  .array(fc.constantFrom(...WORDS), { minLength: 1, maxLength: 4 })
  .map((words) => words.join(" "));
const KINDS = [
  "put",
  "put",
  "put",
  "delete",
  "test",
  "save",
  "save",
  "restart",
  "crash",
  "race",
  "backup",
  "restore",
  "upgrade",
  "damage",
];
const step = fc.record({
  kind: fc.constantFrom(...KINDS),
  at: fc.nat(1),
  id: fc.nat(5),
  what: text,
  args: text,
});

test("whatever happens to two nodes and their database, search answers as a fresh index does", async () => {
  const store = await emptyStore();
  const history = fc.asyncProperty(fc.array(step, { minLength: 15, maxLength: 25 }), async (steps) => {
    await clear(store);
    const nodes = [nodeOn(store), nodeOn(store)];
    let backup = await backUp(store);
    for (const { kind, at, id, what, args } of steps) {
      const node = nodes[at];
      const actions = {
        put: () => put(node, id, what, args),
        delete: () => remove(node, id),
        test: () =>
          change(
            node,
            id,
            (writer, current) =>
              current && writer.recordTest(Row.fromRecord(current), { test_state: at ? "red" : "green" }),
          ),
        // It may not have seen the other node's latest changes.
        save: () => node.catalog.saveIndex(1),
        restart: () => nodes.splice(at, 1, nodeOn(store)),
        async crash() {
          const dying = interrupted(store, id, (past) => past >= 0 && Promise.reject("killed"));
          await nodeOn(dying)
            .catalog.saveIndex(1)
            .catch((error) => expect(error).toBe("killed"));
        },
        async race() {
          const meanwhile = async (past) => {
            if (past !== 0) return;
            await put(saver, id, what, args);
            for (const gone of [id + 1, id + 2, id + 3]) await remove(saver, gone % 6);
            await expectAsFresh(saver);
            if (at) await node.catalog.saveIndex(1);
          };
          const saver = nodeOn(interrupted(store, id % 3, meanwhile));
          await saver.catalog.saveIndex(1);
        },
        async backup() {
          backup = await backUp(store);
        },
        async restore() {
          await restore(store, backup);
          // A node that outlives the restore saves what it remembers.
          await node.catalog.saveIndex(1);
          nodes.splice(0, 2, nodeOn(store), nodeOn(store));
        },
        async upgrade() {
          const other = { ...lookup, usedBy: () => ["READ_DIFFERENTLY"] };
          await new Directory(store, new Map(), other, "another version").catalog.saveIndex(1);
        },
        damage: () =>
          store.transaction(({ db }) =>
            (at
              ? db.deleteFrom("search_index")
              : db.updateTable("search_index").set({ body: "0\n\n[]\n" })
            ).execute(),
          ),
      };
      await actions[kind]();
      if (kind !== "put") await expectAsFresh(nodeOn(store));
      if (kind === "restart") await expectAsFresh(nodes[1 - at]);
    }
    for (const node of nodes) await expectAsFresh(node);
  });
  await fc.assert(history, {
    seed: 20_261_230,
    numRuns: Number(process.env.FUZZ_RUNS ?? 20),
    endOnFailure: true,
  });
});

test("a start reads only the rows that changed since the save, whose parts are small and replace the last", async () => {
  const store = await emptyStore();
  const node = nodeOn(store);
  const parts = () => store.db.selectFrom("search_index").selectAll().execute();
  await put(node, 1, "barn grüße ".repeat(40_000));
  await node.catalog.saveIndex(1);
  await put(node, 2, "tractor");
  await node.catalog.saveIndex(1);
  const saved = await parts();
  expect(new Set(saved.map(({ copy }) => copy)).size).toBe(1);
  expect(saved.length).toBeGreaterThan(2);
  expect(Math.max(...saved.map(({ body }) => Buffer.byteLength(body)))).toBeLessThanOrEqual(256 * 1024);
  await node.catalog.saveIndex(1);
  expect(await parts()).toEqual(saved);

  await put(node, 3, "yard");
  const read = [];
  const usedBy = (plan) => {
    read.push(...secretsOfPlan(plan));
    return secretsOfPlan(plan);
  };
  await expectAsFresh(new Directory(store, new Map(), { ...lookup, usedBy }, "this version"));
  expect(read).toEqual(["SECRET_1"]);
});

test("a server saves its index by itself, and the next one searches alike", {
  tags: ["stress"],
}, async () => {
  const server = await startServer();
  for (let batch = 0; batch < 6; batch++) {
    const rows = Array.from({ length: 100 }, (_, at) =>
      draftOf(100 * batch + at, `${WORDS[at % 7]} ${batch}`),
    );
    await server.result("DIR_IMPORT", { rows });
  }
  const heads = () => runSql(server.storage, "select name from settings where name = 'search_index'");
  await expect.poll(heads, { timeout: 30_000 }).toHaveLength(1);
  const search = async (node) => (await node.result("DIR_SEARCH", { q: "barn 3" })).rows;
  const before = await search(server);
  expect(before).toHaveLength(5);
  expect(await search(await restart(server))).toEqual(before);
});
