import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { freePort } from "./free-port.js";

/** The folder with PostgreSQL's server programs. Debian keeps it off the path. */
export function findPostgres() {
  const debian = "/usr/lib/postgresql";
  const versioned = existsSync(debian)
    ? readdirSync(debian).map((version) => join(debian, version, "bin"))
    : [];
  return [...(process.env.PATH ?? "").split(delimiter), ...versioned].find(
    (folder) => existsSync(join(folder, "initdb")) && existsSync(join(folder, "postgres")),
  );
}

/** PostgreSQL refuses to run as root. */
function unprivilegedUser() {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"]));
  return { uid: id("-u"), gid: id("-g") };
}

/** Starts a throwaway PostgreSQL on loopback for the length of the test run. */
export default async function setup(project) {
  const programs = findPostgres();
  const folder = mkdtempSync(join(tmpdir(), "grammar-postgres-"));
  const user = unprivilegedUser();
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder };
  execFileSync(
    join(programs, "initdb"),
    ["-D", folder, "-U", "grammar", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"],
    options,
  );
  const port = await freePort();
  const flags = ["-D", folder, "-h", "127.0.0.1", "-p", String(port), "-k", folder, "-N", "300", "-F"];
  const server = spawn(join(programs, "postgres"), flags, { ...options, stdio: "ignore" });
  const url = `postgres://grammar@127.0.0.1:${port}`;
  await untilReady(`${url}/postgres`);
  project.provide("postgresUrl", url);
  return async () => {
    server.kill("SIGQUIT");
    await once(server, "exit");
    rmSync(folder, { recursive: true, force: true });
  };
}

async function untilReady(connectionString) {
  for (let tries = 1; ; tries++) {
    const client = new pg.Client({ connectionString });
    try {
      await client.connect();
      return await client.end();
    } catch (error) {
      if (tries === 300) throw error;
      await sleep(100);
    }
  }
}
