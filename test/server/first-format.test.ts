import { join } from "node:path";
import { expect, test } from "vitest";
import { FORMAT } from "../../src/kernel/store/migrate.js";
import { markdownOf } from "../support/articles.js";
import { envOf, runCli } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { startServer } from "../support/server.js";
import { newStorage, onPostgres, runSql, temporaryFolder } from "../support/storage.js";
import { storedFormat } from "../support/stored-format.js";
import { startUpstream } from "../support/upstream.js";
import { leaseAs } from "../support/work.js";

const { facts, withKeys, unpack, expectChainVerifies } = storedFormat("first-format");

async function expectWhole(storage) {
  const server = await startServer(storage);
  const holder = (token) => clientOf(server.url, { authorization: `Bearer ${token}` });
  expect(await server.result("SAY_AGAIN", ["twice"])).toBe("twice");

  // The upstream that the row was made with is gone.
  const upstream = await startUpstream();
  const [weather] = await runSql(storage, "select type, auth, content from directory where key = 'WEATHER'");
  await server.putRow({ ...weather, key: "WEATHER_NOW", target: `GET ${upstream.url}/weather` });
  await server.result("WEATHER_NOW", []);
  expect(upstream.requests[0].headers.authorization).toBe(`Bearer ${facts.secret}`);

  expect(await holder(facts.token).result("ECHO", ["still"])).toBe("still");
  expect((await holder(facts.token).dispatch({ key: "SAY_AGAIN", args: ["x"] })).error).toBe(
    "scope_mismatch",
  );
  expect((await holder(facts.revoked_token).dispatch({ key: "ECHO", args: ["x"] })).error).toBe("revoked");
  expect(JSON.stringify(await server.result("RECEIPT_READ", [facts.receipt]))).toContain(
    JSON.stringify(facts.text),
  );

  expect((await server.result("OBJECT_READ", ["db:plan.md"])).content).toBe("First, the docs.");
  expect((await server.result("OBJECT_READ", ["db:plan.md", 1])).content).toBe("First, the tests.");
  expect((await server.get("/api/work/task/done")).task.state).toBe("completed");
  expect((await leaseAs(server)).id).toBe("next");
  expect(await markdownOf(server, "restarting")).toBe(facts.markdown);
  expect((await server.get(`/api/blocks/block/${facts.block_id}/comments`)).comments).toMatchObject([
    { body: "Which logs?" },
  ]);

  await expectChainVerifies(server);
}

test.skipIf(onPostgres)("a data folder of the first format opens whole", () => expectWhole(unpack()));

test("a backup of the first format leaves it as it is, and is migrated as it is restored", async () => {
  const [old, target] = [unpack(), withKeys(await newStorage())];
  const file = join(temporaryFolder(), "first.backup");
  expect((await runCli(["backup", file, "--json"], { env: envOf(old) })).json).toMatchObject({
    ok: true,
    format: 6,
  });
  expect(await runSql(old, "select * from migrations")).toHaveLength(6);
  const restored = await runCli(["restore", file], { env: envOf(target) });
  expect(restored.stdout, restored.stderr).toContain(`migrated from format 6 to ${FORMAT}`);
  expect(await runSql(target, "select * from migrations")).toHaveLength(FORMAT);
  await expectWhole(target);
});
