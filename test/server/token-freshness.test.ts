import { expect, test } from "vitest";
import { clientOf } from "../support/client.js";
import { startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";

test.for([
  ["this server", (server, id) => server.result("TOKEN_REVOKE", id)],
  ["another process", ({ storage }) => runSql(storage, "update tokens set revoked_at = created_at")],
])("a token in steady use is refused as soon as %s revokes it", async ([, revoke]) => {
  const server = await startServer();
  const { id, headers } = await mint(server, "row:ECHO");
  const call = () => clientOf(server.url, headers).dispatch({ key: "ECHO", body: "hi" });
  expect([await call(), await call()]).toMatchObject([{ ok: true }, { ok: true }]);
  await revoke(server, id);
  expect(await call()).toMatchObject({ error: "revoked" });
});
