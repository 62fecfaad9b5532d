import { createHash, randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startCluster } from "../support/postgres-cluster.js";
import { copyBuild } from "./build.js";
import { check } from "./checks.js";
import { Client, RECOVERY_MS, within } from "./client.js";
import { openDisk } from "./disk.js";
import { inflict } from "./faults.js";
import { startFront } from "./front.js";
import { Commands, MACHINE } from "./kinds/commands.js";
import { Grant } from "./kinds/grant.js";
import { Landings, makeRepository } from "./kinds/landings.js";
import { Logins } from "./kinds/logins.js";
import { Scripts } from "./kinds/scripts.js";
import { Writes } from "./kinds/writes.js";
import { nodeLauncher, Server, workerdLauncher } from "./server.js";
import { startTraffic } from "./traffic.js";
import { startUnreliableUpstream } from "./upstream.js";

const KINDS = {
  writes: Writes,
  commands: Commands,
  scripts: Scripts,
  vaultLogins: Logins,
  clientLogin: Grant,
  landings: Landings,
};
/**
 * A short write-ahead log, since the disk is in memory. fsync stays on. There is no socket file, since a sandbox hides
 * one by mounting each of its neighbours, and does not start if one of those goes meanwhile.
 */
const SMALL_CLUSTER = {
  initFlags: ["--wal-segsize=1"],
  flags: ["-c", "max_wal_size=32MB", "-c", "unix_socket_directories="],
};

function seeded(seed) {
  let draws = 0;
  const below = (bound) => createHash("sha256").update(`${seed} ${draws++}`).digest().readUInt32BE() % bound;
  return { below, pick: (values) => values[below(values.length)] };
}

/** Runs traffic through the faults, then checks what is stored. `signal` ends the faults early, and the checks still run. */
export async function runFaults({ kills, signal, progress = () => {}, ...options }) {
  const { database, seed } = options;
  const undo = [];
  try {
    const rig = await setUp(options, undo);
    const { client, disk, problems } = rig;
    const chosen = options.broken ? { writes: Writes } : KINDS;
    const kinds = Object.fromEntries(Object.entries(chosen).map(([name, Kind]) => [name, new Kind(rig)]));
    for (const kind of Object.values(kinds)) {
      undo.push(() => kind.program?.kill());
      await kind.prepare();
    }
    await Promise.all(Object.values(kinds).map(({ program }) => program?.start()));
    const traffic = startTraffic(Object.values(kinds), rig);
    undo.push(traffic.stop);
    const startedAt = Date.now();
    const faults = await inflict(rig, kinds, { traffic, kills, random: seeded(seed), signal, progress });
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    const idle = () => Object.keys(kinds).filter((name) => !kinds[name].hasSucceeded);
    if (problems.length === 0 && !(await within(RECOVERY_MS, () => idle().length === 0, 50)))
      problems.push(`Traffic that never succeeded: ${idle()}.`);
    await traffic.stop();
    const stored = await check(kinds, rig);
    return { database, seed, disk: disk.method, seconds, ...faults, ...client.counts, ...stored, problems };
  } finally {
    for (const step of undo.reverse()) await step();
  }
}

/** Starts the database, the servers and what surrounds them, and adds to `undo` what ends each. */
async function setUp({ database, seed, broken, mount = true, sandboxEnv }, undo) {
  const folder = mkdtempSync(join(tmpdir(), "grammar-faults-"));
  undo.push(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  // PostgreSQL may run as another user.
  chmodSync(folder, 0o755);
  const cli = copyBuild(folder, { broken });
  const disk = openDisk(join(folder, "disk"), { database, mount });
  undo.push(disk.close);
  const [data, HOME, TMPDIR, spare] = ["disk/data", "home", "tmp", "spare"].map((name) => join(folder, name));
  for (const each of [data, HOME, TMPDIR, spare]) mkdirSync(each);
  const programEnv = { HOME, TMPDIR, PATH: process.env.PATH, ...sandboxEnv };
  const ownerKey = randomUUID();
  const env = { ...programEnv, TERMINAL_KEY: ownerKey, GRAMMAR_VAULT_KEY: randomUUID(), GRAMMAR_DATA: data };
  const cluster = database === "postgres" ? await startCluster(data, SMALL_CLUSTER) : undefined;
  if (cluster) {
    undo.push(cluster.stop);
    Object.assign(env, {
      GRAMMAR_DATA: join(folder, "node"),
      GRAMMAR_DATABASE_URL: `${cluster.url}/postgres`,
    });
  }
  const upstream = await startUnreliableUpstream();
  undo.push(upstream.close);

  // A Worker has no files, so there the machine has the repository. The run takes every task of the computer that has
  // it, so the plain tasks go to the other.
  const repository = makeRepository(join(folder, "repository"));
  const isWorker = database === "workerd";
  const places = isWorker
    ? { machineWorkspace: repository, landingsOn: MACHINE }
    : { machineWorkspace: spare, plainTasksOn: broken ? undefined : MACHINE };
  const launch = isWorker
    ? await workerdLauncher(folder, env)
    : nodeLauncher(cli, ["--workspace", repository, "--allow-exec"], env);
  const problems = [];
  const servers = Array.from({ length: cluster ? 2 : 1 }, () => new Server(launch, problems));
  undo.push(() => Promise.all(servers.map((server) => server.kill())));
  await Promise.all(servers.map((server) => server.start()));

  const random = seeded(`traffic ${seed}`);
  const client = new Client({ servers, ownerKey, random, problems });
  const front = await startFront(client);
  undo.push(front.close);
  return {
    ...{ database, folder, cli, env, programEnv, ownerKey, repository, ...places },
    ...{ disk, cluster, upstream, servers, front, client },
    ...{ moments: new EventEmitter(), random, problems, undo },
  };
}
