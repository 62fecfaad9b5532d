import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { expect, inject, onTestFinished, test } from "vitest";
import { startWorkerd } from "../../deploy/cloudflare/workerd.js";
import { verifiedChain } from "../support/chain.js";
import { clientOf } from "../support/client.js";
import { putLongFlow } from "../support/flows.js";
import { eventually } from "../support/machine.js";
import { block } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const KEYS = { TERMINAL_KEY: "o".repeat(48), GRAMMAR_VAULT_KEY: "v".repeat(48) };
const SPENT = { error: "unavailable", message: expect.stringContaining("free plan allows: rows written") };
const FULL = {
  error: "unavailable",
  disk_full: true,
  message: expect.stringContaining("durable_object_bytes"),
};
const CHORES_MS = 2500;

async function start(variables = {}, data = temporaryFolder()) {
  const { url, close } = await startWorkerd({
    bundle: inject("bundle"),
    wrapper: fileURLToPath(new URL("./rationed-worker.js", import.meta.url)),
    data,
    variables: { ...KEYS, ...variables },
    stdio: "ignore",
  });
  onTestFinished(close);
  const keyless = clientOf(url);
  const ration = (route) => keyless.get(`/ration/${route}`);
  return { ...clientOf(url, { "x-terminal-key": KEYS.TERMINAL_KEY }), keyless, ration, data, kill: close };
}

const prune = (server) => server.result("AUDIT_PRUNE", { before: "2999-01-01" });

async function rowsReadBy(server, work) {
  await server.ration("read");
  await work();
  return (await server.ration("read")).rowsRead;
}

test("a database at its limit takes no calls, and the owner can still revoke, back up and prune", async () => {
  const server = await start({ GRAMMAR_LIMIT: "durable_object_bytes=6000000" });
  const [agent, leaked] = [await mint(server, "row:ECHO"), await mint(server, "row:ECHO")];
  const echo = (text) => agent.dispatch({ key: "ECHO", body: text.repeat(500_000) });
  const answers = [];
  while (answers.at(-1)?.ok !== false && answers.length < 10) answers.push(await echo(`${answers.length}`));
  expect(answers.pop()).toMatchObject({ ...FULL, ran: false });
  expect(await server.keyless.get("/healthz")).toMatchObject(FULL);
  expect((await server.get("/api/receipts?key=ECHO")).total).toBe(answers.length);

  expect((await server.request("DELETE", `/api/tokens/${leaked.id}`)).revoked).toBe(true);
  expect(await server.request("POST", "/api/move/snapshot", {})).toMatchObject({ ok: true });
  await server.kill();
  const again = await start({ GRAMMAR_LIMIT: "durable_object_bytes=6000000" }, server.data);
  await prune(again);
  expect(await again.keyless.get("/healthz")).toEqual({ ok: true });
  expect(await again.result("ECHO", "room")).toBe("room");
  await verifiedChain(again);
});

test("with the day's writes spent it starts and serves reads, and afterwards records the call that was cut off", async () => {
  const silent = await startUpstream(() => new Promise(() => {}));
  const first = await start({ GRAMMAR_ALLOW_PRIVATE: "127.0.0.1" });
  await first.ration("spend");
  expect(await first.keyless.get("/healthz")).toMatchObject(SPENT);
  await first.ration("renew");
  await first.putRow({ key: "SEND", type: "http", target: `POST ${silent.url}/`, content: block({}) });
  first.dispatch({ key: "SEND" }).catch(() => {});
  await eventually(() => expect(silent.requests).toHaveLength(1));
  await first.kill();

  const server = await start({}, first.data);
  const sent = async () => (await server.get("/api/receipts?key=SEND")).receipts;
  await server.ration("spend");
  expect(await sent()).toMatchObject([{ state: "running" }]);
  expect(await server.dispatch({ key: "ECHO", body: "a" })).toMatchObject({ ...SPENT, ran: false });
  // The chore fails, and so does the alarm for its next try.
  await sleep(CHORES_MS);

  await server.ration("renew");
  const agent = await mint(server, "act", { approve: ["row:ECHO"] });
  await agent.dispatch({ key: "ECHO", body: "held for an hour" });
  await eventually(async () => expect(await sent()).toMatchObject([{ state: "interrupted" }]));
  await eventually(async () => expect((await server.ration("alarm")).at).toEqual(expect.any(Number)));
});

test("counting receipts and pruning do not read again what they have read before", async () => {
  const first = await start({ GRAMMAR_ALLOW_PRIVATE: "127.0.0.1" });
  await putLongFlow(first, "MANY", 1000);
  await first.result("MANY", {});
  const { total } = await first.get("/api/receipts?limit=1");
  expect(total).toBeGreaterThan(1000);
  for (let round = 0; round < 60; round++) await prune(first);
  await first.kill();

  const server = await start({}, first.data);
  await server.keyless.get("/healthz");
  await sleep(CHORES_MS);
  const list = async () => expect((await server.get("/api/receipts?limit=1")).total).toBe(total + 60);
  expect(await rowsReadBy(server, list)).toBeLessThan(100);
  expect(await rowsReadBy(server, () => prune(server))).toBeLessThan(100);
});

test("a console page says how many rows it read, by which the browser paces its updates", async () => {
  const server = await start();
  const markdown = Array.from({ length: 100 }, (_, index) => `Paragraph ${index}.`).join("\n\n");
  await server.result("ARTICLE_PUT", { slug: "long", markdown });
  let said = 0;
  const billed = await rowsReadBy(server, async () => {
    said = Number(/data-reads="(\d+)"/.exec((await server.get("/console/articles/long")).http.text)?.[1]);
  });
  expect(said).toBeGreaterThanOrEqual(100);
  expect(said).toBeLessThanOrEqual(billed);
});
