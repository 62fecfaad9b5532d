import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, vi } from "vitest";
import { spawnCli } from "./cli.js";
import { onWorkerd, temporaryFolder } from "./storage.js";

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });

export async function addMachine(owner, name = "laptop") {
  const { token } = await owner.request("POST", "/api/machines", { name });
  expect(token).toMatch(/^gt_/);
  return token;
}

export const machineNamed = async (owner, name = "laptop") =>
  (await owner.request("GET", "/api/machines")).machines.find((machine) => machine.name === name);

/** `grammar machine join` in a process of its own. `said` gives all that it has printed. */
export function spawnMachine(url, token, flags = [], { cleanUp, data = temporaryFolder(cleanUp), env } = {}) {
  const child = spawnCli(["machine", "join", url, ...flags], {
    env: { GRAMMAR_DATA: data, ...(token && { GRAMMAR_TOKEN: token }), ...env },
    cleanUp,
  });
  let printed = "";
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (text) => {
      printed += text;
    });
  return {
    child,
    data,
    token,
    said: () => printed,
    exited: once(child, "close").then(([code]) => code),
    joined: () => eventually(() => expect(printed).toContain("Joined ")),
  };
}

/** Adds a machine to the server, and waits until it has joined. */
export async function joinMachine(owner, flags = [], { name = "laptop", url = owner.url, ...options } = {}) {
  const machine = spawnMachine(url, await addMachine(owner, name), flags, options);
  await machine.joined();
  return machine;
}

export const shell = (client, command, headers) =>
  client.dispatch({ key: "LOCAL_EXEC", args: [command] }, headers);

/** Adds its process's name to a file of the workspace, and runs until it is ended. */
export const LINGER = "echo $$@$PROCESS_TREE_ID >> started; sleep 100";

/** The names of the processes that LINGER has started there, once there is one. */
export const lingering = (workspace) =>
  eventually(() => {
    const names = readFileSync(join(workspace, "started"), "utf8");
    expect(names).toContain("\n");
    return names.trim().split("\n");
  });

export const CUT_OFF = { error: "unavailable", ran: true, state: "interrupted" };
export const AWAY = { error: "unavailable", ran: false };

export async function moveRow(owner, key, machine) {
  const { hash } = await owner.request("GET", `/api/directory/${key}`);
  return owner.request("PATCH", `/api/directory/${key}`, { expected_hash: hash, machine });
}

/** The settings that let a server run commands in a folder, if its host can. */
export const commandSettings = (workspace) => (onWorkerd ? {} : { workspace, allowExec: true });

/** Where the host cannot, a joined machine runs them. Gives the fields that send a task there. */
export async function commandPlace(server, workspace, { noSandbox = false } = {}) {
  if (!onWorkerd) return {};
  await joinMachine(server, [
    "--workspace",
    workspace,
    "--allow-exec",
    ...(noSandbox ? ["--no-sandbox"] : []),
  ]);
  await moveRow(server, "LOCAL_EXEC", "laptop");
  return { machine: "laptop" };
}

/** A way to a server on loopback that can be led to another, or made to drop everything on its open connections. */
export async function faultyRoute(url, cleanUp = onTestFinished) {
  let target = url;
  const pairs = new Set();
  const listener = createServer((near) => {
    const pair = [near, connect(Number(new URL(target).port), "127.0.0.1")];
    pairs.add(pair);
    for (const [index, socket] of pair.entries()) {
      const other = pair[1 - index];
      socket.on("data", (chunk) => pair.isDropping || other.write(chunk));
      socket.on("error", () => {}).on("close", () => pair.isDropping || other.destroy());
    }
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    for (const socket of [...pairs].flat()) socket.destroy();
  };
  cleanUp(() => {
    cut();
    listener.close();
  });
  return {
    url: `http://127.0.0.1:${listener.address().port}`,
    leadTo(other) {
      target = other;
    },
    /** Holds everything back for so long, and loses nothing. */
    async stall(ms) {
      const sockets = [...pairs].flat();
      for (const socket of sockets) socket.pause();
      await setTimeout(ms);
      for (const socket of sockets) socket.resume();
    },
    dropPackets() {
      for (const pair of pairs) pair.isDropping = true;
    },
  };
}
