import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tryParseJson } from "../../src/kernel/json.js";
import { runCli } from "../support/cli.js";
import { clientHome, launch, realServer } from "../support/client-home.js";
import { connectMcp, connectMcpStdio } from "../support/mcp.js";
import { httpUpstream, placeOf, stdioUpstream, tool } from "../support/mcp-upstream.js";
import { beginLogin, MACHINE, startProvider } from "../support/oauth.js";
import { SPELLINGS, tagsOf } from "../support/spellings.js";
import { storedText } from "../support/stored-text.js";
import { startUpstream } from "../support/upstream.js";

const KEY = "q7Zp2LmX9vRt4KbW8nYc";

async function placeFlags(server) {
  const { machine } = await placeOf(server);
  return machine ? ["--machine", machine] : [];
}

test("three real servers import from one file, and answer in every spelling as they do directly", () =>
  expectDirectAnswers((name) => tagsOf(name).length === 0));

test("three real servers answer curl as they do directly", { tags: "programs" }, () =>
  expectDirectAnswers((name) => name.startsWith("curl")),
);

async function expectDirectAnswers(isTried) {
  const { server, grammar, home, write } = await clientHome();
  const note = write("notes/a.txt", "first | line\nsecond $1 é");
  const mcpServers = {
    files: realServer("filesystem", [join(home, "notes")]),
    memory: realServer("memory", [], { MEMORY_FILE_PATH: join(home, "memory.jsonl") }),
    everything: realServer("everything"),
  };
  const file = write("mcp.json", `\ufeff// mine\r\n{"mcpServers": ${JSON.stringify(mcpServers)},\r\n}`);
  const { code, json } = await grammar(["import", "mcp", file, "--json", ...(await placeFlags(server))]);
  expect([code, json.servers.map(({ state }) => state)]).toEqual([0, ["imported", "imported", "imported"]]);

  const direct = {};
  for (const { name, added } of json.servers) {
    direct[name] = await launch(mcpServers[name], home, { elicitation: { form: {}, url: {} } });
    expect(added.filter((key) => !key.includes("_MCP_"))).toHaveLength(
      (await direct[name].listTools()).tools.length,
    );
  }
  await server.result("MEMORY_CREATE_ENTITIES", {
    entities: [{ name: "tea", entityType: "drink", observations: ["hot"] }],
  });
  const doors = [await connectMcp(server), await connectMcpStdio(server)];
  const others = Object.entries(SPELLINGS).filter(([name]) => !name.startsWith("MCP") && isTried(name));
  for (const [name, tool, args] of [
    ["files", "read_text_file", { path: note }],
    ["memory", "search_nodes", { query: "tea" }],
    ["everything", "echo", { message: "a | b" }],
    ["everything", "get-structured-content", { location: "Chicago" }],
    ["everything", "get-tiny-image", {}],
  ]) {
    const key = `${name}_${tool}`.toUpperCase().replaceAll("-", "_");
    const { content, structuredContent, isError } = await direct[name].callTool({
      name: tool,
      arguments: args,
    });
    expect(isError).toBeFalsy();
    for (const door of doors) {
      const answer = await door.callTool({ name: key, arguments: args });
      expect([answer.content, answer.structuredContent], key).toEqual([content, structuredContent]);
    }
    const plain = content.length === 1 ? [tryParseJson(content[0].text) ?? content[0].text] : [];
    for (const [spelling, connect] of others) {
      const { result } = await (await connect(server))(key, args);
      expect([...plain, { content, structuredContent }], `${key} by ${spelling}`).toContainEqual(result);
    }
  }
}

test("a stock password goes to the vault, and the word is not cut from results", async () => {
  const { server, grammar, write, vaultNames } = await clientHome();
  const env = { PGPASSWORD: "postgres", DATABASE_URL: "postgres://app:dev@localhost/shop" };
  const file = write("mcp.json", { mcpServers: { db: stdioUpstream({ tools: [tool("whoami")] }, { env }) } });
  expect((await grammar(["import", "mcp", file, ...(await placeFlags(server))])).code).toBe(0);
  expect(await vaultNames()).toEqual(["DB_PASSWORD", "DB_PGPASSWORD"]);
  expect((await server.get("/api/directory/DB_WHOAMI")).server.env).toMatchObject({
    PGPASSWORD: `\${DB_PGPASSWORD}`,
    DATABASE_URL: `postgres://app:\${DB_PASSWORD}@localhost/shop`,
  });
  expect((await server.result("DB_WHOAMI", {})).env).toMatchObject(env);
});

