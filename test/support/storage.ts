import { randomBytes } from "node:crypto";
import { cpSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, inject, onTestFinished } from "vitest";
import { databaseFileOf, runSql } from "./sql.js";
import { needsNode, onWorkerd } from "./workerd/running.js";

export { onWorkerd, runSql };

export const onPostgres = process.env.GRAMMAR_TEST_DATABASE === "postgres";

/** Where Node's host leaves its database, in a data folder and in a home. */
const NODE_DATABASES = ["grammar.db", ".local/share/build-grammar/grammar.db"];

/** Helpers clean up when the test ends. One made in `beforeAll` takes `cleanUp`, such as a list's push. */
export function temporaryFolder(cleanUp = onTestFinished) {
  const folder = mkdtempSync(join(tmpdir(), "grammar-test-"));
  const mayNotUseNode = onWorkerd && !expect.getState().testPath.includes("/test/cloudflare/");
  cleanUp(() => {
    const usedNode = mayNotUseNode && NODE_DATABASES.some((path) => existsSync(join(folder, path)));
    rmSync(folder, { recursive: true, force: true });
    if (usedNode) throw needsNode("opened Node's host, and would count as a test of workerd");
  });
  return folder;
}

async function newDatabase(template) {
  const name = `test_${randomBytes(8).toString("hex")}`;
  await runSql(
    { databaseUrl: `${inject("postgresUrl")}/postgres` },
    `create database ${name} template ${template}`,
  );
  return `${inject("postgresUrl")}/${name}`;
}

/** A new data folder and, on PostgreSQL, a new database: the settings that say where a server keeps things. */
export async function newStorage(cleanUp = onTestFinished) {
  const data = temporaryFolder(cleanUp);
  return onPostgres ? { data, databaseUrl: await newDatabase("template1") } : { data };
}

/** The same, with the tables and rows of a first start already there, which halves the cost of a start. */
export async function seededStorage(cleanUp = onTestFinished) {
  const data = temporaryFolder(cleanUp);
  if (onPostgres) return { data, databaseUrl: await newDatabase("seed") };
  const seed = inject("seedFolder");
  if (seed) cpSync(databaseFileOf({ data: seed }), databaseFileOf({ data }));
  return { data };
}
