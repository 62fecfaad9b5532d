import { expect, test } from "vitest";
import { serverAndCli } from "../support/cli.js";
import { block } from "../support/server.js";
import { mint } from "../support/tokens.js";

test("searches that found nothing, or led that caller to no call, are listed for the owner", async () => {
  const { server, grammar } = await serverAndCli();
  const [idle, busy] = [await mint(server, "row:ECHO"), await mint(server, "row:ECHO")];
  const search = (client, q) => client.result("DIR_SEARCH", { q, limit: 1 });
  await search(idle, "Wqpfjx  zrrtk");
  await busy.result("DISPATCH_READ", { key: "DIR_SEARCH", args: "wqpfjx zrrtk" });
  await server.get("/api/directory/search?q=kdjfhgq");
  await search(idle, "echo");
  await search(busy, "echo");
  await busy.result("DISPATCH", { key: "ECHO", args: { text: "hello" } });

  const nothing = { query: "wqpfjx zrrtk", count: 2, empty: 2, actors: [busy.id, idle.id], offered: [] };
  expect(await server.result("DIR_MISSES", { wait: 0 })).toMatchObject({
    searches: 4,
    misses: [nothing, { query: "echo", count: 1, empty: 0, actors: [idle.id], offered: ["ECHO"] }],
  });
  expect((await server.result("DIR_MISSES", { wait: 600 })).misses).toMatchObject([nothing]);
  expect((await grammar(["search", "--missed"])).stdout).toContain("wqpfjx zrrtk (2 times)");
  expect(await (await mint(server, "act")).dispatch({ key: "DIR_MISSES" })).toMatchObject({
    error: "scope_mismatch",
  });
});

test("a row under more is shown by the command, and counts as offered", async () => {
  const { server, grammar } = await serverAndCli();
  const content = block({ WHAT: "Groom a llama." });
  const rows = ["ZOO_A", "ZOO_B"].map((key) => ({ key, type: "fn", target: "echo", content }));
  await server.request("POST", "/api/directory", { rows });
  const { stdout } = await grammar(["search", "llama", "--limit", "1"]);
  expect(stdout).toMatch(/^ZOO_A \(.*\nMore, .*\n +ZOO_B: Groom a llama\.\n$/s);

  const missed = async () => (await server.result("DIR_MISSES", { wait: 0 })).misses;
  await server.result("DIR_SEARCH", { q: "llama", limit: 1 });
  expect(await missed()).toMatchObject([{ offered: ["ZOO_A", "ZOO_B"] }]);
  await server.dispatch({ key: "ZOO_B", body: "hello" });
  expect(await missed()).toEqual([]);
});
