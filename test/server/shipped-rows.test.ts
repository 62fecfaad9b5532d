import { expect, test } from "vitest";
import { startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";

async function allRows(server) {
  const { rows } = await server.get("/api/directory?brief=1");
  return Promise.all(rows.map(({ key }) => server.get(`/api/directory/${key}`)));
}

test("every shipped row has all five labels and three axes, and its example fits its arguments", async () => {
  const server = await startServer();
  const rows = await allRows(server);
  expect(rows.map(({ key }) => key)).toEqual(
    expect.arrayContaining([
      "ECHO",
      "D1_QUERY",
      "HTTP_FETCH",
      "LOCAL_EXEC",
      "STRIPE_BALANCE",
      "IMSG_SEND",
      "ROUTER",
    ]),
  );
  for (const { key, content, ontology, provider, tier } of rows) {
    expect(content.match(/^# [A-Z_]+(?=:)/gm), key).toEqual([
      "# WHAT",
      "# WHEN_TO_USE",
      "# ARGS",
      "# EX",
      "# TESTS",
      ...(key === "ROUTER" ? ["# TOOLS"] : []),
    ]);
    expect([ontology, provider, tier], key).not.toContain("general");
    const { runs } = await server.dispatch({ emit: /^# EX: (.*)$/m.exec(content)[1], shape: true });
    expect(runs, key).toMatchObject([{ ok: true, ran: false, key }]);
  }
});

test("STRIPE_BALANCE says which vault name to set, and sends nothing without it", async () => {
  const answer = await (await startServer()).dispatch({ key: "STRIPE_BALANCE" });
  expect(answer).toMatchObject({
    ok: false,
    ran: false,
    error: "unavailable",
    vault_names: ["STRIPE_SECRET_KEY"],
  });
  expect(answer.fix).toContain("grammar vault set STRIPE_SECRET_KEY --host api.stripe.com");
});

test("IMSG_SEND passes its text as an argument, never as script", async () => {
  const text = '-e" & (do shell script "id")';
  const { result } = await (await startServer()).dispatch({
    key: "IMSG_SEND",
    args: ["+15555550100", text],
    shape: true,
  });
  expect(result.argv.slice(-3)).toEqual(["--", "+15555550100", text]);
});

test("a restart refreshes the server's rows, keeps the owner's tier and enabled, and revives no deleted starter", async () => {
  const first = await startServer();
  const echo = await first.get("/api/directory/ECHO");
  await first.request("PATCH", "/api/directory/ECHO", {
    expected_hash: echo.hash,
    tier: "deep",
    enabled: false,
  });
  const stripe = await first.get("/api/directory/STRIPE_BALANCE");
  await first.request("DELETE", `/api/directory/STRIPE_BALANCE?expected_hash=${stripe.hash}`);
  await first.close();
  await runSql(
    first.storage,
    "update directory set content = '# WHAT: An older text.', hash = 'older' where key = 'ECHO'",
  );

  const second = await startServer(first.storage);
  expect(await second.get("/api/directory/ECHO")).toMatchObject({
    content: echo.content,
    tier: "deep",
    enabled: false,
  });
  expect(await second.dispatch({ key: "ECHO", body: "x" })).toMatchObject({ error: "disabled", ran: false });
  expect(await second.get("/api/directory/STRIPE_BALANCE")).toMatchObject({ error: "unknown_key" });
});

test("the server's own rows and prefixes cannot be taken, rewritten or deleted", async () => {
  const server = await startServer();
  const { hash } = await server.get("/api/directory/ECHO");
  const row = { type: "fn", target: "echo", content: "# WHAT: Mine." };
  const patchHash = (await server.get("/api/directory/DIR_PATCH")).hash;
  for (const answer of [
    await server.request("PUT", "/api/directory/DIR_MINE", row),
    await server.request("PUT", "/api/directory/ECHO", { ...row, expected_hash: hash }),
    await server.request("PATCH", "/api/directory/ECHO", { sensitive: true, expected_hash: hash }),
    await server.request("DELETE", "/api/directory/ECHO", { expected_hash: hash }),
    await server.request("PATCH", "/api/directory/DIR_PATCH", { enabled: false, expected_hash: patchHash }),
  ]) {
    expect(answer).toMatchObject({ error: "invalid_row" });
  }
  expect((await server.get("/api/directory/ECHO")).hash).toBe(hash);
});
