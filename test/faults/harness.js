import { createHash, randomUUID } from "node:crypto";
import { chmodSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startCluster } from "../support/postgres-cluster.js";
import { copyBuild } from "./build.js";
import { check } from "./checks.js";
import { openDisk } from "./disk.js";
import { nodeLauncher, Server, workerdLauncher } from "./server.js";
import { Traffic } from "./traffic.js";
import { startUnreliableUpstream } from "./upstream.js";

const RECOVERY_MS = 60_000;
const LONGEST_FULL_DISK_MS = 4000;
/** Each of the other faults comes once in this many kills, and once at least. */
const KILLS_A_CYCLE = 10;
/** A short write-ahead log, to fit the small disk. fsync stays on. */
const SMALL_CLUSTER = { initFlags: ["--wal-segsize=1"], flags: ["-c", "max_wal_size=32MB"] };

function seeded(seed) {
  let draws = 0;
  const below = (bound) => createHash("sha256").update(`${seed} ${draws++}`).digest().readUInt32BE() % bound;
  return { below, pick: (values) => values[below(values.length)] };
}

async function within(ms, holds) {
  for (const end = Date.now() + ms; !holds() && Date.now() < end; ) await sleep(2);
  return holds();
}

/** Runs traffic through the faults, then checks what is stored. `signal` ends the faults early, and the checks still run. */
export async function runFaults({
  database,
  kills,
  seed,
  broken,
  mount = true,
  signal,
  progress = () => {},
}) {
  const folder = mkdtempSync(join(tmpdir(), "grammar-faults-"));
  const undo = [() => rmSync(folder, { recursive: true, force: true })];
  try {
    // PostgreSQL may run as another user.
    chmodSync(folder, 0o755);
    const cli = copyBuild(folder, { broken });
    const data = join(folder, "disk", "data");
    const disk = openDisk(join(folder, "disk"), { database, mount });
    undo.push(disk.close);
    mkdirSync(data);
    const ownerKey = randomUUID();
    const env = { HOME: folder, TERMINAL_KEY: ownerKey, GRAMMAR_VAULT_KEY: randomUUID(), GRAMMAR_DATA: data };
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
    const problems = [];
    const launch = database === "workerd" ? await workerdLauncher(folder, env) : nodeLauncher(cli, env);
    const servers = Array.from({ length: cluster ? 2 : 1 }, () => new Server(launch, problems));
    undo.push(() => Promise.all(servers.map((server) => server.kill())));
    await Promise.all(servers.map((server) => server.start()));

    const traffic = new Traffic({ servers, ownerKey, upstream, random: seeded(`traffic ${seed}`), problems });
    await traffic.prepare();
    const stopTraffic = traffic.start();
    undo.push(stopTraffic);
    const rig = { servers, cluster, disk, traffic, random: seeded(seed), problems };
    const faults = await inflict(rig, kills, signal, progress);
    if (!(await within(RECOVERY_MS, () => traffic.hasDoneEveryKind)))
      problems.push("One kind of traffic never succeeded.");
    await stopTraffic();
    const stored = await check({ database, traffic, servers, cli, env, problems });
    return { database, seed, disk: disk.method, ...faults, ...traffic.counts, ...stored, problems };
  } finally {
    for (const step of undo.reverse()) await step();
  }
}

async function inflict({ servers, cluster, disk, traffic, random, problems }, kills, signal, progress) {
  const done = { kills: 0, restarts: 0, fills: 0, fillsFelt: 0 };
  /** Waits for a seeded number of further successes, so that each fault meets a server at work. */
  const atWork = async (server) => {
    const wanted = server.successes + 10 + random.below(30);
    if (!(await within(RECOVERY_MS, () => server.successes >= wanted)))
      problems.push(`A server did not recover, after ${JSON.stringify(done)}.`);
    await sleep(random.below(10));
  };
  const allAtWork = () => Promise.all(servers.map(atWork));
  while (done.kills < kills && !signal?.aborted && problems.length === 0) {
    if (done.kills % KILLS_A_CYCLE === 0) {
      for (const mode of cluster ? ["fast", "immediate"] : []) {
        await allAtWork();
        await cluster.stop(mode);
        await cluster.start();
        done.restarts++;
      }
      if (disk.fill) {
        await allAtWork();
        disk.fill(servers);
        const before = traffic.counts.unavailable;
        if (await within(LONGEST_FULL_DISK_MS, () => traffic.counts.unavailable >= before + 10))
          done.fillsFelt++;
        disk.free(servers);
        // PostgreSQL may stop when it cannot write its log.
        await cluster?.stop();
        await cluster?.start();
        done.fills++;
      }
    }
    const victim = random.pick(servers);
    await atWork(victim);
    await victim.kill();
    await victim.start();
    done.kills++;
    progress(done);
  }
  return done;
}
