import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, onTestFinished, test } from "vitest";
import { CLI, envOf, runCli, serverAndCli, spawnCli, spawnServer } from "../support/cli.js";
import { freePort } from "../support/free-port.js";
import { block } from "../support/server.js";
import { newStorage, temporaryFolder } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

function expectFailure(run, words) {
  expect(run).toMatchObject({ code: 1, stderr: expect.stringMatching(words) });
  expect(run.stderr).toMatch(/^Next: \S/m);
  expect(run.stderr).not.toMatch(/^\s+at /m);
}

describe("serve", () => {
  test("says what to try, keeps the key to itself, and closes on a signal", async () => {
    const storage = await newStorage();
    const child = spawnCli(["serve", "--port", "0"], { env: envOf(storage) });
    const welcome = String((await once(child.stdout, "data"))[0]);
    const key = (await runCli(["key", "--data", storage.data])).stdout.trim();
    expect(welcome).toContain("export TERMINAL_KEY=$(grammar key)");
    expect(welcome).toContain(storage.data);
    expect(welcome).not.toContain(key);
    const [url] = /http:\S+/.exec(welcome);
    expect((await fetch(`${url}/api/vault`, { headers: { "x-terminal-key": key } })).status).toBe(200);
    child.kill("SIGINT");
    expect(await once(child, "exit")).toEqual([0, null]);
    expect(existsSync(join(storage.data, "server.json"))).toBe(false);
  });

  test("refuses a port in use and an unusable data folder", async () => {
    const folder = temporaryFolder();
    const { port } = await startUpstream();
    expectFailure(await runCli(["serve", "--port", `${port}`, "--data", folder]), /already in use/);
    expect(readdirSync(folder)).toEqual([]);
    writeFileSync(join(folder, "file"), "");
    expectFailure(await runCli(["serve", "--port", "0", "--data", join(folder, "file/data")]), /--data/);
  });
});

describe("reaching a server", () => {
  test("works on the data folder after the server is killed, where a token is still checked", async () => {
    const { child, env } = await spawnServer();
    const { json: first } = await runCli(["call", "ECHO", "served", "--json"], { env });
    child.kill("SIGKILL");
    await once(child, "exit");
    expect(await runCli(["receipt", "read", first.receipt], { env })).toMatchObject({
      code: 0,
      stdout: "served\n",
    });
    const refused = await runCli(["call", "ECHO", "x"], { env: { ...env, GRAMMAR_TOKEN: "made-up" } });
    expectFailure(refused, /unauthorized[\s\S]*GRAMMAR_TOKEN/);
  });

  test("sends the folder's key to its own server and to no other", async () => {
    const { server, grammar } = await serverAndCli();
    const other = await startUpstream();
    expectFailure(
      await grammar(["vault", "list"], { env: { GRAMMAR_URL: other.url } }),
      /not as a grammar server/,
    );
    expect(other.requests).toHaveLength(1);
    expect(JSON.stringify(other.requests)).not.toContain(server.ownerKey);
    const GRAMMAR_URL = `${server.url.replace("127.0.0.1", "localhost")}/`;
    expect(await grammar(["vault", "list"], { env: { GRAMMAR_URL } })).toMatchObject({ code: 0 });
  });

  test("explains a wrong key and an address where nothing listens", async () => {
    const { server } = await serverAndCli();
    const call = (env) => runCli(["call", "ECHO", "x"], { env: { GRAMMAR_URL: server.url, ...env } });
    expect(await call({ TERMINAL_KEY: server.ownerKey })).toMatchObject({ code: 0, stdout: "x\n" });
    expectFailure(await call({ TERMINAL_KEY: "wrong" }), /unauthorized[\s\S]*Set TERMINAL_KEY/);
    expectFailure(await call({ GRAMMAR_URL: `http://127.0.0.1:${await freePort()}` }), /cannot be reached/);
  });

  test.each(["a running server", "the data folder"])("mcp serves a client from %s", async (place) => {
    const storage = place === "the data folder" ? await newStorage() : (await serverAndCli()).server.storage;
    const client = new Client({ name: "test", version: "1" });
    onTestFinished(() => client.close());
    const args = [CLI, "mcp", "--in-process", "--provider", "stripe"];
    await client.connect(new StdioClientTransport({ command: process.execPath, args, env: envOf(storage) }));
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain("STRIPE_BALANCE");
    expect((await client.callTool({ name: "ECHO", arguments: { text: "a|b" } })).content[0].text).toBe("a|b");
  });
});

