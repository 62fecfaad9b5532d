import { createHash } from "node:crypto";
import { countTokens } from "gpt-tokenizer";
import { expect, test } from "vitest";
import { block, secondNode, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";

const row = (key, labels, fields = {}) => ({
  key,
  type: "fn",
  target: "echo",
  provider: "zoo",
  content: block(labels),
  ...fields,
});

async function zoo() {
  const server = await startServer();
  const rows = [
    row("ZOO_FEED_ANIMAL", {
      WHAT: "Give food to one animal.",
      ARGS: "$1 = enclosureNumber (integer) - where it lives.",
    }),
    row(
      "ZOO_LIST_KEEPERS",
      { WHAT: "List the staff.", WHEN_TO_USE: "someone asks who is feeding the animals today." },
      { tier: "deep" },
    ),
    row("ZOO_SELL_TICKETS", { WHAT: "Sell tickets at the café. 售票" }),
  ];
  await server.request("POST", "/api/directory", { rows });
  const find = async (q, more = "") =>
    (await server.get(`/api/directory/search?q=${encodeURIComponent(q)}${more}`)).rows.map(({ key }) => key);
  return { server, find };
}

test("words match by stem, inside identifiers and in every field, best first", async () => {
  const { find } = await zoo();
  expect(await find("feeding the animals")).toEqual(["ZOO_FEED_ANIMAL", "ZOO_LIST_KEEPERS"]);
  expect(await find("enclosure")).toEqual(["ZOO_FEED_ANIMAL"]);
  expect(await find("sellTicket", "&provider=zoo")).toEqual(["ZOO_SELL_TICKETS"]);
  expect(await find("CAFE")).toEqual(["ZOO_SELL_TICKETS"]);
  expect(await find("票")).toEqual(["ZOO_SELL_TICKETS"]);
  expect((await find("zoo_list_keepers"))[0]).toBe("ZOO_LIST_KEEPERS");
  expect(await find("feeding", "&tier=deep")).toEqual(["ZOO_LIST_KEEPERS"]);
  expect(await find("zoo", "&limit=2")).toHaveLength(2);
});

const search = (server, q, rest = "") => server.get(`/api/directory/search?q=${q}${rest}`);
const keysOf = (rows) => rows.map(({ key }) => key);
const numbered = (count, make) => Array.from({ length: count }, (_, at) => make(at + 1));

test("more names the next best rows, within the filters and the caller's scope", async () => {
  const server = await startServer();
  const rows = numbered(30, (n) =>
    row(`PEN_${n + 10}`, { WHAT: "Groom a llama." }, { provider: n % 3 === 0 ? "farm" : "zoo" }),
  );
  await server.request("POST", "/api/directory", { rows });
  const answer = await search(server, "llama");
  expect(keysOf(answer.rows)).toEqual(keysOf(rows.slice(0, 5)));
  expect(answer.more).toEqual(rows.slice(5, 25).map(({ key }) => ({ key, what: "Groom a llama." })));
  expect(keysOf((await search(server, "llama", "&limit=1")).more)).toEqual(keysOf(rows.slice(1, 5)));
  expect((await search(server, "llama", "&limit=28")).more).toHaveLength(2);
  expect(await search(server, "unicorn")).toMatchObject({ rows: [], more: [] });

  const farm = keysOf(rows.filter(({ provider }) => provider === "farm"));
  expect(keysOf((await search(server, "llama", "&provider=farm")).more)).toEqual(farm.slice(5));
  const result = await (await mint(server, "provider:farm")).result("DIR_SEARCH", { q: "llama" });
  expect(keysOf([...result.rows, ...result.more])).toEqual(farm);
});

test("a long answer loses the prose of its later rows first, from the last up", async () => {
  const server = await startServer();
  const prose = "Words that go on. ".repeat(25).trim();
  const head = "$1 = pen (string) - Which pen. $2 = diet (string, optional)";
  const ARGS = `${head} - ${prose} One of hay, fish. $3 = note (string, optional) - ${prose}`;
  const rows = numbered(4, (n) => row(`ZOO_${n}`, { WHAT: "Groom a llama.", ARGS }));
  await server.request("POST", "/api/directory", { rows });
  const argsOf = async (limit) =>
    (await search(server, "llama", `&limit=${limit}`)).rows.map(({ args }) => args);
  const brief = `${head} One of hay, fish. $3 = note (string, optional) DIR_GET has more.`;
  expect(await argsOf(5)).toEqual([ARGS, ARGS, ARGS, brief]);
  expect(await argsOf(6)).toEqual([ARGS, ARGS, ARGS, ARGS]);
});

test("a shortened hit keeps every required argument and its warning, however ARGS is written", async () => {
  const server = await startServer();
  const prose = "Words that go on. ".repeat(150).trim();
  const optional = `$1 = note (optional) - ${prose}`;
  const ways = [
    [`${optional} $2: pen`, "$2: pen Optional: note."],
    [`${optional} $2=pen`, "$2=pen Optional: note."],
    [`${optional}\n# $2 pen`, "$2 pen Optional: note."],
    [
      `$1 = pen (text, no default) - ${prose} $2 = note (optional)`,
      "$1 = pen (text, no default) Optional: note.",
    ],
    [`$1 = pen - It costs $5 a day. ${prose} $2 = note (optional)`, "$1 = pen Optional: note."],
    [`$1 = pen - Which. $2 = note - ${prose} (optional)`, "$1 = pen Optional: note."],
  ];
  const WHEN_TO_USE = `Deprecated. ${prose}`;
  for (const [at, [ARGS, kept]] of ways.entries()) {
    const provider = `zoo${at}`;
    // A long example takes the later rows past every milder cut.
    const labels = (key) => ({
      WHAT: "Groom a llama.",
      WHEN_TO_USE,
      ARGS,
      EX: `[${key}]${"hay ".repeat(400)}|a[/${key}]`,
    });
    const rows = numbered(5, (n) => row(`ZOO_${at}_${n}`, labels(`ZOO_${at}_${n}`), { provider }));
    await server.request("POST", "/api/directory", { rows });
    expect((await search(server, "llama", `&provider=${provider}`)).rows.at(-1), kept).toMatchObject({
      args: `${kept} DIR_GET has more.`,
      when_to_use: "Deprecated.",
      ex: "",
    });
  }
});

test("no kind of row takes the default answer past 1,200 tokens", async () => {
  const server = await startServer();
  const digests = (encoding) =>
    numbered(40, (n) => createHash("sha256").update(`${n}`).digest(encoding)).join(" ");
  const options = numbered(300, (n) => `$${n + 1} = option_${n} (integer, optional) - A setting.`).join(" ");
  const prose = (text) => ({ WHAT: text, WHEN_TO_USE: text, ARGS: `$1 = pen (string) - ${text}` });
  const kinds = {
    optional: { ARGS: `$1 = pen (string) - Which pen. ${options}` },
    required: { ARGS: options.replaceAll(", optional", "").replace("$2", "$1 = pen. $2") },
    choices: { ARGS: `$1 = pen (string) - Which. One of ${numbered(500, (n) => `zone-${n}`).join(", ")}.` },
    chinese: prose("为动物园里的每一只羊驼梳理毛发并记录饲养情况。".repeat(40)),
    hindi: prose("चिड़ियाघर के हर जानवर को खाना खिलाएँ। ".repeat(40)),
    finnish: prose("Harjaa eläintarhan jokainen laama ja kirjaa ruokintatiedot järjestelmään. ".repeat(30)),
    emoji: prose("🦙🦩🫎🪼".repeat(200)),
    hex: prose(digests("hex")),
    base: prose(digests("base64")),
  };
  for (const [provider, labels] of Object.entries(kinds)) {
    const rows = numbered(26, (n) => row(`LLAMA_${provider.toUpperCase()}_${n}`, labels, { provider }));
    await server.request("POST", "/api/directory", { rows });
    const answer = await server.dispatch({ key: "DIR_SEARCH", args: { q: "llama", provider } });
    expect(countTokens(JSON.stringify(answer)), provider).toBeLessThanOrEqual(1200);
    expect(JSON.stringify(answer), provider).not.toMatch(/\\ud[89ab]/);
    expect(answer.result.rows, provider).toHaveLength(5);
    expect(answer.result.more.length, provider).toBeGreaterThan(8);
  }
  const [first] = (await search(server, "llama", "&provider=optional")).rows;
  expect(first.args).toMatch(/^\$1 = pen \(string\) Optional: option_1, option_2, .*… DIR_GET has more\.$/);
});

test("stop words and query syntax find nothing and break nothing", async () => {
  const { find, server } = await zoo();
  for (const q of ["the of a", '"(* OR %_', "\0'; --", "constructor"]) expect(await find(q), q).toEqual([]);
  expect(await server.get("/api/directory/search")).toMatchObject({ error: "bad_arguments", argument: "q" });
});

test("a result has enough to choose and call the row", async () => {
  const { server } = await zoo();
  expect((await server.get("/api/directory/search?q=echo")).rows[0]).toEqual({
    key: "ECHO",
    what: expect.stringContaining("unchanged"),
    when_to_use: expect.stringContaining("check"),
    args: "$1 = text - any text.",
    ex: "[ECHO]hello[/ECHO]",
    effect: "read",
    test_state: "untested",
  });
});

test("search is current as soon as a write returns, and follows another server's writes", async () => {
  const { server, find } = await zoo();
  const other = await secondNode(server);
  const foundByOther = async () => (await other.get("/api/directory/search?q=penguin")).rows.length;
  expect([await find("penguin"), await foundByOther()]).toEqual([[], 0]);

  const added = await server.putRow(row("PARADE", { WHAT: "Walk the penguins." }));
  expect(await find("penguin")).toEqual(["PARADE"]);
  await expect.poll(foundByOther, { timeout: 10_000 }).toBe(1);

  const patch = (hash, fields) =>
    server.request("PATCH", "/api/directory/PARADE", { expected_hash: hash, ...fields });
  const edited = await patch(added.hash, { content: block({ WHAT: "Walk the llamas." }) });
  expect([await find("penguin"), await find("llama")]).toEqual([[], ["PARADE"]]);
  const disabled = await patch(edited.hash, { enabled: false });
  expect(await find("llama")).toEqual([]);
  await server.request("DELETE", "/api/directory/PARADE", { expected_hash: disabled.hash });
  await expect
    .poll(async () => (await other.dispatch({ key: "PARADE" })).error, { timeout: 10_000 })
    .toBe("unknown_key");
});
