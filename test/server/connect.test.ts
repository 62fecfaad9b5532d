import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { resolveSettings } from "../../src/hosts/node/settings.js";
import { readConfig } from "../../src/programs/setup/clients/config.js";
import { endsStartedServer } from "../support/background.js";
import { runCli, serverAndCli } from "../support/cli.js";
import { connectMcp, launchEntry } from "../support/mcp.js";
import { temporaryFolder } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

async function start() {
  const { server, grammar } = await serverAndCli();
  endsStartedServer(server.storage.data);
  const [home, project] = [temporaryFolder(), temporaryFolder()];
  const connect = (...args) => grammar(["connect", ...args, "--json"], { env: { HOME: home }, cwd: project });
  const tokens = async () =>
    (
      await (
        await fetch(`${server.url}/api/tokens`, { headers: { "x-terminal-key": server.ownerKey } })
      ).json()
    ).tokens;
  return { server, home, project, connect, tokens };
}

function save(file, text) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
  return file;
}

const ours = (file) => readConfig(file).entries.find(({ name }) => name === "grammar");
const echo = async (client) =>
  (await client.callTool({ name: "ECHO", arguments: { text: "hi" } })).content[0].text;

describe.skipIf(process.platform !== "linux")("in a new home folder", () => {
  test.each([
    ["claude-code", ".claude.json", "mcpServers"],
    ["claude-desktop", ".config/Claude/claude_desktop_config.json", "mcpServers"],
    ["cursor", ".cursor/mcp.json", "mcpServers"],
    ["vscode", ".config/Code/User/mcp.json", "servers"],
    ["codex", ".codex/config.toml", "mcp_servers"],
    ["gemini", ".gemini/settings.json", "mcpServers"],
  ])("%s gets an entry that answers", async (client, file, table) => {
    const { home, connect, tokens } = await start();
    const { json } = await connect(client, "--write");
    expect(json).toMatchObject({ ok: true, file: join(home, file), backup: null });
    expect(ours(json.file).place).toEqual([table]);
    expect(await echo(await launchEntry(ours(json.file).value, home))).toBe("hi");
    expect(await tokens()).toMatchObject([{ name: client, scope: ["act"], expires_at: null }]);
  });
});

test("opencode's entry goes in the file that it has, beside a rule that keeps it out of the data folder", async () => {
  const { server, home, connect, tokens } = await start();
  const file = save(join(home, ".config/opencode/opencode.jsonc"), '{ "permission": "ask" } // mine');
  await connect("opencode", "--write", "--approve", "destructive");
  await connect("opencode", "--write");
  const {
    command: [command, ...args],
    environment: env,
  } = ours(file).value;
  expect(await echo(await launchEntry({ command, args, env }, home))).toBe("hi");
  expect(await tokens()).toMatchObject([{ approve: "destructive" }, { state: "revoked" }]);
  expect(readConfig(file).document.permission).toEqual({
    "*": "ask",
    external_directory: { [join(server.storage.data, "*")]: "deny" },
  });
});

test("connecting again replaces the entry and its token, and keeps what the user added", async () => {
  const { home, connect, tokens } = await start();
  const original = '# mine\r\nmodel = "o3"\r\n\r\n[mcp_servers.other]\r\ncommand = "x" # keep\r\n';
  const file = save(join(home, ".codex/config.toml"), original);
  const first = (await connect("codex", "--write")).json;
  save(file, `${readFileSync(file)}tool_timeout_sec = 300\r\n`.replace("env = {", 'env = { TZ = "UTC",'));
  const second = (await connect("Codex", "--write", "--scope", "read")).json;

  expect(second.revoked).toBe(first.token_id);
  expect(await tokens()).toMatchObject([{ scope: ["read"], state: "active" }, { state: "revoked" }]);
  expect(readFileSync(first.backup, "utf8")).toBe(original);
  expect(readFileSync(file, "utf8").startsWith(original)).toBe(true);
  expect(readConfig(file).entries).toMatchObject([
    { name: "other" },
    { value: { tool_timeout_sec: 300, env: { TZ: "UTC" } } },
  ]);
});