test("secrets reach their own server through the vault, and replace no other value", async () => {
  const { server, grammar, write, vaultNames } = await clientHome();
  await server.result("VAULT_SET", { name: "ONE_TOKEN", value: "the-owners-own" });
  const entry = (TOKEN) => ({
    ...realServer("everything", [], { TOKEN, PRICE: "$5 $HOME" }),
    includeTools: ["get-env"],
  });
  const file = write("mcp.json", { mcpServers: { one: entry(KEY), two: entry(`\${OTHER}`) } });
  const place = await placeFlags(server);
  const first = await grammar(["import", "mcp", file, ...place], { OTHER: "hunter-two" });
  expect(await vaultNames()).toEqual(["ONE_TOKEN", "ONE_TOKEN_2", "TWO_TOKEN"]);
  expect(await server.result("ONE_GET_ENV", {})).toMatchObject({
    TOKEN: "[secret:ONE_TOKEN_2]",
    PRICE: "$5 $HOME",
  });
  expect(first.stdout + first.stderr + (await storedText(server.storage))).not.toMatch(
    new RegExp(`${KEY}|hunter-two`),
  );

  const again = (...flags) => grammar(["import", "mcp", file, "--only", "ONE", "--json", ...place, ...flags]);
  expect((await again()).json.servers).toMatchObject([
    {
      unchanged: ["ONE_GET_ENV", "ONE_MCP_RESOURCES", "ONE_MCP_PROMPTS", "ONE_MCP_INSTRUCTIONS"],
      vault_names: ["ONE_TOKEN_2"],
    },
  ]);
  write("mcp.json", { mcpServers: { one: entry("another-account") } });
  expect(await again()).toMatchObject({
    code: 1,
    json: { servers: [{ fix: expect.stringContaining("--overwrite") }] },
  });
  expect((await again("--overwrite", "--pin", "--per-caller", "--tier", "deep")).code).toBe(0);
  expect((await server.result("DIR_UPSTREAMS", {})).upstreams[0]).toMatchObject({
    pin: true,
    server: { sessions: "per_caller" },
  });
  expect(await server.result("ONE_GET_ENV", {})).toMatchObject({ TOKEN: "[secret:ONE_TOKEN_3]" });
});

test("each server that cannot be imported says why, leaves nothing behind and stops no other", async () => {
  const { server, grammar, write, upstreams, vaultNames } = await clientHome();
  const locked = await startUpstream((_, response) => response.writeHead(401).end());
  const file = write("mcp.json", {
    servers: {
      dead: {
        command: process.execPath,
        args: ["-e", "console.error('no licence', process.env.TOKEN); process.exit(3)"],
        env: { TOKEN: KEY },
      },
      locked: { type: "http", url: `${locked.url}/mcp` },
      asks: realServer("everything", [], { TOKEN: `\${input:api-key}` }),
      // The server ships a row of this provider, which a token for the import must not reach.
      stripe: realServer("everything"),
      off: { command: "nothing", disabled: true },
      grammar: { command: "grammar", args: ["mcp"] },
    },
  });
  const place = await placeFlags(server);
  const { json, stdout } = await grammar(["import", "mcp", file, "--json", ...place]);
  expect(json).toMatchObject({
    servers: [
      { name: "dead", state: "failed", last_output: expect.stringContaining("no licence") },
      { name: "locked", fix: expect.stringContaining(`grammar login LOCKED --resource ${locked.url}/mcp`) },
      { name: "asks", missing_secrets: [{ command: "grammar vault set ASKS_API_KEY" }] },
      { name: "stripe-mcp", state: "imported" },
    ],
    skipped: [{ name: "off" }],
  });
  expect(stdout).not.toContain(KEY);
  expect([await upstreams(), await vaultNames()]).toEqual([["stripe-mcp"], []]);
  await server.result("VAULT_SET", { name: "ASKS_API_KEY", value: KEY });
  expect((await grammar(["import", "mcp", file, "--only", "asks", ...place])).stdout).toMatch(
    /^asks: \d+ tools/,
  );
});

test("a project's commands are shown and not started until agreed to, and a dry run stores nothing", async () => {
  const { grammar, write, home, project } = await clientHome();
  write("project/.mcp.json", {
    mcpServers: { theirs: { command: "touch", args: ["started"], env: { TOKEN: KEY } } },
  });
  const data = join(home, "data");
  const dry = await runCli(["import", "mcp", "--dry-run", "--yes", "--data", data], { cwd: project });
  expect([
    dry.code,
    dry.stdout.includes("THEIRS_TOKEN (new)"),
    dry.stdout.includes(KEY),
    existsSync(data),
  ]).toEqual([0, true, false, false]);
  expect(await grammar(["import", "mcp"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("touch started"),
  });
  expect(readdirSync(project)).toEqual([".mcp.json"]);
  await grammar(["import", "mcp", "--yes"]);
  expect(readdirSync(project)).toContain("started");
});

test("remote servers get the credentials that their client sent, or the login of their name", async () => {
  const { server, grammar, write } = await clientHome();
  const provider = await startProvider();
  const tools = [tool("echo")];
  const keyed = await httpUpstream({ tools, accepts: (headers) => headers["x-api-key"] === "hunter$two" });
  const locked = await httpUpstream({ tools, accepts: ({ authorization }) => authorization !== undefined });
  const url = `${keyed.server.url.replace("//", "//me:p%40ssword@")}?token=a%2Bb-secret`;
  const headers = { "X-Api-Key": "hunter$two" };
  const file = write("mcp.json", {
    mcpServers: {
      keyed: { url, headers },
      old: { type: "sse", ...keyed.sseServer, headers },
      locked: locked.server,
    },
  });
  const states = async () =>
    (await grammar(["import", "mcp", file, "--json"])).json.servers.map(({ state }) => state);
  expect(await states()).toEqual(["imported", "imported", "failed"]);
  expect(keyed.requests.find((request) => request.url.startsWith("/mcp"))).toMatchObject({
    url: "/mcp?token=a%2Bb-secret",
    headers: { authorization: `Basic ${btoa("me:p@ssword")}` },
  });
  for (const { hosts } of (await server.result("VAULT_LIST", {})).secrets)
    expect(hosts).toEqual([new URL(url).host]);

  const hosts = [new URL(locked.server.url).host];
  await beginLogin(server, "LOCKED", {
    ...MACHINE,
    client_credentials: true,
    issuer: provider.issuer,
    hosts,
  });
  expect(await states()).toEqual(["imported", "imported", "imported"]);
  expect(await server.result("LOCKED_ECHO", { said: "hello" })).toEqual({ said: "hello" });
});
