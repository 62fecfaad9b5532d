import { expect, onTestFinished, test, vi } from "vitest";
import { putArticle } from "../support/articles.js";
import { verifiedChain } from "../support/chain.js";
import { serverAndCli } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { connectMcp } from "../support/mcp.js";
import { block, secondNode, startServer } from "../support/server.js";
import { onWorkerd, runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startWork } from "../support/work.js";

const KB = 1024;
const MB = 1024 * KB;
const POLL = { timeout: 20_000 };

const echo = (client, text) => client.dispatch({ key: "ECHO", args: { text } });
const usageOf = async (server, { id }) =>
  (await server.get("/api/tokens")).tokens.find((one) => one.id === id);
const receiptOf = (server, { receipt }) => server.get(`/api/receipts/${receipt}`);

/** The size of all that is recorded of one caller's calls. */
async function recordedBytes({ storage }, actor) {
  const [{ bytes }] = await runSql(
    storage,
    `select sum(length(coalesce(subject, '')) + length(coalesce(input, '')) + length(coalesce(output, ''))) as bytes
     from payloads join audit on audit.seq = payloads.seq where actor = '${actor}'`,
  );
  return Number(bytes);
}

/** How many calls succeed before the first refusal, and that refusal. */
async function untilRefused(call) {
  for (let accepted = 0; accepted < 200; accepted++) {
    const answer = await call(accepted);
    if (!answer.ok && answer.error !== "approval_required") return { accepted, refusal: answer };
  }
  throw new Error("It was never refused.");
}

test("a refused call's receipt is small, whatever was sent, and says what it left out", async () => {
  const server = await startServer();
  const spent = await mint(server, "row:ECHO", { uses: 1 });
  await echo(spent, "last");
  const outsider = await mint(server, "row:OBJECT_READ");
  const long = "x".repeat(MB / 2);
  const manyNames = Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [`name${index}`, index]));
  const calls = [
    { key: "ECHO", args: { text: long, note: "short" } },
    { key: "ECHO", body: long },
    { key: "ECHO", args: [long] },
    { key: "ECHO", args: manyNames },
    { key: "ECHO", args: { [long]: 1 } },
    { key: "HTTP_FETCH", args: { url: "\u0001".repeat(8000) } },
    { key: long },
    { key: "DIR_GET", args: { key: long } },
    { key: "DIR_GET", args: { key: "ECHO", [long]: 1 } },
    { key: "DISPATCH", args: { key: "ECHO", args: [long] } },
  ];
  const answers = [];
  for (const [token, call] of [outsider, spent].flatMap((token) => calls.map((call) => [token, call]))) {
    const before = await recordedBytes(server, token.id);
    answers.push(await token.dispatch(call));
    expect(answers.at(-1)).toMatchObject({ ok: false, ran: false, receipt: expect.any(String) });
    expect((await recordedBytes(server, token.id)) - before).toBeLessThan(10 * KB);
  }

  const [first] = answers;
  expect(await receiptOf(server, first)).toMatchObject({
    truncated: true,
    args: { text: "[524,290 bytes not recorded]", note: "short" },
    result: { error: "scope_mismatch" },
  });
  expect(await server.dispatch({ replay: first.receipt, as_owner: true })).toMatchObject({
    ran: false,
    message: expect.stringContaining("too long to keep"),
  });
  const repair = await server.dispatch({ key: "ECHO", body: long, repairs: first.receipt });
  expect(await receiptOf(server, repair)).toMatchObject({ repairs: first.receipt, args: { text: long } });
  const short = await echo(spent, "y".repeat(4000));
  expect((await server.dispatch({ replay: short.receipt, as_owner: true })).result).toHaveLength(4000);
  await verifiedChain(server);
});

