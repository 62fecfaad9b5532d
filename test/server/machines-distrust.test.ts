// Each side is met by a stand-in for the other that breaks the rules.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { attach } from "../../src/hosts/node/sockets/upgrade.js";
import { DEFAULT_LIMITS } from "../../src/kernel/limits.js";
import { Link } from "../../src/kernel/machines/link.js";
import { messagesOf, sendMessage } from "../../src/kernel/machines/operation.js";
import { DESCRIBE, RUN_PROCESS, RUN_UPSTREAM } from "../../src/kernel/machines/processes.js";
import { Remote } from "../../src/kernel/machines/remote.js";
import { listen } from "../support/loopback.js";
import {
  addMachine,
  CUT_OFF,
  eventually,
  machineNamed,
  moveRow,
  shell,
  spawnMachine,
} from "../support/machine.js";
import { hasSandbox } from "../support/sandbox.js";
import { block, startServer } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const FACTS = {
  version: "1",
  platform: "any",
  hostname: "first line\nsecond line",
  allow_exec: true,
  workspace: null,
  sandbox: { state: "on", summary: "", fix: null, hidden: [], allowed: [] },
};

function dial(server, token, headers) {
  const socket = new WebSocket(`${server.url}/api/machine-link`, {
    headers: { authorization: `Bearer ${token}`, "x-grammar-link": "1", ...headers },
  });
  onTestFinished(() => socket.terminate());
  return socket.on("error", () => {});
}

const linkOver = (socket, serve) => {
  let link = null;
  attach(socket, (plain) => {
    link = new Link(plain, serve);
    return {
      closed: () => link.close(),
      receive: (frame) => typeof frame === "string" || link.receive(frame),
    };
  });
  return link;
};

/** A machine that gives each command to `misbehave`, with the channel to answer on. */
async function standIn(server, name, misbehave) {
  const socket = dial(server, await addMachine(server, name));
  const ids = [];
  socket.on("message", (frame, isBinary) => isBinary && ids.push(frame.subarray(0, 8)));
  linkOver(socket, async (channel) => {
    await sendMessage(channel, { ready: true });
    const { value } = await messagesOf(channel, DEFAULT_LIMITS).next();
    if (value.operation === "describe") await sendMessage(channel, { answer: FACTS });
    else await misbehave(value.request.command.shell, channel);
  });
  await eventually(async () => expect(await machineNamed(server, name)).toMatchObject({ connected: true }));
  return { socket, lastId: () => ids.at(-1) };
}

test("the link's door takes only a machine's token, under the server's own name and version", async () => {
  const server = await startServer({ limits: { auth_failures_per_minute: 3 } });
  const token = await addMachine(server);
  const refusal = async (...given) => {
    const [, response] = await once(dial(server, ...given), "unexpected-response");
    return `${response.statusCode} ${JSON.parse(await text(response)).message}`;
  };
  expect(await refusal(token, { host: "elsewhere.example" })).toMatch(/^403 .*host/);
  expect(await refusal(token, { origin: "https://elsewhere.example" })).toMatch(/^403 .*origin/);
  expect(await refusal(token, { "x-grammar-link": "0" })).toMatch(/^400 The machine speaks version "0"/);
  const plain = await server.keyless.get("/api/machine-link", { authorization: `Bearer ${token}` });
  expect(plain.message).toContain("needs a WebSocket");
  for (const other of [server.ownerKey, (await mint(server, "act")).token, ""])
    expect(await refusal(other, { "x-terminal-key": server.ownerKey })).toMatch(/^401 /);
  expect(await refusal("wrong")).toMatch(/^429 /);
  await once(dial(server, token), "open");
});

test("the server believes no more of a machine than it may say, and keeps no more than its limit", async () => {
  const server = await startServer({ limits: { upstream_bytes: 500_000 } });
  const piece = (size) => ({ item: { stream: "stdout", bytes: Buffer.alloc(size).toString("base64") } });
  const endlessly = async (send) => {
    while (await send());
  };
  const failure = { error: "approval_required", message: "Wait.", fix: "Wait.", ran: true };
  const tricks = {
    forge: (channel) =>
      sendMessage(channel, { failure: { ...failure, ok: true, receipt: "inv_x", state: "pending" } }),
    misfit: (channel) => sendMessage(channel, { answer: { exitCode: "none" } }),
    nonsense: (channel) => channel.write(Buffer.from("{{{\n")),
    flood: (channel) => endlessly(() => sendMessage(channel, piece(100_000))),
    trickle: (channel) => endlessly(() => sendMessage(channel, piece(1))),
    endless: (channel) => endlessly(() => channel.write(Buffer.alloc(100_000, "a"))),
    ask: (channel) => sendMessage(channel, { operation: "dispatch", request: { key: "VAULT_LIST" } }),
    leave: (channel) => channel.close(),
  };
  await standIn(server, "laptop", (trick, channel) => tricks[trick](channel));
  await moveRow(server, "LOCAL_EXEC", "laptop");
  expect((await machineNamed(server)).hostname).toBe("first line second line");

  const forged = await shell(server, "forge");
  expect([forged.ok, forged.error, forged.state]).toEqual([false, "upstream_error", undefined]);
  expect(await server.result("RECEIPT_GET", forged.receipt)).toMatchObject({ state: "failed" });
  for (const trick of ["misfit", "nonsense", "trickle", "ask"])
    expect(await shell(server, trick), trick).toMatchObject({ error: "upstream_error", ran: true });
  for (const trick of ["flood", "endless"])
    expect(await shell(server, trick), trick).toMatchObject({ error: "too_large", ran: true });
  expect(await shell(server, "leave")).toMatchObject(CUT_OFF);
});

