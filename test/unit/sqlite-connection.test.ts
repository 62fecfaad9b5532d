import { readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { SqliteConnection, sqliteCode } from "../../src/hosts/node/sqlite/connection.js";
import { temporaryFolder } from "../support/storage.js";

function connect(file = ":memory:", options = {}) {
  const connection = new SqliteConnection(file, options);
  onTestFinished(() => connection.close());
  return connection;
}

test("any text is stored, found and returned whole", () => {
  const database = connect();
  database.exec(`create table t ("what?" text, other text)`);
  const text = fc.string({ unit: fc.constantFrom(..."\0\x01a4?';\uffff\ufeffé😀") });
  const property = fc.property(text, text, (first, other) => {
    const row = { "what?": first, other };
    const insert = `insert into t ("what?", other) values (?, ?) returning *`;
    expect(database.all(insert, [first, other])).toEqual([row]);
    expect(database.all("select * from t /* ? */ where other = ?; -- ;", [other])).toEqual([row]);
    expect(database.all("select * from t where other = ?", [`${other}\0`])).toEqual([]);
    expect(database.all("select typeof(other) as type, hex(other) as hex from t")).toEqual([
      { type: "text", hex: Buffer.from(other).toString("hex").toUpperCase() },
    ]);
    database.exec("delete from t");
  });
  fc.assert(property, { seed: 1 });
});

test("rows keep their order, long integers and blobs", () => {
  const database = connect();
  const sql = "select column1 from (values (1), (9007199254740993), (x'0001'), (1.5)) order by 1 desc";
  const blob = Buffer.from([0, 1]);
  expect([...database.prepareExact(sql).iterate()].flat()).toEqual([blob, 9007199254740993n, 1.5, 1n]);
  expect(database.all(sql).map(({ column1 }) => column1)).toEqual([blob, 2 ** 53, 1.5, 1]);
});

test("a write never returns one column under the name of another", () => {
  const database = connect();
  database.exec("create table t (a, b)");
  const insert = (returned) => database.all(`insert into t values (1, 2) returning\n${returned}`);
  for (const returned of ["b as a", "b a", "b + 1 as b"]) expect(() => insert(returned)).toThrow("own names");
  expect(insert('"b", a')).toEqual([{ a: 1, b: 2 }]);
  expect(database.all("select * from t")).toHaveLength(1);
});

test("a reader cannot write, sees a new column, and leaves no log once all have closed", () => {
  const folder = temporaryFolder();
  const writer = connect(join(folder, "db"));
  writer.exec("pragma journal_mode = WAL; create table t (a); insert into t values (1)");
  const reader = connect(join(folder, "db"), { readOnly: true });
  expect(reader.all("select * from t")).toEqual([{ a: 1 }]);
  writer.exec("alter table t add b");
  expect(reader.all("select * from t")).toEqual([{ a: 1, b: null }]);
  expect(() => reader.exec("delete from t")).toThrow(
    expect.toSatisfy((error) => sqliteCode(error) === "SQLITE_READONLY"),
  );
  writer.all("select * from t");
  reader.close();
  writer.close();
  expect(readdirSync(folder)).toEqual(["db"]);
});