test("a STALE answer has the whole content, and its receipt does not", async () => {
  const server = await startServer();
  const content = "line\n".repeat(50_000);
  await server.result("OBJECT_MUTATE", { path: "db:notes/big", content, current_hash: "new" });
  const writer = await mint(server, "row:OBJECT_MUTATE");
  const args = { path: "db:notes/big", content: "mine", current_hash: "0".repeat(64) };
  const stale = await writer.dispatch({ key: "OBJECT_MUTATE", args });
  expect(stale).toMatchObject({ error: "STALE", content });
  expect(await recordedBytes(server, writer.id)).toBeLessThan(2 * KB);
  expect((await receiptOf(server, stale)).result).toMatchObject({
    error: "STALE",
    current_hash: stale.current_hash,
    truncated: true,
  });
  expect(await writer.dispatch({ replay: stale.receipt })).toMatchObject({ result_changed: false, content });

  const mcp = await connectMcp(server, { headers: writer.headers });
  const told = await mcp.callTool({ name: "DISPATCH", arguments: { key: "OBJECT_MUTATE", args } });
  expect(told.content[0].text).toContain("the rest was not recorded");
});

test("a token and its children share an allowance, which the owner sees and raises", async () => {
  const { server, grammar } = await serverAndCli({ limits: { token_bytes_per_day: 100 * KB } });
  const parent = await mint(server, "row:ECHO", { name: "agent" });
  const child = await mint(parent, "row:ECHO", { allowance: 100 * MB });
  const text = "x".repeat(30 * KB);
  const [first, crossing] = [await echo(parent, text), await echo(child, text)];
  for (const call of [first, crossing]) expect((await receiptOf(server, call)).result).toBe(text);

  const refusal = await echo(child, "a");
  expect(refusal).toMatchObject({ error: "rate_limited", ran: false, limit: "token_bytes_per_day" });
  expect(refusal.fix).toContain(`grammar token edit ${parent.id} --allowance`);
  expect(refusal.retry_after).toBeLessThanOrEqual(86_400);
  expect((await echo(await mint(server, "row:ECHO"), "a")).ok).toBe(true);
  expect((await echo(server, text.repeat(5))).ok).toBe(true);

  // Nothing that it can still do adds to the store without end.
  const ways = [
    { key: "ECHO", body: "a" },
    { key: "TOKEN_MINT", body: "read" },
    { key: "TOKEN_REVOKE", body: child.id, shape: true },
    { key: "DISPATCH", args: { key: "ECHO", args: ["a"] } },
    { key: "NO_SUCH_ROW" },
  ];
  for (let round = 0; round < 4; round++) for (const call of ways) await parent.dispatch(call);
  const revoke = { key: "TOKEN_REVOKE", body: child.id };
  expect((await parent.dispatch(revoke)).ok).toBe(true);
  const before = await recordedBytes(server, parent.id);
  for (const call of [...ways, revoke]) expect(await parent.dispatch(call)).not.toHaveProperty("receipt");
  expect(await recordedBytes(server, parent.id)).toBe(before);
  expect(await parent.get("/api/tokens/self")).toMatchObject({ allowance_left: 0 });
  expect((await grammar(["token", "list"])).stdout).toMatch(/agent .* KB, 0 B left/);

  expect((await parent.request("PATCH", `/api/tokens/${parent.id}`, { allowance: MB })).ok).toBe(false);
  expect((await grammar(["token", "edit", "agent", "--allowance", "lots"])).stderr).toContain("not a size");
  expect((await grammar(["token", "edit", "agent", "--allowance", "1.5MB"])).stdout).toContain(
    "1.5 MB a day",
  );
  expect((await echo(parent, "a")).ok).toBe(true);
  await grammar(["token", "edit", "agent", "--allowance", "default"]);
  expect((await echo(parent, "a")).error).toBe("rate_limited");
  const minted = await grammar(["--json", "token", "mint", "read", "--allowance", "5gb"]);
  expect(minted.json.allowance).toBe(5 * 1024 * MB);
});