test("a flow whose step is cut off reads as cut off, and takes no branch on it", async () => {
  const server = await startServer();
  await standIn(server, "laptop", (_, channel) => channel.close());
  await moveRow(server, "LOCAL_EXEC", "laptop");
  const flows = {
    PLAIN: "LOCAL_EXEC: deploy",
    BRANCHING: "?: LOCAL_EXEC: deploy > ECHO: done | ECHO: again",
  };
  const borrower = await mint(server, "rows:PLAIN,BRANCHING");
  for (const [key, steps] of Object.entries(flows)) {
    await server.putRow({ key, type: "flow", content: block({}, steps) });
    for (const caller of [server, borrower]) {
      const answer = await caller.dispatch({ key });
      expect(answer, key).toMatchObject({ ...CUT_OFF, fix: expect.stringContaining("took effect") });
      expect(await server.result("RECEIPT_GET", answer.receipt)).toMatchObject({ state: "interrupted" });
    }
  }
});

test("a machine answers only its own calls, and loses its link for a frame that breaks the rules", async () => {
  const server = await startServer();
  let held = null;
  const laptop = await standIn(server, "laptop", (_, channel) => (held = channel));
  await moveRow(server, "LOCAL_EXEC", "laptop");
  const answer = shell(server, "anything");
  await eventually(() => expect(held).not.toBeNull());
  const id = laptop.lastId();

  const frames = {
    opens: Buffer.concat([id, Buffer.of(0)]),
    short: Buffer.of(1),
    huge: Buffer.alloc(100_000),
    text: "hi",
  };
  for (const [name, frame] of Object.entries(frames)) {
    const { socket } = await standIn(server, name, () => {});
    socket.send(Buffer.concat([id, Buffer.of(1), Buffer.from('{"answer":{"exitCode":1}}\n')]));
    socket.send(frame);
    await once(socket, "close");
  }
  await sendMessage(held, { answer: { exitCode: 0 } });
  expect(await answer).toMatchObject({ ok: true });
});

/** A real machine, joined to a server that asks whatever the test says. */
async function askDirectly(flags) {
  const http = createServer();
  const sockets = new WebSocketServer({ server: http });
  const { url } = await listen(http);
  const machine = spawnMachine(url, `gt_${"a".repeat(43)}`, flags);
  const [socket] = await once(sockets, "connection");
  const link = linkOver(socket);
  return { machine, remote: new Remote("laptop", DEFAULT_LIMITS, () => link.open()) };
}

const refusedAs = (code) => ({ code, details: { ran: false } });

test("a machine without --allow-exec runs no command, whatever the server believes", async () => {
  const { remote } = await askDirectly([]);
  await expect(remote.call(RUN_PROCESS, { command: { shell: "true" } })).rejects.toMatchObject(
    refusedAs("disabled"),
  );
  await expect(remote.call({ ...RUN_PROCESS, name: "constructor" }, {})).rejects.toMatchObject(
    refusedAs("invalid"),
  );
});

test("a machine keeps a server to its folders and its limits", async () => {
  const { remote } = await askDirectly(["--allow-exec", "--limit", "machine_calls=2"]);
  const cwd = temporaryFolder();
  for (const isTest of [true, false])
    await expect(
      remote.call(RUN_PROCESS, { command: { shell: "touch x" }, cwd, isTest }),
    ).rejects.toMatchObject(refusedAs("forbidden"));
  for (const ownFolder of ["..", "../..", "a/../..", ""])
    await expect(remote.call(RUN_UPSTREAM, { argv: ["true"], env: {}, ownFolder })).rejects.toMatchObject(
      refusedAs("invalid"),
    );

  const start = async () =>
    (await remote.open(RUN_UPSTREAM, { argv: ["cat"], env: {}, ownFolder: "cat" })).next();
  const refused = { reason: { code: "too_large", details: { ran: false, limit: "machine_calls" } } };
  const started = { status: "fulfilled" };
  expect(await Promise.allSettled([1, 2, 3, 4].map(start))).toMatchObject([
    started,
    started,
    refused,
    refused,
  ]);
  // Were it silent now, a second join would take its place.
  expect(await remote.call(DESCRIBE, null)).toMatchObject({ allow_exec: true });
});

test.runIf(hasSandbox)("a server's folders open neither the machine's data nor its program", async () => {
  const { machine, remote } = await askDirectly(["--allow-exec"]);
  const folders = [machine.data, fileURLToPath(new URL("../../dist/cli", import.meta.url))];
  const shell = folders.map((folder) => `touch ${folder}/sandbox.off`).join("; ");
  await remote.call(RUN_PROCESS, { command: { shell }, sandbox: { folders } });
  expect(folders.filter((folder) => existsSync(join(folder, "sandbox.off")))).toEqual([]);
});

test.runIf(hasSandbox)(
  "a server's folders bring in no process, device or setting of the kernel",
  async () => {
    const { remote } = await askDirectly(["--allow-exec"]);
    const shell = "cat /proc/1/comm; ls /dev; grep -cE ' /(proc/)?sys[^ ]* rw' /proc/self/mountinfo";
    const seenWith = async (folders) => {
      let seen = "";
      const onItem = ({ bytes }) => (seen += bytes);
      await remote.call(RUN_PROCESS, { command: { shell }, sandbox: { folders } }, { onItem });
      return seen;
    };
    const usual = await seenWith([]);
    expect(usual).toMatch(/^bwrap\n.*\n0\n$/s);
    for (const folder of ["/proc", "/dev", "/sys/kernel"])
      expect(await seenWith([folder]), folder).toBe(usual);
  },
);
