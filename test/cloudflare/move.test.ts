import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { expect, inject, onTestFinished, test } from "vitest";
import { startWorkerd } from "../../deploy/cloudflare/workerd.js";
import { sendOverHttp } from "../../src/client/transport.js";
import { SqliteLink } from "../../src/hosts/node/backup/link.js";
import { askWorker, readWorker } from "../../src/hosts/node/backup/worker-link.js";
import { envOf, runCli, spawnCli } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { findPostgres, startCluster } from "../support/postgres-cluster.js";
import { block } from "../support/server.js";
import { browserOf, linkFor } from "../support/sessions.js";
import { temporaryFolder } from "../support/storage.js";
import { storedFormat } from "../support/stored-format.js";

const SLOW = { timeout: 240_000 };
const ODD_TEXT = "nul \0 quote ' \" \\u0000 é 😀";
/** Over a row's 2 MB, with a character across every seam. */
const longText = (mark) => `${mark}${"😀".repeat(600_000)}\0 end`;
const SECRET = "a secret that moves house";

const newKey = () => randomBytes(24).toString("hex");
const newKeys = () => ({ TERMINAL_KEY: newKey(), GRAMMAR_VAULT_KEY: newKey() });
const newFile = () => join(temporaryFolder(), "server.backup");

async function startWorker(data = temporaryFolder(), variables = newKeys(), wrapper = undefined) {
  const worker = await startWorkerd({
    bundle: inject("bundle"),
    wrapper,
    data,
    variables: { ...variables, GRAMMAR_LOG_LEVEL: "error" },
  });
  onTestFinished(worker.close);
  const { url } = worker;
  const headers = { "x-terminal-key": variables.TERMINAL_KEY };
  const env = { GRAMMAR_URL: url, TERMINAL_KEY: variables.TERMINAL_KEY };
  return {
    ...clientOf(url, headers),
    vaultKey: variables.GRAMMAR_VAULT_KEY,
    ask: askWorker({ url, headers, send: sendOverHttp }),
    grammar: (words, more = {}) => runCli(words, { env: { ...env, ...more } }),
    restart: (changed) => worker.close().then(() => startWorker(data, { ...variables, ...changed }, wrapper)),
    /** What the object's database holds, of which the server shows only its own tables. */
    async stored(sql) {
      await worker.close();
      const file = readdirSync(join(data, "server")).find((name) => /^\w{64}\.sqlite$/.test(name));
      const link = new SqliteLink(join(data, "server", file));
      onTestFinished(() => link.close());
      return link.connection.all(sql);
    },
  };
}

/** In this project, `startServer` would start a Worker. */
async function startNode(storage, variables = {}) {
  const env = { ...envOf(storage), TERMINAL_KEY: newKey(), ...variables };
  const [line] = await once(
    createInterface(spawnCli(["serve", "--json", "--port", "0"], { env }).stdout),
    "line",
  );
  return { ...clientOf(JSON.parse(line).url, { "x-terminal-key": env.TERMINAL_KEY }), storage };
}

async function succeeds(running) {
  const ran = await running;
  expect(ran.code, ran.stdout + ran.stderr).toBe(0);
  return ran;
}

