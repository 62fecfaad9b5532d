import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { RECOVERY_MS, within } from "./client.js";

const LONGEST_FULL_DISK_MS = 4000;
/**
 * A cycle of kills. Some wait for a moment that one kind of traffic announces, and then up to so many milliseconds, since
 * chance alone would seldom meet it. The rest fall anywhere.
 */
const CYCLE = [
  { aim: "vaultLogins", ms: 20 },
  { aim: "landings", ms: 4, isSlow: true },
  { aim: "commands", ms: 60, killsRunner: true },
  {},
  { aim: "scripts", ms: 150 },
  {},
  { aim: "clientLogin", ms: 30 },
  {},
  {},
  {},
];
/** A machine whose links keep being cut waits longer each time before it dials again. A new process starts afresh. */
const KILLS_A_MACHINE = 4;

/** Kills servers, and once in each cycle stops PostgreSQL and fills the disk. It ends early at the first problem. */
export async function inflict(rig, kinds, { traffic, kills, random, signal, progress }) {
  const { servers, cluster, disk, client, moments, problems } = rig;
  const { commands, landings } = kinds;
  const done = { kills: 0, restarts: 0, fills: 0, fillsFelt: 0 };
  /** Waits for a seeded number of further successes, so that each fault meets a server at work. */
  const atWork = async (server) => {
    const wanted = server.successes + 10 + random.below(30);
    if (!(await within(RECOVERY_MS, () => server.successes >= wanted)))
      problems.push(`A server did not recover, after ${JSON.stringify(done)}.`);
    await sleep(random.below(10));
    return server;
  };
  const allAtWork = () => Promise.all(servers.map(atWork));
  /** Gives the server that is at that moment. */
  const reach = async ({ aim, ms }) => {
    const [server] = await once(moments, aim, { signal: AbortSignal.timeout(RECOVERY_MS) }).catch(() => {
      const logs = [commands, landings].map(({ program }) => program.log).join("\n");
      problems.push(`The ${aim} came to a stop, after ${JSON.stringify(done)}: ${logs}`);
      return servers;
    });
    await sleep(random.below(ms));
    return server;
  };

  async function disturbDatabase() {
    for (const mode of cluster ? ["fast", "immediate"] : []) {
      await allAtWork();
      await cluster.stop(mode);
      await cluster.start();
      done.restarts++;
    }
    if (!disk.fill) return;
    await allAtWork();
    disk.fill(servers);
    const before = client.counts.unavailable;
    if (await within(LONGEST_FULL_DISK_MS, () => client.counts.unavailable >= before + 10)) done.fillsFelt++;
    disk.free(servers);
    // PostgreSQL may stop when it cannot write its log.
    await cluster?.stop();
    await cluster?.start();
    done.fills++;
  }

  async function killMachine() {
    await reach({ aim: "commands", ms: 60 });
    await traffic.easeFor(commands.program.restart());
  }

  while (done.kills < kills && !signal?.aborted && problems.length === 0) {
    const step = CYCLE[done.kills % CYCLE.length];
    if (step === CYCLE[0]) await disturbDatabase();
    const [anyServer] = await Promise.all([
      atWork(random.pick(servers)),
      commands && done.kills % KILLS_A_MACHINE === 1 && killMachine(),
      landings && step.killsRunner && traffic.easeFor(landings.program.restart()),
    ]);
    const reached = kinds[step.aim] ? reach(step) : anyServer;
    const victim = await (step.isSlow && landings ? traffic.easeFor(reached) : reached);
    await victim.kill();
    await traffic.easeFor(victim.start());
    done.kills++;
    progress(done);
  }
  return done;
}