test("connecting to another server does not show it the earlier entry's token", async () => {
  const [{ home, connect }, other] = [await start(), await serverAndCli()];
  await connect("cursor", "--write");
  const entryToken = () => ours(join(home, ".cursor/mcp.json")).value.env.GRAMMAR_TOKEN;
  const earlier = entryToken();
  const proxy = await startUpstream(async ({ method, url, headers, body }, response) => {
    const answer = await fetch(other.server.url + url, { method, headers, body: body || undefined });
    response.writeHead(answer.status, { "content-type": "application/json" }).end(await answer.text());
  });
  const env = { HOME: home, GRAMMAR_URL: proxy.url, TERMINAL_KEY: other.server.ownerKey };
  expect((await runCli(["connect", "cursor", "--write"], { env })).code).toBe(0);
  expect(entryToken()).not.toBe(earlier);
  const seen = JSON.stringify(proxy.requests);
  expect(seen).toContain(other.server.ownerKey);
  expect(seen).not.toContain(earlier);
});

test("without --write it prints the entry, which for GRAMMAR_URL relays there", async () => {
  const { server, home } = await start();
  const env = { HOME: home, GRAMMAR_URL: server.url, TERMINAL_KEY: server.ownerKey };
  const proxies = { NO_PROXY: "127.0.0.1", HTTPS_PROXY: "http://me:hunter2@127.0.0.1:1" };
  const { json, stdout } = await runCli(["connect", "cursor"], {
    env: { ...env, ...proxies, SSL_CERT_FILE: "company.pem" },
    cwd: home,
  });
  expect(json.mcpServers.grammar.env).toEqual({
    GRAMMAR_TOKEN: expect.any(String),
    GRAMMAR_URL: server.url,
    NO_PROXY: "127.0.0.1",
    SSL_CERT_FILE: join(home, "company.pem"),
  });
  expect(stdout).not.toContain(server.ownerKey);
  expect(readdirSync(home)).toEqual([]);
  expect(await echo(await launchEntry(json.mcpServers.grammar, home))).toBe("hi");
});

test("--http in a project's file gives an address, and warns of committing the token", async () => {
  const { server, project, connect } = await start();
  const { json } = await connect("gemini", "--write", "--project", "--http");
  expect(json.warnings.join()).toMatch(/version control/);
  const { httpUrl, headers } = ours(join(project, ".gemini/settings.json")).value;
  expect(httpUrl).toBe(`${server.url}/api/mcp`);
  expect(await echo(await connectMcp(server, { headers }))).toBe("hi");
  expect((await connect("gemini", "--write", "--project")).json.revoked).toBe(json.token_id);
  expect(ours(json.file).value).not.toHaveProperty("httpUrl");
});

test("a file that cannot take the entry is left alone, and no token stays valid", async () => {
  const { home, connect, tokens } = await start();
  for (const [text, message] of [
    ['{\n "mcpServers": {"a": {"env": {"KEY": "hunter2" "B": 1}}}}', /line 2, column 48/],
    ['{"mcpServers": {"grammar": {"command": "spellcheck"}}}', /another server named grammar/],
    ['model = "o3"', /is TOML/],
    ['{"mcpServers": ["hunter2"]}', /cannot be edited/],
  ]) {
    const file = save(join(home, "any name"), text);
    const { code, stdout } = await connect("cursor", "--write", "--file", file);
    expect([code, stdout]).toEqual([1, expect.stringMatching(message)]);
    expect(stdout).not.toContain("hunter2");
    expect(readFileSync(file, "utf8")).toBe(text);
    expect(existsSync(`${file}.grammar-backup`)).toBe(false);
  }
  expect(await tokens()).toMatchObject([{ state: "revoked" }]);
});

test("an entry names a private file in place of a database's password", async () => {
  const { connect } = await start();
  const address = "postgres://reader:made-up-Xk29@127.0.0.1/grammar";
  const { file } = (await connect("cursor", "--write", "--query-database-url", address)).json;
  expect(readFileSync(file, "utf8")).not.toContain("made-up-Xk29");
  const { env } = JSON.parse(readFileSync(file, "utf8")).mcpServers.grammar;
  expect(statSync(env.GRAMMAR_QUERY_DATABASE_URL_FILE).mode & 0o077).toBe(0);
  expect(resolveSettings({}, env).queryDatabaseUrl).toBe(address);
  expect(() => resolveSettings({}, { GRAMMAR_DATABASE_URL_FILE: `${file}.gone` })).toThrow(
    "missing or empty",
  );
});