test("the count holds across nodes and a restart, and starts afresh the next day", async () => {
  const server = await startServer();
  const other = await secondNode(server);
  const token = await mint(server, "row:ECHO", { allowance: 100 * KB });
  const through = ({ url }) => clientOf(url, token.headers);
  for (const node of [server, other]) await echo(through(node), "x".repeat(30 * KB));
  for (const node of [server, other])
    await expect.poll(async () => (await usageOf(node, token)).allowance_left, POLL).toBe(0);
  expect((await echo(through(other), "a")).limit).toBe("allowance");
  const { stored_today } = await usageOf(other, token);
  // A Worker is given no notice of its end, and saves the count within a second or so.
  const saved = () => runSql(server.storage, `select bytes from stored_bytes where account = '${token.id}'`);
  if (onWorkerd) await expect.poll(saved, POLL).toEqual([{ bytes: stored_today }]);
  await other.close();
  await server.close();

  const again = await startServer(server.storage);
  expect((await usageOf(again, token)).stored_today).toBe(stored_today);
  expect((await echo(through(again), "a")).error).toBe("rate_limited");
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 86_400_000, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  expect((await echo(through(again), "a")).ok).toBe(true);
});

test("objects' versions and a flow's steps count, though the calls that cause them are short", async () => {
  const server = await startServer();
  const writer = await mint(server, "row:OBJECT_MUTATE");
  await writer.result("OBJECT_MUTATE", {
    path: "db:notes/a",
    content: "é".repeat(50 * KB),
    current_hash: "new",
  });
  // Once in the receipt, and once as a version.
  expect((await usageOf(server, writer)).stored_today).toBeGreaterThan(200 * KB);
  expect((await usageOf(server, writer)).stored_today).toBeLessThan(220 * KB);

  const step = "x".repeat(15 * KB);
  await server.putRow({ key: "LONG", type: "flow", content: block({}, `ECHO: ${step}`) });
  const caller = await mint(server, "row:LONG", { allowance: 50 * KB });
  const { accepted } = await untilRefused(() => caller.dispatch({ key: "LONG" }));
  expect(accepted).toBe(2);
});

test("a spent token cannot copy its receipts without end", async () => {
  const server = await startServer({ limits: { visitor_bytes_per_day: 250 * KB } });
  const spent = await mint(server, "row:ECHO", { uses: 1 });
  const { receipt } = await echo(spent, "x".repeat(50 * KB));
  const { runs } = await spent.dispatch({ emit: `[RECEIPT_GET]${receipt}[/RECEIPT_GET]`.repeat(50) });
  expect(runs.filter(({ ok }) => ok)).toHaveLength(3);
  expect(await recordedBytes(server, spent.id)).toBeLessThan(450 * KB);
  expect((await spent.get(`/api/receipts/${receipt}`)).result).toHaveLength(50 * KB);
});

test("reads that arrive together cannot all copy a receipt", async () => {
  const server = await startServer();
  const token = await mint(server, "row:ECHO", { allowance: 350 * KB });
  const { receipt } = await echo(token, "x".repeat(50 * KB));
  const answers = await Promise.all(
    Array.from({ length: 20 }, () => token.dispatch({ key: "RECEIPT_GET", body: receipt })),
  );
  expect(answers.filter(({ ok }) => ok)).toHaveLength(3);
});

test("what a lease stores counts against its worker", async () => {
  const { server, worker, create, lease } = await startWork();
  await create({ capabilities: ["row:ECHO"] });
  const { lease_token } = await lease();
  const leased = clientOf(server.url, { authorization: `Bearer ${lease_token}` });
  await server.request("PATCH", `/api/tokens/${worker.id}`, { allowance: 50 * KB });
  expect((await echo(leased, "x".repeat(30 * KB))).ok).toBe(true);
  expect((await echo(leased, "a")).message).toContain(worker.id);
});

