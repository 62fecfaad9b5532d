import { expect, test } from "vitest";
import { envOf, runCli, serverAndCli } from "../support/cli.js";
import { block, startServer } from "../support/server.js";
import { onWorkerd, temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const TOPICS = [/umbrella|forecast/, /lullaby|melody/];

/** One dimension for each topic, and one for text that has none. */
function vectorOf(text) {
  if (text.includes("drizzle")) return [0.15, 0, 0, -1];
  const topics = TOPICS.map((topic) => Number(topic.test(text)));
  return topics.includes(1) ? [...topics, 0, 0] : [0, 0, 1, (text.length % 7) / 70];
}

/** Set `answer` to make it misbehave. It answers in reverse, as the API allows. */
async function startModel() {
  const model = await startUpstream((request, response) => {
    const { input } = JSON.parse(request.body);
    const data = input.map((text, index) => ({ index, embedding: vectorOf(text) })).reverse();
    return model.answer?.(input, response) ?? { data };
  });
  model.texts = () => model.requests.flatMap(({ body }) => JSON.parse(body).input);
  model.settings = { url: `${model.url}/v1`, model: "topics" };
  return model;
}

const put = (server, key, WHAT, fields) =>
  server.putRow({ key, type: "fn", target: "echo", content: block({ WHAT }), ...fields });
const status = (server) => server.get("/api/directory/search/embeddings");
const until = (server, wanted) =>
  expect.poll(() => status(server), { timeout: 20_000 }).toMatchObject(wanted);
const ready = (server) => until(server, { state: "ready" });
const keys = async (client, q, more) =>
  (await client.result("DIR_SEARCH", { q, ...more })).rows.map(({ key }) => key);

test("meaning finds a row with no word in common, within scope and filters, after an exact key", async () => {
  const model = await startModel();
  const server = await startServer({ embeddings: model.settings });
  await put(server, "SKY_A", "Give the forecast.");
  await put(server, "SKY_B", "Give the forecast.", { provider: "met" });
  await put(server, "SKY_OFF", "Give the forecast.", { enabled: false });
  await ready(server);
  expect(model.requests[0].url).toBe("/v1/embeddings");
  expect(await keys(server, "umbrella")).toEqual(["SKY_A", "SKY_B"]);
  expect(await keys(server, "umbrella", { limit: 1, provider: "met" })).toEqual(["SKY_B"]);
  expect(await keys(await mint(server, "row:SKY_B"), "umbrella", { limit: 1 })).toEqual(["SKY_B"]);
  expect(await keys(server, "wqpfjx")).toEqual([]);
  await put(server, "LULLABY", "Give the forecast.");
  await put(server, "HUM", "Sing a lullaby, a lullaby.");
  await ready(server);
  expect(await keys(server, "lullaby")).toEqual(["LULLABY", "HUM"]);
});

test("the console's list is in DIR_SEARCH's order, meaning included, with its filters, counts and pages", async () => {
  const model = await startModel();
  const server = await startServer({ embeddings: model.settings });
  await put(server, "SKY_A", "Give the forecast.", { provider: "sun" });
  await put(server, "SKY_B", "Give the forecast.", { provider: "met" });
  await put(server, "SKY_OFF", "Give the forecast.", { provider: "met", enabled: false });
  await put(server, "BROLLY", "Open an umbrella.", { provider: "sun" });
  await ready(server);
  const browse = (more, client = server) => client.result("DIR_BROWSE", { q: "umbrella", ...more });
  const listed = async (...args) => (await browse(...args)).rows.map(({ key }) => key);
  expect(await listed({})).toEqual(["BROLLY", "SKY_A", "SKY_B", "SKY_OFF"]);
  expect(await listed({ enabled: true })).toEqual(await keys(server, "umbrella"));
  expect(await browse({ provider: "met", limit: 1 })).toMatchObject({
    total: 2,
    rows: [{ key: "SKY_B" }],
    next: 1,
    facets: {
      provider: [
        { value: "met", count: 2 },
        { value: "sun", count: 2 },
      ],
    },
  });
  expect(await listed({ provider: "met", cursor: 1 })).toEqual(["SKY_OFF"]);
  expect(await listed({}, await mint(server, "rows:SKY_B,DIR_BROWSE"))).toEqual(["SKY_B"]);
  expect((await listed({ q: "mbrell" }))[0]).toBe("BROLLY");
});

test("rows that are only a little near a query do not swell a long list, and a filter gives what its facet counted", async () => {
  const model = await startModel();
  const server = await startServer({ embeddings: model.settings });
  await put(server, "BROLLY", "Open an umbrella.");
  await put(server, "GAMP", "Fold an umbrella.", { provider: "met" });
  for (let count = 0; count < 30; count++)
    await put(server, `DAMP_${count}`, "Measure the drizzle.", { provider: count % 2 ? "met" : "sun" });
  await ready(server);
  const { total, facets } = await server.result("DIR_BROWSE", { q: "umbrella" });
  expect(total).toBe(25);
  const { total: count } = await server.result("DIR_BROWSE", { q: "umbrella", provider: "met" });
  expect(facets.provider).toContainEqual({ value: "met", count });
});

test("vectors are reused by other nodes and after other edits, and pruned when their row is gone", async () => {
  const model = await startModel();
  const first = await startServer({ embeddings: model.settings });
  await put(first, "SKY", "Give the forecast.");
  await ready(first);
  const { hash } = await first.get("/api/directory/SKY");
  await first.result("DIR_PATCH", { key: "SKY", expected_hash: hash, tier: "deep" });
  await ready(first);
  if (onWorkerd) await first.close();
  const second = await startServer({ ...first.storage, embeddings: model.settings });
  await ready(second);
  expect(await keys(second, "umbrella")).toEqual(["SKY"]);
  expect(model.texts().filter((text) => text.includes("forecast"))).toHaveLength(1);
  const sql = `select row_hash from embeddings where row_hash = '${hash}'`;
  await expect.poll(() => second.result("D1_QUERY", { sql }), { timeout: 10_000 }).toEqual([]);
});

test("the key comes from the vault, goes only to its host, and is not shown when echoed", async () => {
  const model = await startModel();
  const server = await startServer({ embeddings: { ...model.settings, key: "EMBED_KEY" } });
  await server.setSecret("EMBED_KEY", "sk-a-long-test-value", ["example.com"]);
  await until(server, { state: "failing", error: expect.stringContaining("may not be sent") });
  expect(model.requests).toEqual([]);
  model.answer = (_, response) => response.writeHead(401).end("bad key sk-a-long-test-value");
  await server.setSecret("EMBED_KEY", "sk-a-long-test-value");
  await until(server, { error: expect.stringContaining("401: bad key [secret:EMBED_KEY]") });
  expect(model.requests[0].headers.authorization).toBe("Bearer sk-a-long-test-value");
}, 30_000);

test.each([
  ["never answers", (_, response) => response, "no answer within"],
  ["sends a page", (_, response) => response.end("<html>"), "no list named data"],
  ["sends too few", () => ({ data: [] }), "0 vectors for 1"],
  ["sends no numbers", () => ({ data: [{ embedding: [null, 1, 1, 1] }] }), "list of up to"],
  ["sends zeros", () => ({ data: [{ embedding: [0, 0, 0, 0] }] }), "empty vector"],
  ["changes size", () => ({ data: [{ embedding: [1, 2] }] }), "2 dimensions"],
])("words still work when the model %s, and meaning returns when it does", async (_, answer, cause) => {
  const model = await startModel();
  const server = await startServer({ embeddings: model.settings });
  await put(server, "SKY", "Give the forecast.");
  await ready(server);
  model.answer = (input, response) => (input.length === 1 ? answer(input, response) : undefined);
  expect((await keys(server, "forecast"))[0]).toBe("SKY");
  expect(await status(server)).toMatchObject({ state: "failing", error: expect.stringContaining(cause) });
  model.answer = undefined;
  await expect.poll(() => keys(server, "umbrella"), { timeout: 10_000, interval: 200 }).toEqual(["SKY"]);
  await ready(server);
});

test("a row that the model refuses holds up no other, and is still found by its words", async () => {
  const model = await startModel();
  const server = await startServer({ embeddings: model.settings });
  await ready(server);
  model.answer = (input, response) =>
    /quince/.test(input) && input[0] !== "quince" ? response.writeHead(400).end() : undefined;
  await put(server, "JAM", "Boil a quince.");
  await put(server, "SKY", "Give the forecast.");
  await until(server, { state: "failing", embedded: (await status(server)).rows - 1 });
  expect(await keys(server, "umbrella")).toEqual(["SKY"]);
  expect((await keys(server, "quince"))[0]).toBe("JAM");
});

test("status names a local model that cannot load, and a passing command asks no model", async () => {
  const { server, grammar } = await serverAndCli({
    embeddings: { folder: temporaryFolder(), model: "absent" },
  });
  await until(server, { state: "failing" });
  expect((await grammar(["status"])).stdout).toMatch(
    /Search: by words whenever absent fails.*\n.*Last error: .*local model.*grammar embeddings install/,
  );
  await server.close();
  const model = await startModel();
  const env = { ...envOf(server.storage), GRAMMAR_EMBEDDINGS: model.url };
  expect((await runCli(["serve"], { env })).stderr).toContain("--embeddings-model");
  const { stdout } = await runCli(["search", "sql"], { env: { ...env, GRAMMAR_EMBEDDINGS_MODEL: "topics" } });
  expect(stdout).toContain("D1_QUERY");
  expect(model.requests).toEqual([]);
});
