import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { envOf, runCli, serverAndCli, spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { freePort } from "../support/free-port.js";
import { block, startServer } from "../support/server.js";
import { newStorage, onPostgres, onWorkerd, temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const expectFailure = (run, words) =>
  expect(run).toMatchObject({ code: 1, stderr: expect.stringMatching(words) });

/** A server with a row, SEND, that posts its argument and a secret to a loopback API. */
async function withSendRow(settings) {
  const { server, grammar } = await serverAndCli(settings);
  const upstream = await startUpstream(({ url }, response) =>
    url.endsWith("broken") ? response.writeHead(500).end() : { done: true },
  );
  await server.setSecret("SHOP_KEY", "s3cret-value");
  await server.putRow({
    key: "SEND",
    type: "http",
    target: `POST ${upstream.url}/$1`,
    auth: "bearer:SHOP_KEY",
    content: block({ ARGS: "$1 = to - who gets it" }),
  });
  return { server, grammar, upstream };
}

test("tokens are minted, explained, listed and revoked", async () => {
  const { server, grammar } = await serverAndCli();
  const minted = await grammar(
    "token mint row:ECHO --scope row:LATER --ttl 90m --uses 5 --rate 9 --name trial".split(" "),
  );
  expect(minted).toMatchObject({
    stdout: expect.stringMatching(/^\S+\n$/),
    stderr: expect.stringMatching(/No row has the key LATER/),
  });
  const [token] = (await server.get("/api/tokens")).tokens;
  expect(token).toMatchObject({ scope: ["row:ECHO", "row:LATER"], uses: 5, rate: 9, name: "trial" });
  expect((Date.parse(token.expires_at) - Date.parse(token.created_at)) / 60_000).toBeCloseTo(90, 0);
  const env = { GRAMMAR_TOKEN: minted.stdout.trim() };
  expect((await grammar(["token", "self"], { env })).stdout).toMatch(/^scope +row:ECHO row:LATER$/m);
  expect((await grammar(["token", "list"])).stdout).toMatch(new RegExp(`^${token.id} +active .* trial`, "m"));
  await grammar(["token", "revoke", token.id]);
  expectFailure(await grammar(["call", "ECHO", "x"], { env }), /revoked/);
  expectFailure(await grammar(["token", "mint"]), /needs a scope/);
  expectFailure(await grammar(["token", "mint", "read", "--ttl", "soon"]), /such as 90m/);
});

describe("receipts", () => {
  test("a pending call is explained, shown, and approved or denied", async () => {
    const { server, grammar, upstream } = await withSendRow();
    const token = (await grammar(["token", "mint", "row:SEND", "--approve", "write"])).stdout.trim();
    const waiting = await grammar(["call", "SEND", "alice"], { env: { GRAMMAR_TOKEN: token } });
    expect(waiting).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringMatching(/^Pending: SEND has not run/),
    });
    const [, id] = /grammar receipt wait (\w+)/.exec(waiting.stderr);
    expect((await grammar(["receipt", id])).stdout).toMatch(/^request: [\s\S]*\/alice[\s\S]*receipt wait/m);
    expect(upstream.requests).toEqual([]);
    const asOwner = { env: { TERMINAL_KEY: server.ownerKey } };
    const approved = await grammar(["receipt", "approve", id], asOwner);
    expect(approved).toMatchObject({
      code: 0,
      json: { done: true },
      stderr: expect.stringContaining(`${upstream.url}/alice`),
    });
    expect(approved.stderr).not.toContain("s3cret");
    expectFailure(await grammar(["receipt", "approve", id]), /not waiting/);

    const hold = async (body) =>
      (await server.keyless.dispatch({ key: "SEND", body }, { authorization: `Bearer ${token}` })).receipt;
    expectFailure(
      await grammar(["receipt", "approve", await hold("broken")], asOwner),
      /upstream_error.*approved, but did not succeed/,
    );
    for (const scope of ["row:RECEIPT_APPROVE decide:act", "approver"]) {
      const env = { GRAMMAR_TOKEN: (await server.result("TOKEN_MINT", { scope })).token };
      const decided = await grammar(["receipt", "approve", await hold("carol")], { env });
      expect(decided).toMatchObject({ code: 0, stdout: "", stderr: expect.stringContaining("SEND ran") });
    }
    const unwanted = await hold("bob");
    await grammar(["receipt", "deny", unwanted, "--reason", "Not Bob."]);
    expect(await server.get(`/api/receipts/${unwanted}`)).toMatchObject({
      state: "denied",
      result: { reason: "Not Bob." },
    });
    expect(upstream.requests.map(({ url }) => url)).toEqual(["/alice", "/broken", "/carol", "/carol"]);
  });

  test("whoever approves is shown the characters that a terminal would not draw", async () => {
    const { server, grammar } = await serverAndCli();
    const agent = await mint(server, "row:OBJECT_MUTATE", { approve: "write" });
    const { receipt } = await agent.dispatch({
      key: "OBJECT_MUTATE",
      args: ["db:note", "new", "hi\u{e0041}\u200b\ufe01"],
    });
    const visible = String.raw`hi\u{e0041}\u{200b}\u{fe01}`;
    expect((await grammar(["receipt", receipt])).stdout.split("request: ")[1]).toContain(visible);
    const asOwner = { env: { TERMINAL_KEY: server.ownerKey } };
    expect((await grammar(["receipt", "approve", receipt], asOwner)).stderr).toContain(visible);
  });

  test("a result that is missing is not read as null, and nothing is pruned by a day that does not exist", async () => {
    const { server, grammar } = await serverAndCli();
    const agent = await mint(server, "row:OBJECT_MUTATE", { approve: "write" });
    const held = await agent.dispatch({ key: "OBJECT_MUTATE", args: ["db:note", "new", "hi"] });
    expectFailure(await grammar(["receipt", "read", held.receipt]), /no result to print: it is pending/);
    const { receipt } = await server.dispatch({ key: "ECHO", body: "kept" });
    const env = { GRAMMAR_TOKEN: (await server.result("TOKEN_MINT", { scope: "viewer" })).token };
    expectFailure(await grammar(["receipt", "read", receipt], { env }), /only its caller/);
    for (const day of ["2999-02-31", "2999-04-31T10:00"])
      expectFailure(await grammar(["audit", "prune", "--before", day]), /write a date or time/);
    expect((await grammar(["receipt", "read", receipt])).stdout).toBe("kept\n");
    await grammar(["audit", "prune", "--before", "2999-01-01"]);
    expectFailure(await grammar(["receipt", "read", receipt]), /has been pruned/);
  });

  test("are filtered, and replayed with a link back", async () => {
    const { server, grammar } = await serverAndCli();
    const holder = await mint(server, "row:ECHO");
    const { receipt } = await holder.dispatch({ key: "ECHO", body: "needle" });
    const refused = await holder.dispatch({ key: "VAULT_LIST" });
    const found = async (...flags) =>
      (await grammar(["receipt", "list", "--json", ...flags])).json.receipts.map(({ id }) => id);
    expect(await found("--search", "needle")).toEqual([receipt]);
    expect(await found("--outcome", "denied")).toEqual([refused.receipt]);
    expect(await found("--actor", holder.id, "--since", "1d")).toEqual([refused.receipt, receipt]);
    for (const flags of [
      ["--until", "1d"],
      ["--since", "2999-01-01"],
      ["--task", "none"],
    ])
      expect(await found(...flags)).toEqual([]);
    const replayed = await grammar(["receipt", "replay", receipt]);
    expect(replayed).toMatchObject({
      stdout: "needle\n",
      stderr: expect.stringMatching(/row is the same, and the result is the same/),
    });
    expect((await grammar(["receipt", /inv_\w+/.exec(replayed.stderr)[0]])).stdout).toMatch(
      new RegExp(`^replay_of +${receipt}$`, "m"),
    );
  });

  test("verify needs no key, and checks the signature itself", async () => {
    const server = await startServer();
    const { receipt } = await server.dispatch({ key: "ECHO", body: "x" });
    const signed = await server.get(`/api/receipts/${receipt}/verify`);
    const verify = ({ url }, ...words) =>
      runCli(["receipt", "verify", ...words], { env: { GRAMMAR_URL: url } });
    expect(await verify(server, receipt, "--public-key", signed.public_key)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(signed.entry_hash),
    });
    expectFailure(await verify(server, receipt, "--public-key", "0".repeat(64)), /another key/);
    expectFailure(
      await verify(await startUpstream(() => ({ ...signed, state: "failed" })), receipt),
      /match its signature/,
    );
    expectFailure(await verify(await startUpstream(() => signed), "inv_other"), /another receipt/);
  });
});

