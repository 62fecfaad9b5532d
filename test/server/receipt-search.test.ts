import { expect, test } from "vitest";
import { block, startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const WORDS = ["Zoë", "Straße", "ΟΔΟΣ", "Москва", "İzmir", "한국", "plain"];
const spellingsOf = (word) =>
  [word, word.toUpperCase(), word.toLowerCase()].flatMap((text) => [
    text.normalize("NFC"),
    text.normalize("NFD"),
  ]);

test("receipts, tokens and rows are found in any case and normal form", async () => {
  const server = await startServer();
  const totalOf = async (path, q) => (await server.get(`${path}q=${encodeURIComponent(q)}`)).total;
  for (const [index, word] of WORDS.entries())
    for (const [form, text] of [word.normalize("NFD"), word.toUpperCase()].entries()) {
      await server.dispatch({ key: "ECHO", body: `to x${text}x` });
      await mint(server, "row:ECHO", { name: `x${text}x` });
      await server.putRow({
        key: `R_${index}_${form}`,
        type: "fn",
        target: "echo",
        provider: "mine",
        content: block({ WHAT: `Qq${text.toLowerCase()}qq.` }),
      });
    }
  for (const q of WORDS.flatMap(spellingsOf))
    for (const path of ["/api/receipts?key=ECHO&", "/api/tokens?", "/api/directory/-/browse?provider=mine&"])
      expect(await totalOf(path, q), `${path} ${q}`).toBe(2);
  for (const path of ["/api/receipts?key=ECHO&", "/api/tokens?"]) expect(await totalOf(path, "xzoe")).toBe(0);
});

test("a search finds text deep in a long payload, and pages through its matches", async () => {
  const server = await startServer();
  const ids = [];
  for (const before of [0, 2 ** 18 - 20, 700_000, 3]) {
    ids.unshift(
      (await server.dispatch({ key: "ECHO", body: `${"é".repeat(before)} DÉJÀ ÉTÉ VU LÀ` })).receipt,
    );
    await server.dispatch({ key: "ECHO", body: "déjà fait" });
  }
  const found = [];
  for (let cursor: unknown; cursor !== null; ) {
    const page = await server.result("RECEIPT_LIST", { key: "ECHO", q: "déjà été vu là", limit: 1, cursor });
    found.push(...page.receipts.map(({ id }) => id));
    cursor = page.next;
  }
  expect(found).toEqual(ids);
});

test("a call that has lapsed is no longer listed or counted as waiting", async () => {
  const server = await startServer();
  const agent = await mint(server, "act", { approve: ["row:ECHO"] });
  await agent.dispatch({ key: "ECHO", body: "a" });
  expect((await server.get("/api/receipts?state=pending")).total).toBe(1);
  await runSql(
    server.storage,
    "update receipts set expires_at = '2020-01-01T00:00:00.000Z' where state = 'pending'",
  );
  expect(await server.get("/api/receipts?state=pending")).toMatchObject({ total: 0, receipts: [] });
});
