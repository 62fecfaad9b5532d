import { expect, test } from "vitest";
import { block, secondNode, startServer } from "../support/server.js";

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

test("a long answer loses only the prose of optional arguments, from its last row up", async () => {
  const server = await startServer();
  const prose = "Words that go on. ".repeat(45).trim();
  const head = "$1 = pen (string) - Which pen. $2 = diet (string, optional)";
  const ARGS = `${head} - ${prose} One of hay, fish. $3 = note (string, optional) - ${prose}`;
  const rows = ["ZOO_A", "ZOO_B", "ZOO_C"].map((key) => row(key, { WHAT: "Groom a llama.", ARGS }));
  await server.request("POST", "/api/directory", { rows });
  const argsOf = async (limit) =>
    (await server.get(`/api/directory/search?q=llama&limit=${limit}`)).rows.map(({ args }) => args);
  const brief = `${head} One of hay, fish. $3 = note (string, optional) DIR_GET describes the optional arguments.`;
  expect(await argsOf(1)).toEqual([ARGS]);
  expect(await argsOf(3)).toEqual([ARGS, ARGS, brief]);
  expect(await argsOf(5)).toEqual([ARGS, ARGS, ARGS]);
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