test("open prints a link that works once, and needs a running server", async () => {
  const { grammar } = await serverAndCli();
  const link = (await grammar(["open", "--print"])).stdout.trim();
  const cookie = async () => (await fetch(link, { method: "POST" })).headers.has("set-cookie");
  expect([await cookie(), await cookie()]).toEqual([true, false]);
  const data = temporaryFolder();
  expectFailure(await runCli(["open", "--data", data]), /No server is running[\s\S]*grammar serve/);
  expect(readdirSync(data)).toEqual([]);
});

describe("rotation", () => {
  const publicKeyOf = async (server) =>
    (await server.get("/api/work/audit/checkpoint")).checkpoint.public_key;

  async function expectSecretWorks(client, upstream) {
    await client.result("SEND", "x");
    expect(upstream.requests.pop().headers.authorization).toBe("Bearer s3cret-value");
  }

  test("of the owner key refuses the old one, and keeps tokens, secrets and the public key", async () => {
    const { server, grammar, upstream } = await withSendRow();
    const [holder, publicKey] = [await mint(server, "row:SEND"), await publicKeyOf(server)];
    const rotated = await grammar(["key", "rotate"]);
    expect(rotated.stderr).toMatch(/^Next: /m);
    expect((await grammar(["key"])).stdout).toBe(rotated.stdout);
    expect((await server.get("/api/vault")).error).toBe("unauthorized");
    expect(await publicKeyOf(clientOf(server.url, { "x-terminal-key": rotated.stdout.trim() }))).toBe(
      publicKey,
    );
    await expectSecretWorks(holder, upstream);
    await server.close();
    expectFailure(await grammar(["key", "rotate"], { env: { TERMINAL_KEY: rotated.stdout } }), /unset it/);
  });

  test("of the vault key refuses the old one, and keeps tokens, secrets and the public key", async () => {
    const { server, grammar, upstream } = await withSendRow();
    const [holder, publicKey] = [await mint(server, "row:SEND"), await publicKeyOf(server)];
    const oldKey = readFileSync(join(server.storage.data, "vault.key"), "utf8").trim();
    expect((await grammar(["vault", "rotate"])).stdout).toMatch(/1 secret [\s\S]*Back up vault.key/);
    await expectSecretWorks(holder, upstream);
    await server.close();
    await expect(startServer({ ...server.storage, vaultKey: oldKey })).rejects.toThrow(/not the one/);
    const restarted = await startServer(server.storage);
    await expectSecretWorks(restarted, upstream);
    expect(await publicKeyOf(restarted)).toBe(publicKey);
  });

  test("of the vault key keeps each former key, so that an earlier backup still restores", async () => {
    const { server, grammar, upstream } = await withSendRow();
    const backup = join(temporaryFolder(), "monday.backup");
    await grammar(["backup", backup]);
    await server.result("VAULT_KEY_ROTATE");
    await server.result("VAULT_KEY_ROTATE");
    const { data } = server.storage;
    const kept = readdirSync(data).filter((name) => name.startsWith("vault.key.until-"));
    expect(kept).toHaveLength(2);
    const vaultKey = readFileSync(join(data, kept.sort()[0]), "utf8").trim();
    const target = { data: temporaryFolder() };
    const restored = await runCli(["restore", backup], {
      env: { ...envOf(target), GRAMMAR_VAULT_KEY: vaultKey },
    });
    expect(restored.code, restored.stderr).toBe(0);
    await expectSecretWorks(await startServer({ ...target, vaultKey }), upstream);
  });

  test("of the vault key, cut short, is finished at the next start", async () => {
    const { server, upstream } = await withSendRow();
    await server.close();
    const file = join(server.storage.data, "vault.key");
    renameSync(file, `${file}.old`);
    writeFileSync(file, "the-new-key");
    await (await startServer(server.storage)).close();
    expect(existsSync(`${file}.old`)).toBe(false);
    await expectSecretWorks(await startServer(server.storage), upstream);
  });

  test("of a vault key in a variable takes GRAMMAR_OLD_VAULT_KEY, once", async () => {
    const { server, grammar, upstream } = await withSendRow({ vaultKey: "the-first-key" });
    expectFailure(await grammar(["vault", "rotate"]), onWorkerd ? /--rotate vault/ : /GRAMMAR_OLD_VAULT_KEY/);
    await server.close();
    const env = { GRAMMAR_VAULT_KEY: "the-second-key" };
    const { storage } = server;
    await expect(spawnServer([], { storage, env })).rejects.toThrow(/not the one/);
    const { child } = await spawnServer([], {
      storage,
      env: { ...env, GRAMMAR_OLD_VAULT_KEY: "the-first-key" },
    });
    child.kill("SIGKILL");
    await once(child, "exit");
    await expectSecretWorks(await startServer({ ...server.storage, vaultKey: "the-second-key" }), upstream);
  });
});

