import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { backUp } from "../../src/hosts/node/backup/backup.js";
import { checkCopy, copyIn, copyOut } from "../../src/hosts/node/backup/copy.js";
import { SqliteLink } from "../../src/hosts/node/backup/link.js";
import { linkPostgres } from "../../src/hosts/node/backup/postgres-link.js";
import { restore } from "../../src/hosts/node/backup/restore.js";
import { resolveSettings } from "../../src/hosts/node/settings.js";
import { SqliteConnection } from "../../src/hosts/node/sqlite/connection.js";
import { sha256 } from "../../src/kernel/hash.js";
import { envOf, runCli, serverAndCli } from "../support/cli.js";
import { startServer } from "../support/server.js";
import { newStorage, onPostgres, runSql, temporaryFolder } from "../support/storage.js";

const ODD_TEXT = "a\0b\uffff0c\u{1f600}";
const quiet = () => {};
const newFile = () => join(temporaryFolder(), "a.backup");
const settingsOf = (storage) => ({ ...resolveSettings({}, {}), ...storage });
const save = (storage, file, options = {}) => backUp(settingsOf(storage), file, options, quiet);
const load = (storage, file, options = {}) => restore(settingsOf(storage), file, options, quiet);

async function backedUp(options = { withVaultKey: true }) {
  const [server, file] = [await startServer(), newFile()];
  await server.result("ECHO", ["hello"]);
  await save(server.storage, file, options);
  return { server, file };
}

async function expectEmpty(storage) {
  expect(readdirSync(storage.data)).toEqual([]);
  if (onPostgres)
    expect(await runSql(storage, "select * from pg_tables where schemaname = 'public'")).toEqual([]);
}

function editedCopy(file, edit) {
  const copy = newFile();
  writeFileSync(copy, readFileSync(file));
  const database = new SqliteConnection(copy);
  edit(database);
  database.close();
  return copy;
}

test("a backup made during writes is one moment, and restores into either database", async () => {
  const { server, grammar } = await serverAndCli();
  await server.result("OBJECT_MUTATE", ["db:odd", "new", ODD_TEXT]);
  let writing = true;
  const writers = ["a", "b"].map(async (name) => {
    for (let count = 0; writing; count++)
      await server.result("OBJECT_MUTATE", [`db:${name}${count}`, "new", "x"]);
  });
  const file = newFile();
  const made = await grammar(["backup", file], { env: { GRAMMAR_URL: server.url } });
  writing = false;
  await Promise.all(writers);
  expect(made.stdout, made.stderr).toMatch(
    /chain verifies[\s\S]*vault key is not in the backup[\s\S]*run journals/,
  );
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readdirSync(dirname(file))).toEqual(["a.backup"]);
  const vaultKey = readFileSync(join(server.storage.data, "vault.key"), "utf8").trim();
  expect(readFileSync(file).includes(vaultKey)).toBe(false);

  for (const target of [await newStorage(), ...(onPostgres ? [{ data: temporaryFolder() }] : [])]) {
    const env = { ...envOf(target), GRAMMAR_VAULT_KEY: vaultKey };
    const restored = await runCli(["restore", file, "--json"], { env });
    expect(restored.json).toMatchObject({ ok: true, chain: { fault: null }, vault_key: { written: false } });
    const objects = await runSql(target, "select path from objects where path like 'db:%'");
    expect(objects.length).toBeGreaterThan(1);
    for (const sql of [
      "select path from object_versions where path like 'db:%'",
      "select id from receipts where key = 'OBJECT_MUTATE' and state = 'ok'",
    ])
      expect(await runSql(target, sql)).toHaveLength(objects.length);
    const copy = await startServer({ ...target, vaultKey });
    expect((await copy.result("OBJECT_READ", ["db:odd"])).content).toBe(ODD_TEXT);
  }
});

test("any table is copied exactly: long integers, bytes, NUL and fractions", async () => {
  const storage = await newStorage();
  const database = onPostgres ? await linkPostgres(storage.databaseUrl) : new SqliteLink(":memory:");
  const [first, second] = [new SqliteLink(":memory:"), new SqliteLink(":memory:")];
  onTestFinished(() => database.close());
  for (const link of [database, first, second]) {
    const binary = link.kind === "postgres" ? "bytea" : "blob";
    await link.run(`create table later ("order" bigint, bytes ${binary}, words text, part double precision)`);
  }
  const [table] = await first.tables();
  const rows = [
    [2n ** 63n - 1n, Buffer.from([0, 255, 92]), ODD_TEXT, 0.1 + 0.2],
    [-(2n ** 53n) - 1n, Buffer.alloc(0), "", 3],
    ...Array.from({ length: 6000 }, (_, index) => [BigInt(index), null, null, null]),
  ];
  await first.insert(table, rows);
  await copyIn(first, database, [table], quiet);
  const copied = await copyOut(database, second, quiet);
  expect([...second.rows(table)]).toEqual(rows);
  await checkCopy(first, copied, quiet);
});

