// The deployed bundle under workerd, with gauges for its memory, its CPU time and the rows that Cloudflare would bill.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { fileURLToPath } from "node:url";
import WebSocket from "ws";
import { startWorkerd } from "../deploy/cloudflare/workerd.js";
import { OWNER_KEY } from "./harness.js";

const METER = fileURLToPath(new URL("./cloudflare-meter.js", import.meta.url));
const SAMPLE_MS = 20;

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function inspectorAt(address) {
  const socket = new WebSocket(`ws://${address}/grammar`);
  await once(socket, "open");
  const waiting = new Map();
  socket.on("error", () => {});
  socket.on("message", (text) => {
    const { id, result } = JSON.parse(text);
    waiting.get(id)?.(result);
  });
  return (method) =>
    new Promise((resolve) =>
      socket.send(JSON.stringify({ id: waiting.set(waiting.size, resolve).size - 1, method })),
    );
}

export async function startMetered(bundle, data) {
  const address = `127.0.0.1:${await freePort()}`;
  const { url, child, close } = await startWorkerd({
    bundle,
    wrapper: METER,
    data,
    variables: { TERMINAL_KEY: OWNER_KEY, GRAMMAR_VAULT_KEY: OWNER_KEY, GRAMMAR_LOG_LEVEL: "error" },
    flags: ["--inspector-addr", address],
  });
  const cpuMs = () => Number(readFileSync(`/proc/${child.pid}/schedstat`, "utf8").split(" ")[0]) / 1e6;
  const startMs = cpuMs();
  const take = async () => (await fetch(`${url}/meter/take`)).json();
  let inspecting;
  const inspect = async (method) => {
    inspecting ??= inspectorAt(address);
    return (await inspecting)(method);
  };
  async function megabytes() {
    const { usedSize, embedderHeapUsedSize, backingStorageSize } = await inspect("Runtime.getHeapUsage");
    return (usedSize + embedderHeapUsedSize + backingStorageSize) / 2 ** 20;
  }

  return {
    url,
    close,
    startMs,
    /** Ends the object and keeps the isolate, as a sleep usually does. */
    drop: () => fetch(`${url}/meter/drop`),

    async costOf(work) {
      const before = await take();
      const startedAt = cpuMs();
      await work();
      const cpu = cpuMs() - startedAt;
      const { read, written, isolate } = await take();
      if (isolate !== before.isolate) throw new Error("The isolate was restarted: it ran out of memory.");
      return { cpu, read, written };
    },

    async memoryAtRest() {
      await inspect("HeapProfiler.collectGarbage");
      return megabytes();
    },

    /** The highest of samples that are taken between tasks, garbage included. */
    async peakDuring(work) {
      let peak = 0;
      const timer = setInterval(async () => {
        const sample = await megabytes();
        peak = Math.max(peak, sample);
      }, SAMPLE_MS);
      await this.costOf(work).finally(() => clearInterval(timer));
      return peak;
    },
  };
}
