import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { onTestFinished } from "vitest";
import { temporaryFolder } from "./storage.js";

const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
const NEW_NETWORK = ["unshare", "--user", "--map-root-user", "--net"];
const TRIAL = "ip link add name one type veth peer name two && nsenter --version";

export const hasNamespaces =
  spawnSync(NEW_NETWORK[0], [...NEW_NETWORK.slice(1), "sh", "-c", TRIAL], { env }).status === 0;

const run = ([program, ...args]: string[]) => execFileSync(program, args, { env, stdio: "pipe" });

/** Starts a process that prints when it is ready, and ends with the test or with the test's process. */
async function keep([program, ...args]: string[]) {
  const child = spawn(program, args, { env, stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill());
  const [said] = await Promise.race([once(child.stdout, "data"), once(child.stdout, "end")]);
  if (!said) throw new Error(`${program} ended before it was ready.`);
  return child.pid;
}

const HOLD = ["sh", "-c", "echo ready; exec cat"];
const enter = (pid) => ["nsenter", `--target=${pid}`, "--user", "--net", "--preserve-credentials"];

const FORWARD = `const net = require("node:net");
net.createServer((near) => require("node:stream").pipeline(near, net.connect(process.argv[2], "127.0.0.1"), near, () => {}))
  .listen(process.argv[1], () => console.log("ready"));
process.stdin.resume().on("end", process.exit);`;

/**
 * Two network namespaces with one cable between them, and no other way out. They need no root, change nothing in the
 * computer's own network, and go with their processes. `server` and `machine` are commands that run a program there.
 */
export async function twoNetworks(port = 8787) {
  const server = enter(await keep([...NEW_NETWORK, ...HOLD]));
  const far = await keep([...server, "unshare", "--net", ...HOLD]);
  const machine = enter(far);
  const ip = (side: string[], line: string) => run([...side, "ip", ...line.split(" ")]);
  ip(server, `link add name cable type veth peer name cable netns ${far}`);
  for (const [index, side] of [server, machine].entries())
    for (const line of [
      `address add 10.0.0.${index + 1}/24 dev cable`,
      "link set cable up",
      "link set lo up",
    ])
      ip(side, line);

  // The test reaches the server by a socket file, which belongs to no network.
  const file = join(temporaryFolder(), "server.sock");
  await keep([...server, process.execPath, "-e", FORWARD, file, `${port}`]);
  const door = createServer((near) => pipeline(near, connect(file), near, () => {}));
  await once(door.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void door.close());
  return {
    server,
    machine,
    serverFlags: ["--host", "0.0.0.0", "--port", `${port}`],
    urlForMachine: `http://10.0.0.1:${port}`,
    urlForTest: `http://127.0.0.1:${door.address().port}`,
    /** No connection is closed. Packets just stop arriving. */
    unplug: () => ip(server, "link set cable down"),
    plugIn: () => ip(server, "link set cable up"),
  };
}
