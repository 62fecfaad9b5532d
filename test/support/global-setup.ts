import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openServer } from "../../src/hosts/node/open.js";
import { resolveSettings } from "../../src/hosts/node/settings.js";
import { startCluster } from "./postgres-cluster.js";
import { runSql } from "./sql.js";

const newFolder = () => mkdtempSync(join(tmpdir(), "grammar-seed-"));

/** Makes the database that tests copy, in a throwaway PostgreSQL for that project, for the length of the run. */
export default async function setup(project) {
  const [data, clusterFolder] = [newFolder(), newFolder()];
  const seed = { data };
  const cluster =
    project.name === "postgres"
      ? await startCluster(clusterFolder, { flags: ["-N", "300", "-F"] })
      : undefined;
  if (cluster) {
    project.provide("postgresUrl", cluster.url);
    await runSql({ databaseUrl: `${cluster.url}/postgres` }, "create database seed");
    seed.databaseUrl = `${cluster.url}/seed`;
  }
  const server = await openServer({ ...resolveSettings({ "log-level": "error" }, {}), ...seed });
  await server.close();
  // It is all that ties the database to a vault key, so each copy gets keys of its own.
  await runSql(seed, "delete from settings where name = 'signing_key'");
  project.provide("seedFolder", data);

  return async () => {
    await cluster?.stop();
    for (const folder of [data, clusterFolder]) rmSync(folder, { recursive: true, force: true });
  };
}