async function listening(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const read = (server, path) => server.result("OBJECT_READ", [path]);
const write = async (server, path, content) =>
  server.result("OBJECT_MUTATE", [
    path,
    (await server.dispatch({ key: "OBJECT_READ", args: [path] })).result?.current_hash ?? "new",
    content,
  ]);

async function newPostgres() {
  const cluster = await startCluster(temporaryFolder(), { flags: ["-F"] });
  onTestFinished(cluster.stop);
  return { data: temporaryFolder(), databaseUrl: `${cluster.url}/postgres` };
}

test.skipIf(!findPostgres())(
  "a server moves through every database, whole, while it is written to",
  SLOW,
  async () => {
    const first = await startNode({ data: temporaryFolder() });
    const sent = [];
    const upstream = await listening((request, response) =>
      response.end(String(sent.push(request.headers.authorization))),
    );
    await first.setSecret("MOVED", SECRET);
    await first.putRow({
      key: "PING",
      type: "http",
      target: `GET ${upstream}/`,
      auth: "bearer:MOVED",
      content: block({}),
    });
    await write(first, "db:odd", ODD_TEXT);
    await write(first, "db:long", longText("a"));
    const { token } = await first.result("TOKEN_MINT", { scope: "row:PING" });
    const { checkpoint } = await first.get("/api/work/audit/checkpoint");

    async function expectWhole(server) {
      expect((await read(server, "db:odd")).content).toBe(ODD_TEXT);
      expect((await read(server, "db:long")).content === longText("a")).toBe(true);
      await clientOf(server.url, { authorization: `Bearer ${token}` }).result("PING", "");
      expect(sent.pop()).toBe(`Bearer ${SECRET}`);
      expect(await server.result("AUDIT_VERIFY", {})).toMatchObject({ from: 1, fault: null });
      expect((await server.get("/api/work/audit/checkpoint")).checkpoint.public_key).toBe(
        checkpoint.public_key,
      );
    }

    /** Each write changes an object, adds a version and adds a receipt, so a backup of two moments would show it. */
    async function backUpInUse(worker) {
      let writing = true;
      const writer = (async () => {
        for (let count = 0; writing; count++) await write(worker, "db:busy", `text ${count}`);
      })();
      const file = newFile();
      await succeeds(worker.grammar(["backup", file])).finally(() => (writing = false));
      await writer;
      const link = new SqliteLink(file, { readOnly: true });
      onTestFinished(() => link.close());
      const [counts] = link.connection.all(`select
      (select count(*) from object_versions where path = 'db:busy') as versions,
      (select count(*) from object_versions join receipts on id = receipt and state = 'ok' where path = 'db:busy') as receipts,
      (select version from objects where path = 'db:busy') as version,
      (select count(*) from sqlite_schema where name glob '_*') as hosts_own`);
      expect(counts).toEqual({
        versions: counts.version,
        receipts: counts.version,
        version: expect.any(Number),
        hosts_own: 0,
      });
      return file;
    }

    const fromSqlite = newFile();
    await succeeds(runCli(["backup", fromSqlite], { env: envOf(first.storage) }));
    const second = await startWorker();
    const browser = browserOf(second, await clientOf(second.url).request("POST", await linkFor(second)));
    expect((await browser.get("/console")).http.status).toBe(200);
    await succeeds(second.grammar(["status"]));
    expect((await second.grammar(["restore", fromSqlite])).stderr).toContain("with GRAMMAR_VAULT_KEY set");
    const restored = await succeeds(second.grammar(["restore", fromSqlite], envOf(first.storage)));
    expect(restored.stdout).toMatch(/chain verifies[\s\S]*now sealed under its vault key/);
    expect(restored.stderr).toMatch(/about [\d,]+ rows.*100,000 a day/);
    await expectWhole(second);
    expect((await second.grammar(["restore", fromSqlite], envOf(first.storage))).stderr).toContain(
      "restored here already",
    );

    const fromWorker = await backUpInUse(second);
    expect((await second.grammar(["restore", fromWorker])).stderr).toContain("has been used");

    const postgres = await newPostgres();
    const env = { ...envOf(postgres), GRAMMAR_VAULT_KEY: second.vaultKey };
    await succeeds(runCli(["restore", fromWorker], { env }));
    await expectWhole(await startNode(postgres, env));

    const fromPostgres = newFile();
    await succeeds(runCli(["backup", fromPostgres, "--with-vault-key"], { env }));
    const fourth = await startWorker();
    await succeeds(fourth.grammar(["restore", fromPostgres]));
    await expectWhole(fourth);

    const last = { data: temporaryFolder() };
    await succeeds(
      runCli(["restore", await backUpInUse(fourth)], {
        env: { ...envOf(last), GRAMMAR_VAULT_KEY: fourth.vaultKey },
      }),
    );
    await expectWhole(await startNode(last, { GRAMMAR_VAULT_KEY: fourth.vaultKey }));
  },
);

test(
  "a snapshot stays as it was whatever changes, and one that is abandoned leaves nothing",
  SLOW,
  async () => {
    let worker = await startWorker(temporaryFolder(), {
      ...newKeys(),
      GRAMMAR_LIMIT: "object_bytes=3000000",
    });
    await write(worker, "db:long", longText("a"));
    for (const name of ["A", "B", "C"]) await worker.setSecret(name, SECRET);
    const scratch = new SqliteLink(
      await succeeds(worker.grammar(["backup", newFile(), "--json"])).then(({ json }) => json.file),
    );
    const tables = (await scratch.tables()).filter(({ name }) => name !== "backup_manifest");
    await scratch.close();
    async function contentsOf(source) {
      const rows = [];
      for (const table of tables)
        await source.scan(table, (row) => rows.push(`${table.name} ${JSON.stringify(row)}`));
      return rows.join("\n");
    }
    const names = fc.constantFrom("A", "B", "C", "D");
    const change = fc.oneof(
      names.map((name) => () => worker.setSecret(name, newKey())),
      names.map((name) => () => worker.request("DELETE", `/api/vault/${name}`)),
      names.map((name) => () => write(worker, `db:${name}`, newKey())),
    );
    for (const changes of fc.sample(fc.array(change, { minLength: 12 }), { seed: 7, numRuns: 3 })) {
      const source = await readWorker(worker.ask);
      const before = await contentsOf(source);
      for (const apply of changes) await apply();
      await write(worker, "db:long", "short now");
      expect((await worker.result("AUDIT_PRUNE", { before: "2999-01-01" })).pruned).toBeGreaterThan(0);
      expect((await contentsOf(source)) === before).toBe(true);
    }

    const overtaken = await readWorker(worker.ask);
    await write(worker, "db:gone", longText("b"));
    await readWorker(worker.ask);
    await expect(contentsOf(overtaken)).rejects.toThrow("another backup began");
    await worker.result("AUDIT_PRUNE", { before: "2999-01-01" });
    worker = await worker.restart();
    await worker.result("ECHO", "awake");
    expect(
      await worker.stored(`select name from sqlite_schema where name glob '_snapshot*'
      union all select uses from _long_texts where uses not between 1 and 9`),
    ).toEqual([]);
  },
);

test("a server that cannot write, or cannot start, is still backed up whole", SLOW, async () => {
  let worker = await startWorker(
    temporaryFolder(),
    { ...newKeys(), GRAMMAR_LIMIT: "object_bytes=3000000" },
    fileURLToPath(new URL("spent-worker.js", import.meta.url)),
  );
  const { vaultKey } = worker;
  await write(worker, "db:long", longText("a"));
  for (let count = 0; count < 60; count++) await write(worker, "db:kept", `text ${count}`);
  const quota = (state) => fetch(`${worker.url}/quota/${state}`);
  const echo = () => worker.dispatch({ key: "ECHO", body: "hi" });
  async function expectBackedUp() {
    const [file, storage] = [newFile(), { data: temporaryFolder() }];
    await succeeds(worker.grammar(["backup", file]));
    const env = { ...envOf(storage), GRAMMAR_VAULT_KEY: vaultKey };
    await succeeds(runCli(["restore", file], { env }));
    const restored = await startNode(storage, env);
    expect((await read(restored, "db:kept")).content).toBe("text 59");
    expect((await read(restored, "db:long")).content === longText("a")).toBe(true);
  }

  // An abandoned backup's triggers cannot be dropped either.
  await readWorker(worker.ask);
  await quota("spent");
  expect((await echo()).message).toContain("free plan");
  await expectBackedUp();

  const source = await readWorker(worker.ask);
  await quota("renewed");
  expect((await echo()).message).toContain("closed for a backup");
  await quota("stray-write");
  await expect(source.scan({ name: "settings", columns: ["name"] }, () => {})).rejects.toThrow("let go");
  await source.close();
  expect((await echo()).ok).toBe(true);

  worker = await worker.restart({ GRAMMAR_VAULT_KEY: newKey() });
  expect((await echo()).message).toContain("could not start");
  await quota("spent");
  await expectBackedUp();
});

test("a short owner key moves a server too, but cannot be found by trying", async () => {
  const worker = await startWorker(temporaryFolder(), { TERMINAL_KEY: "k", GRAMMAR_VAULT_KEY: "v" });
  const file = newFile();
  await succeeds(worker.grammar(["backup", file]));
  await worker.request("POST", "/oauth/register", { redirect_uris: ["https://chat.example.com/back"] });
  await succeeds(worker.grammar(["restore", file], { GRAMMAR_VAULT_KEY: "v" }));
  const hello = async (key) =>
    (await clientOf(worker.url, { "x-terminal-key": key }).request("POST", "/api/move/hello", {})).error;
  for (let guess = 0; guess < 20; guess++) expect(await hello(String(guess))).toBe("unauthorized");
  expect(await hello("k")).toBe("rate_limited");
});

test("only the owner key moves a server", async () => {
  const worker = await startWorker();
  const { token } = await worker.result("TOKEN_MINT", { scope: "act" });
  const file = newFile();
  const refused = await worker.grammar(["backup", file], { GRAMMAR_TOKEN: token });
  expect([refused.stderr, existsSync(file)]).toEqual([
    expect.stringContaining("only this server's owner key"),
    false,
  ]);
  expect((await worker.grammar(["restore", file, "--data", "here"])).stderr).toContain("Unset GRAMMAR_URL");
  for (const headers of [{}, { "x-terminal-key": token }, { "x-terminal-key": newKey() }])
    for (const step of ["snapshot", "restore", "cancel", "vault-key"])
      expect((await clientOf(worker.url, headers).request("POST", `/api/move/${step}`, {})).error).toBe(
        "unauthorized",
      );
});

test("an older backup that is cut off shows nothing, and is then cancelled or taken up", SLOW, async () => {
  const { facts, unpackFile, pathOf } = storedFormat("format-13");
  const file = unpackFile("grammar.backup");
  let worker = await startWorker();
  let [batches, allowed] = [0, 6];
  // The last batch arrives, and its answer is lost.
  const GRAMMAR_URL = await listening((request, response) => {
    const { method, headers, url } = request;
    const isLast = url.endsWith("add-rows") && ++batches === allowed;
    const pass = (answer) =>
      isLast ? response.destroy() : answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    request.pipe(forward(worker.url + url, { method, headers }, pass));
  });
  const restore = () =>
    worker.grammar(["restore", file], { GRAMMAR_URL, GRAMMAR_VAULT_KEY: facts.vault_key });
  const expectRefusing = async () =>
    expect(await worker.dispatch({ key: "ECHO", body: "hi" })).toMatchObject({
      error: "unavailable",
      message: expect.stringContaining("being restored"),
    });

  expect((await restore()).stderr).toContain("goes on from where this one stopped");
  await expectRefusing();
  expect((await worker.grammar(["backup", newFile()])).stderr).toContain("being restored");
  await succeeds(worker.grammar(["restore", "--cancel"]));
  expect(await worker.result("AUDIT_VERIFY", {})).toMatchObject({
    fault: null,
    through: expect.toSatisfy((seq) => seq < 5),
  });

  batches = 0;
  expect((await restore()).code).toBe(1);
  worker = await worker.restart();
  await expectRefusing();
  [batches, allowed] = [0, 0];
  expect((await succeeds(restore())).stdout).toContain("migrated from format 13");
  const resumed = batches;
  await succeeds(
    worker.grammar(["audit", "verify", "--payloads", "--checkpoint", pathOf("checkpoint.json")]),
  );
  expect((await succeeds(worker.grammar(["restore", "--cancel"]))).stdout).toContain(
    "No restore is under way",
  );

  [worker, batches] = [await startWorker(), 0];
  await succeeds(restore());
  expect(batches - resumed).toBe(6);
});