test("a command that names another database does not reach the folder's running server", async () => {
  const server = await startServer();
  const { data } = server.storage;
  const other = onPostgres
    ? (await newStorage()).databaseUrl
    : `postgres://127.0.0.1:${await freePort()}/none`;
  const elsewhere = await runCli(["call", "ECHO", "x", "--data", data, "--database-url", other]);
  if (onPostgres) expect(elsewhere.code).toBe(0);
  else expectFailure(elsewhere, /PostgreSQL cannot be used/);
  expect((await server.get("/api/receipts")).total).toBe(0);
  // Only a running server gives a link.
  for (const env of [envOf(server.storage), envOf({ data })])
    expect((await runCli(["open"], { env })).stdout).toContain(server.url);
  expect(readFileSync(join(data, "server.json"), "utf8")).not.toContain("postgres");
});

test("a time with no zone is the user's, whatever the server's zone", async () => {
  const { server, grammar } = await serverAndCli();
  const { receipt } = await server.dispatch({ key: "ECHO", body: "hi" });
  const anHourAgo = new Date(Date.now() - 3_600_000);
  for (const timeZone of ["Pacific/Kiritimati", "Pacific/Pago_Pago"]) {
    const [since, until] = [anHourAgo, new Date(Date.now() + 3_600_000)].map((time) =>
      time.toLocaleString("sv", { timeZone }).replace(" ", "T"),
    );
    const listed = await grammar(["receipt", "list", "--since", since, "--until", until], {
      env: { TZ: timeZone },
    });
    expect(listed.stdout, timeZone).toContain(receipt);
  }
});
