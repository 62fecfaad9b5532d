import { expect, test } from "vitest";
import { block, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";
import { hashOf, objectsOf } from "../support/workspace.js";

const row = (key, WHAT) => ({
  key,
  type: "http",
  target: "GET http://127.0.0.1:1/",
  content: block({ WHAT }),
});

test("each write of a row is a version with its author and receipt, by every path", async () => {
  const server = await startServer();
  const agent = await mint(server, "act row:DIR_PUT row:DIR_PATCH");
  const { history, read, patch } = objectsOf(server);
  const expected = [];
  const write = async (client, key, args) => {
    const answer = await client.dispatch({ key, args });
    expect(answer.ok, answer.http.text).toBe(true);
    const { hash = null } = await server.get("/api/directory/SHOP");
    expected.unshift({ hash, actor: client.id ?? "owner", receipt: answer.receipt, outside: false });
    return hash;
  };
  const merge = (rows) => ({ source: "file", rows, keys: rows.map(({ key }) => key), overwrite: true });
  let hash = await write(agent, "DIR_PUT", row("SHOP", "One."));
  hash = await write(agent, "DIR_PATCH", { key: "SHOP", expected_hash: hash, tier: "deep" });
  hash = await write(server, "DIR_PATCH", { key: "SHOP", expected_hash: hash, tier: "standard" });
  hash = await write(server, "DIR_IMPORT", { rows: [{ ...row("SHOP", "Two."), expected_hash: hash }] });
  hash = await write(server, "OBJECT_PATCH", ["row:SHOP", hash, "Two.", "Three."]);
  await write(server, "DIR_DELETE", ["SHOP", hash]);
  await write(server, "DIR_MERGE", merge([row("SHOP", "Four.")]));
  await write(server, "DIR_MERGE", merge([]));
  hash = await write(server, "DIR_PUT", row("SHOP", "Five."));

  await server.putRow({ key: "ERRAND", type: "flow", content: block({}, "SHOP:") });
  await write(server, "DIR_PATCH", { key: "SHOP", expected_hash: hash, effect: "destructive" });
  expect(await history("row:ERRAND")).toMatchObject([{ receipt: expected[0].receipt }, { actor: "owner" }]);

  // Neither a refused write nor one that changes nothing is a version.
  expect(await patch("row:SHOP", "old", "Five.", "Six.")).toMatchObject({ error: "STALE" });
  await server.result("DIR_PATCH", { key: "SHOP", expected_hash: expected[0].hash });
  const versions = await history("row:SHOP");
  expect(versions).toMatchObject(expected);
  for (const { version, hash } of versions.filter(({ deleted }) => !deleted))
    expect(hashOf((await read("row:SHOP", version)).result.content)).toBe(hash);
  expect(await history("row:ECHO")).toMatchObject([{ actor: "server" }]);
});

test("writers of one row by different paths do not block each other for good", async () => {
  const server = await startServer();
  await server.putRow(row("SHOP", "Zero."));
  let written = 1;
  for (let round = 0; round < 8; round++) {
    const { current_hash, content } = await server.result("OBJECT_READ", ["row:SHOP"]);
    const answers = await Promise.all([
      server.dispatch({
        key: "DIR_PATCH",
        args: { key: "SHOP", expected_hash: current_hash, timeout_ms: 1000 + round },
      }),
      server.dispatch({
        key: "OBJECT_MUTATE",
        args: ["row:SHOP", current_hash, content.replace("WHAT: ", "WHAT: A ")],
      }),
    ]);
    expect(answers.map(({ error = "ok" }) => error).sort()).toEqual(["STALE", "ok"]);
    written++;
  }
  expect(await objectsOf(server).history("row:SHOP")).toHaveLength(written);
});