test("mistakes in usage are failures like any other", async () => {
  expectFailure(await runCli(["serch"]), /Did you mean search/);
  expect(await runCli(["import", "openapi", "api.yaml", "--json"])).toMatchObject({
    code: 1,
    json: { ok: false, ran: false, error: "bad_request", fix: "See `grammar import openapi --help`." },
  });
  expect(await runCli(["call", "--help"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Examples:"),
  });
});

test("--help, which loads no command, lists them as they declare themselves", async () => {
  const [quick, full] = await Promise.all([runCli(["--help"]), runCli(["help"])]);
  expect(quick.stdout).toContain("call [options] <key> [args...]");
  expect(quick).toEqual(full);
});

test("search and show find a row", async () => {
  const { grammar } = await serverAndCli();
  const { json } = await grammar([
    "search",
    "stripe",
    "row",
    "--limit",
    "1",
    "--provider",
    "stripe",
    "--json",
  ]);
  expect(json.rows.map(({ key }) => key)).toEqual(["STRIPE_BALANCE"]);
  expect((await grammar(["show", "echo"])).stdout).toMatch(/^key +ECHO$[\s\S]*# WHAT:[\s\S]*^curl /m);
  expectFailure(await grammar(["show", "ECH"]), /did_you_mean: ECHO/);
});

describe("call", () => {
  test("passes each word whole, named or not, and keeps long integers", async () => {
    const { server, grammar } = await serverAndCli();
    const upstream = await startUpstream(({ body }, response) => response.end(body));
    const ARGS = "$1 = first. $2 = id (integer). $3 = last. $4 = extra (json, optional).";
    const content = block({ ARGS }, '{"first": "$1", "id": $2, "last": "$3", "extra": $4}');
    await server.putRow({ key: "SEND", type: "http", target: `POST ${upstream.url}/`, content });
    const named = ["--arg", "id=9007199254740993123", "--arg", 'extra:={"a":"b=c"}'];
    const { json } = await grammar(["call", "send", "a|b\n$1", ...named, "--json", "--", "--json"]);
    expect(json.result).toEqual({
      first: "a|b\n$1",
      id: 9007199254740993123n,
      last: "--json",
      extra: { a: "b=c" },
    });
    const shaped = await grammar(["call", "SEND", "a", "-1", "c", "--shape", "--json"]);
    expect(shaped.json).toMatchObject({ ok: true, ran: false });
    expectFailure(await grammar(["call", "SEND", "a"]), /id \(\$2\) is missing/);
    expectFailure(await grammar(["call", "ECHO", "a", "--arg", "text=b"]), /more arguments than/);
    expect(upstream.requests).toHaveLength(1);
  });

  test("converts a word as a body piece, and keeps an empty one", async () => {
    const { server, grammar } = await serverAndCli();
    const upstream = await startUpstream(({ body }, response) => response.end(body));
    const field = (type) => ({ type, "x-in": "field" });
    const properties = { to: field(["string", "array"]), any: field(undefined), text: field("string") };
    const target = `POST ${upstream.url}/`;
    await server.putRow({
      key: "SEND",
      type: "http",
      target,
      content: block({}),
      input_schema: { properties },
    });
    const sent = async (...words) => (await grammar(["call", "SEND", "--json", ...words])).json.result;
    const words = ['["x@y.co","z@y.co"]', '{"a":1}', "[1]"];
    const expected = { to: ["x@y.co", "z@y.co"], any: { a: 1 }, text: "[1]" };
    expect((await server.dispatch({ key: "SEND", body: words.join("|") })).result).toEqual(expected);
    expect(await sent(...words)).toEqual(expected);
    expect(await sent("--arg", `to=${words[0]}`, "--arg", 'any:="a"')).toEqual({ to: expected.to, any: "a" });
    expect(await sent("[a\\|b\\\\", "1.10", "")).toEqual({ to: "[a\\|b\\\\", any: "1.10", text: "" });
  });

  test("saves bytes, from the receipt if the first try fails", async () => {
    const { server, grammar } = await serverAndCli();
    const bytes = Buffer.from([0x89, 0, 0xff, 0x0a]);
    const upstream = await startUpstream((_, response) =>
      response.setHeader("content-type", "image/png").end(bytes),
    );
    await server.putRow({ key: "LOGO", type: "http", target: `GET ${upstream.url}/`, content: block({}) });
    const file = join(temporaryFolder(), "logo.png");
    const { json } = await grammar(["call", "LOGO", "--output", join(file, "no-folder"), "--json"]);
    expect(json).toMatchObject({ ok: false, ran: true });
    await grammar(["receipt", "read", json.receipt, "--output", file]);
    expect(readFileSync(file)).toEqual(bytes);
  });

  test("survives a reader that has left", async () => {
    const { server } = await serverAndCli();
    const child = spawnCli(["call", "ECHO", "x".repeat(100_000), "--json"], { env: envOf(server.storage) });
    child.stdout.destroy();
    expect(await Promise.all([text(child.stderr), once(child, "exit")])).toEqual(["", [0, null]]);
  });

  test("keeps control characters from a terminal, and only from a terminal", async () => {
    const { grammar } = await serverAndCli();
    const args = ["call", "ECHO", "a\x1b[2J\x9b\r\u202eb\tc"];
    const env = { NODE_OPTIONS: "--import=data:text/javascript,process.stdout.isTTY=true" };
    expect((await grammar(args, { env })).stdout).toBe("a[2Jb\tc\n");
    expect((await grammar([...args, "--json"], { env })).json.result).toBe(args[2]);
    expect((await grammar(args)).stdout).toBe(`${args[2]}\n`);
  });
});

test("test runs the enabled read rows, and others only by force", async () => {
  const { server, grammar } = await serverAndCli();
  const upstream = await startUpstream();
  const put = (key, method, check, more) =>
    server.putRow({
      key,
      type: "http",
      target: `${method} ${upstream.url}/${key}`,
      provider: "shop",
      content: block({ TESTS: `a flag.\n#   expect ${check}` }),
      ...more,
    });
  await put("GOOD", "GET", "done");
  await put("BAD", "GET", "missing");
  await put("OFF", "GET", "done", { enabled: false });
  await put("WRITES", "POST", "done");
  const all = await grammar(["test", "--provider", "shop", "--force", "--json"]);
  expect(all).toMatchObject({ code: 1, json: { ok: false, green: 1, red: 1 } });
  const named = await grammar(["test", "writes", "good"]);
  expect(named).toMatchObject({ code: 1, stdout: expect.stringContaining("grammar test WRITES --force") });
  expect(upstream.requests.map(({ url }) => url)).toEqual(["/BAD", "/GOOD", "/GOOD"]);
  expect(await grammar(["test", "WRITES", "--force"])).toMatchObject({ code: 0 });
});

test("a bare test skips rows that lack their secret, and fails only for one that is asked for", async () => {
  const { server, grammar } = await serverAndCli();
  expect(await grammar(["test"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/skipped +STRIPE_BALANCE.*STRIPE_SECRET_KEY\nNothing was tested/),
  });
  expect((await server.get("/api/directory/STRIPE_BALANCE")).test_state).toBe("untested");

  const upstream = await startUpstream();
  const row = { type: "http", target: `GET ${upstream.url}/`, auth: "bearer:SHOP_KEY", content: block({}) };
  await server.putRow({ key: "SHOP", ...row });
  await server.setSecret("SHOP_KEY", "s3cret-value");
  expect(await grammar(["test", "--json"])).toMatchObject({
    code: 0,
    json: { green: 1, skipped: [{ key: "STRIPE_BALANCE", vault_names: ["STRIPE_SECRET_KEY"] }] },
  });
  await server.request("DELETE", "/api/vault/SHOP_KEY");
  expect(await grammar(["test"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("skipped  SHOP: the vault has no SHOP_KEY"),
  });
  expect((await grammar(["test", "SHOP"])).code).toBe(1);
  expect((await grammar(["test", "--provider", "stripe"])).code).toBe(1);
});

test("the vault takes a value from standard input, and receipts never show it", async () => {
  const { server, grammar } = await serverAndCli();
  const upstream = await startUpstream();
  const row = { type: "http", target: `GET ${upstream.url}/`, auth: "bearer:SHOP_KEY", content: block({}) };
  await server.putRow({ key: "SHOP", ...row });
  const set = ["vault", "set", "SHOP_KEY", "--host", "127.0.0.1", "--host", "shop.example"];
  expectFailure(await grammar(set, { input: "\n" }), /No value/);
  const { json: stored } = await grammar([...set, "--json"], { input: "\uFEFFs3cret-value\r\n" });
  await server.result("SHOP");
  expect(upstream.requests[0].headers.authorization).toBe("Bearer s3cret-value");
  expect((await grammar(["vault", "list"])).stdout).toMatch(/^SHOP_KEY .* 127.0.0.1, shop.example\n$/);
  expect((await grammar(["receipt", "list", "--key", "vault_set"])).stdout).toContain(stored.receipt);
  const { stdout } = await grammar(["receipt", stored.receipt]);
  expect(stdout).toMatch(/^state +ok$/m);
  expect(stdout).not.toContain("s3cret");
  await grammar(["vault", "delete", "SHOP_KEY"]);
  expect((await server.get("/api/vault")).secrets).toEqual([]);
});