test("a backup replaces only a backup, and only when told to", async () => {
  const { server, file } = await backedUp();
  const before = readFileSync(file);
  await expect(save(server.storage, file)).rejects.toThrow("exists");
  expect(readFileSync(file).equals(before)).toBe(true);
  await runSql(server.storage, "create table mine (note text)");
  expect((await save(server.storage, file, { force: true })).foreign_tables).toEqual(["mine"]);
  expect(readFileSync(file).equals(before)).toBe(false);
  const key = join(server.storage.data, "vault.key");
  await expect(save(server.storage, key, { force: true })).rejects.toThrow("is not a backup");
  await expect(save(await newStorage(), newFile())).rejects.toMatchObject({ code: "not_found" });
  if (onPostgres)
    await expect(save({ data: server.storage.data }, newFile())).rejects.toThrow("in PostgreSQL");
});

test("a restore needs the right vault key, and an unused target", async () => {
  const { server, file } = await backedUp({});
  const target = await newStorage();
  const keyFile = join(target.data, "vault.key");
  await expect(load(target, file)).rejects.toMatchObject({ fix: expect.stringContaining(keyFile) });
  await save(server.storage, file, { force: true, withVaultKey: true });
  await expect(load({ ...target, vaultKey: "vk_other" }, file)).rejects.toThrow("is not the one");
  await expectEmpty(target);
  expect((await load(target, file)).vault_key).toEqual({ written: true, place: keyFile });
  await expect(load(target, file)).rejects.toThrow("already has data");
  expect(await (await startServer(target)).result("ECHO", ["back"])).toBe("back");
  await expect(load(target, file)).rejects.toThrow("A server is running");
});

test("a cut, altered, foreign or newer file restores nothing", async () => {
  const { file } = await backedUp();
  const bytes = readFileSync(file);
  const holding = (content) => {
    const path = newFile();
    writeFileSync(path, content);
    return path;
  };
  const newer = (database) => {
    const manifest = JSON.parse(database.all("select manifest from backup_manifest")[0].manifest);
    const text = JSON.stringify({ ...manifest, format: manifest.format + 1 });
    database.prepare("update backup_manifest set manifest = ?, hash = ?").run([text, sha256(text)]);
  };
  const target = await newStorage();
  for (const [path, message] of [
    [holding(bytes.subarray(0, bytes.length / 2)), "cut short"],
    [holding(bytes.subarray(0, -1)), "cut short"],
    [editedCopy(file, (database) => database.exec("update directory set target = 'x'")), "directory differs"],
    [editedCopy(file, (database) => database.pragma("application_id = 0")), "not a backup"],
    [holding(""), "not a backup"],
    [temporaryFolder(), "not a backup"],
    [newFile(), "There is no file"],
    [editedCopy(file, newer), "knows only"],
    [editedCopy(file, (database) => database.pragma("user_version = 2")), "newer version"],
  ])
    await expect(load(target, path)).rejects.toThrow(message);
  await expectEmpty(target);
});

test("a broken chain is saved with a failure, and restored only when asked", async () => {
  const { server, grammar } = await serverAndCli();
  await server.result("ECHO", ["hello"]);
  await runSql(server.storage, "update payloads set output = 'changed'");
  const [file, target] = [newFile(), await newStorage()];
  const made = await grammar(["backup", file, "--with-vault-key"]);
  expect(made).toMatchObject({ code: 1, stderr: expect.stringContaining("does not verify") });
  await expect(load(target, file)).rejects.toThrow("does not verify");
  await expectEmpty(target);
  expect((await load(target, file, { allowBrokenChain: true })).chain.fault.kind).toBe("edited");
});

test("a newer database is neither served nor backed up, and stays as it is", async () => {
  const server = await startServer();
  await server.close();
  await runSql(server.storage, "insert into migrations select max(version) + 1, '' from migrations");
  const state = () =>
    Promise.all(
      ["migrations", "audit", "nodes", "settings", "directory"].map((table) =>
        runSql(server.storage, `select * from ${table} order by 1`),
      ),
    );
  const [before, file] = [await state(), newFile()];
  await expect(startServer(server.storage)).rejects.toThrow("knows only");
  await expect(save(server.storage, file)).rejects.toThrow("knows only");
  expect(readdirSync(dirname(file))).toEqual([]);
  expect(await state()).toEqual(before);
});

test.skipIf(onPostgres).each(["backup", "restore"])("%s does not go to another server", async (command) => {
  const [server, file] = [await startServer(), newFile()];
  const refused = await runCli([command, file], { env: { GRAMMAR_URL: server.url } });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("where the database is") });
  expect(existsSync(file)).toBe(false);
});