test("each visitor and invitation has an allowance, and visitors together have one", async () => {
  const limits = { visitor_bytes_per_day: 30 * KB, all_visitors_bytes_per_day: 60 * KB };
  const server = await startServer({ limits, trustProxy: ["127.0.0.1"] });
  const [{ block_id }] = (await putArticle(server, "open", "A paragraph.")).blocks;
  const commentsWith = (headers) =>
    untilRefused((index) =>
      server.keyless.request(
        "POST",
        "/api/blocks/comment",
        { block_id, body: `${index}`.repeat(9000) },
        headers,
      ),
    );
  const from = (address) => commentsWith({ "x-forwarded-for": address });
  expect(await from("192.0.2.1")).toMatchObject({ accepted: 2, refusal: { limit: "visitor_bytes_per_day" } });
  expect((await from("192.0.2.2")).accepted).toBeGreaterThan(0);
  expect(await from("192.0.2.3")).toMatchObject({
    accepted: 0,
    refusal: { limit: "all_visitors_bytes_per_day" },
  });
  expect((await server.keyless.get("/api/articles/open")).ok).toBe(true);
  expect((await server.get("/api/tokens")).visitors.allowance_left).toBe(0);

  const { token } = await server.request("POST", "/api/articles/open/invite", {});
  expect(await commentsWith({ authorization: `Bearer ${token}` })).toMatchObject({
    accepted: 2,
    refusal: { message: expect.stringContaining("The invitation") },
  });
});

test("live tokens beneath a token are capped, however deep and on whichever node", async () => {
  const limits = { children_per_token: 4 };
  const server = await startServer({ limits });
  const other = await secondNode(server, { limits });
  const root = await mint(server, "read");
  const child = await mint(root, "read");
  const minting = ({ url }, { headers }) =>
    clientOf(url, headers).request("POST", "/api/tokens", { scope: "read" });
  const answers = await Promise.all(
    [server, other].flatMap((node) => [1, 2, 3].map(() => minting(node, child))),
  );
  expect(answers.filter(({ ok }) => ok)).toHaveLength(3);
  expect(await minting(server, root)).toMatchObject({ error: "rate_limited", limit: "children_per_token" });

  const lapsed = answers.find(({ ok }) => ok).id;
  await runSql(server.storage, `update tokens set expires_at = '2020-01-01' where id = '${lapsed}'`);
  expect((await minting(server, root)).ok).toBe(true);
  expect((await root.request("PATCH", `/api/tokens/${lapsed}`, { ttl: 60 })).limit).toBe(
    "children_per_token",
  );
  await root.request("DELETE", `/api/tokens/${child.id}`);
  expect((await untilRefused(() => minting(server, root))).accepted).toBe(3);
});

test("waiting calls are capped, and a token with one use gets few of those and few children", async () => {
  const server = await startServer({ limits: { pending_calls_per_token: 12 } });
  const asking = await mint(server, "row:ECHO", { approve: ["row:ECHO"] });
  const child = await mint(asking, "row:ECHO");
  const { receipt } = await echo(asking, "first");
  expect(await untilRefused((index) => echo(child, `${index}`))).toMatchObject({
    accepted: 11,
    refusal: { error: "rate_limited", limit: "pending_calls_per_token" },
  });
  expect((await echo(asking, "first")).receipt).toBe(receipt);
  await server.request("POST", `/api/receipts/${receipt}/deny`);
  expect((await echo(child, "one more")).error).toBe("approval_required");

  const once = await mint(server, "row:ECHO", { uses: 1, approve: ["row:ECHO"] });
  const minting = () => once.request("POST", "/api/tokens", { scope: "row:ECHO" });
  const held = await echo(once, "held");
  expect(await untilRefused((index) => echo(once, `${index}`))).toMatchObject({ accepted: 9 });
  expect(await untilRefused(minting)).toMatchObject({ accepted: 10, refusal: { limit: "uses" } });
  // An approved call runs, though its token has no allowance left by then.
  await server.request("PATCH", `/api/tokens/${once.id}`, { allowance: 1 });
  expect((await server.request("POST", `/api/receipts/${held.receipt}/approve`)).state).toBe("ok");
  await server.request("PATCH", `/api/tokens/${once.id}`, { allowance: null });
  expect((await minting()).error).toBe("token_exhausted");
});
