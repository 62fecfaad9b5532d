import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundle } from "../../../deploy/cloudflare/bundle.js";
import { startWorkerd } from "../../../deploy/cloudflare/workerd.js";
import { SqliteConnection } from "../../../src/hosts/node/sqlite/connection.js";
import { objectDatabaseIn } from "./running.js";

/** Makes the bundle, and the database that tests copy, for the length of the run. */
export default async function setup(project) {
  const data = mkdtempSync(join(tmpdir(), "grammar-seed-"));
  const file = await bundle(join(data, "worker.js"));
  const variables = { TERMINAL_KEY: "o".repeat(48), GRAMMAR_VAULT_KEY: "v".repeat(48) };
  const server = await startWorkerd({ bundle: file, data, variables });
  const health = await (await fetch(`${server.url}/healthz`)).json().finally(server.close);
  if (!health.ok) throw new Error(health.message);
  const database = new SqliteConnection(objectDatabaseIn(data));
  // It is all that ties the database to a vault key, so each copy gets keys of its own.
  database.prepare("delete from settings where name = 'signing_key'").run();
  database.close();
  project.provide("bundle", file);
  project.provide("seedFolder", data);
  return () => rmSync(data, { recursive: true, force: true });
}
