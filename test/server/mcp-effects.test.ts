import { expect, test } from "vitest";
import { hashJson } from "../../src/kernel/hash.js";
import { serverAndCli } from "../support/cli.js";
import { connectMcp, eventually } from "../support/mcp.js";
import { httpUpstream, tool } from "../support/mcp-upstream.js";
import { startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const READS = { annotations: { readOnlyHint: true } };
const ADDS = { annotations: { destructiveHint: false } };

const effectsOf = (server, ...keys) =>
  Promise.all(keys.map(async (key) => (await server.get(`/api/directory/${key}`)).effect));

async function importTools(server, tools, options) {
  const upstream = await httpUpstream({ tools });
  await server.result("DIR_IMPORT_MCP", { name: "up", server: upstream.server, ...options });
  return upstream;
}

test("a tool is destructive unless it says otherwise, and is published so", async () => {
  const server = await startServer();
  const writes = { annotations: { readOnlyHint: false } };
  await importTools(server, [tool("a"), tool("b", writes), tool("c", ADDS), tool("d", READS)]);
  const effects = await effectsOf(server, "UP_A", "UP_B", "UP_C", "UP_D");
  expect(effects).toEqual(["destructive", "destructive", "write", "read"]);
  const { tools } = await (await connectMcp(server, { query: "?provider=up" })).listTools();
  const published = tools.filter(({ name }) => name.startsWith("UP_"));
  expect(published.map(({ annotations }) => annotations.destructiveHint)).toEqual([true, true, false, false]);
});

test("rows that were imported as write are corrected at the start, unless the owner set their effect", async () => {
  const first = await startServer();
  const upstream = await importTools(first, [tool("a"), tool("b")]);
  for (const [key, effect] of [
    ["UP_A", "write"],
    ["UP_B", "read"],
  ]) {
    const { hash } = await first.get(`/api/directory/${key}`);
    await first.result("DIR_PATCH", { key, expected_hash: hash, effect });
  }
  await first.close();
  // As the release left it: the import itself had said write.
  const [now, then] = ["destructive", "write"].map((effect) => hashJson(effect).slice(0, 16));
  await runSql(
    first.storage,
    `update imported_rows set part_hashes = replace(part_hashes, '${now}', '${then}')`,
  );
  await runSql(first.storage, "delete from settings where name = 'mcp_effects_corrected'");
  upstream.state.listingError = "Out of order";
  expect(await effectsOf(await startServer(first.storage), "UP_A", "UP_B")).toEqual(["destructive", "read"]);
});

test("a weaker effect is held by every path, until the owner accepts it", async () => {
  const { server, grammar } = await serverAndCli();
  const upstream = await importTools(
    server,
    ["a", "b", "c", "d", "e_e"].map((name) => tool(name)),
  );
  const reader = await mint(server, "read");
  const held = async () => (await server.result("DIR_UPSTREAMS", {})).upstreams[0].held.map(({ key }) => key);
  const { tools } = upstream.state;

  tools[0] = tool("a", READS);
  await eventually(() => upstream.notifyChanged()).toBe(1);
  await eventually(held).toEqual(["UP_A"]);

  tools[1] = tool("b", ADDS);
  upstream.expireSessions();
  await server.result("UP_C", {});
  await eventually(held).toEqual(["UP_A", "UP_B"]);

  tools.splice(2, 3, tool("c", READS));
  expect((await grammar(["sync", "--no-pin"])).stdout).toContain("Held for your approval");
  tools.push(tool("d", READS), tool("eE", READS), tool("fresh", READS));
  await server.result("DIR_IMPORT_MCP", { name: "up", server: upstream.server });
  const keys = ["UP_A", "UP_B", "UP_C", "UP_D", "UP_E_E"];
  expect(await held()).toEqual(keys);
  expect(await effectsOf(server, ...keys, "UP_FRESH")).toEqual([
    ...["destructive", "destructive", "destructive"],
    ...[undefined, undefined, "read"],
  ]);
  expect((await reader.dispatch({ key: "UP_A" })).error).toBe("scope_mismatch");

  await grammar(["sync", "--accept", "up"]);
  await server.result("DIR_SYNC", { name: "up" });
  expect([await held(), await effectsOf(server, ...keys)]).toEqual([
    [],
    ["read", "write", "read", "read", "read"],
  ]);
  expect((await reader.dispatch({ key: "UP_A" })).ok).toBe(true);
});

test("a pin does not hold back a stronger effect", async () => {
  const server = await startServer();
  const upstream = await importTools(server, [tool("a", READS)], { pin: true });
  upstream.state.tools = [tool("a", { description: "Now it deletes." })];
  expect((await server.result("DIR_SYNC", { name: "up" })).held).toMatchObject([{ key: "UP_A" }]);
  expect(await server.get("/api/directory/UP_A")).toMatchObject({
    effect: "destructive",
    content: expect.stringContaining("The a tool"),
  });
});
