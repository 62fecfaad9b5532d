import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse as parseJsonc } from "jsonc-parser";
import { parse as parseToml } from "smol-toml";
import { expect, test } from "vitest";
import { Cipher } from "../../src/kernel/vault/cipher.js";
import { envOf, spawnCli } from "../support/cli.js";
import { clientHome, launch, realServer } from "../support/client-home.js";
import { eventually } from "../support/mcp.js";
import { httpUpstream, tool } from "../support/mcp-upstream.js";

const KEY = "q7Zp2LmX9vRt4KbW8nYc";
const [CURSOR, CODEX, CLAUDE] = [".cursor/mcp.json", ".codex/config.toml", ".claude.json"];
const memoryIn = (home, name = "memory") =>
  realServer("memory", [], { MEMORY_FILE_PATH: join(home, `${name}.jsonl`), TOKEN: KEY });
const tokenStates = async (server) =>
  (await server.result("TOKEN_LIST", {})).tokens.map(({ state }) => state);

test("two clients with overlapping servers end with one working entry each, and undo restores every byte", async () => {
  const { server, grammar, home, project, read, write, upstreams, vaultNames } = await clientHome();
  const memory = memoryIn(home);
  const [cursorFiles, codexFiles] = [realServer("filesystem", [project]), realServer("filesystem", [home])];
  const toml = (name, { command, args }) =>
    `[mcp_servers.${name}]\ncommand = '${command}'\nargs = ${JSON.stringify(args)}\n`;
  write(
    CURSOR,
    `\ufeff{\r\n  // mine\r\n  "mcpServers": {\r\n    "memory": ${JSON.stringify(memory)},\r\n    "files": ${JSON.stringify(cursorFiles)},\r\n  },\r\n}`,
  );
  write(
    CODEX,
    `model = "any" # mine\n\n${toml("brain", memory)}env = { TOKEN = "${KEY}", MEMORY_FILE_PATH = '${memory.env.MEMORY_FILE_PATH}' }\n\n${toml("files", codexFiles)}`,
  );
  const both = () => [read(CURSOR), read(CODEX)];
  const before = both();

  const plan = await grammar(["setup"]);
  expect(plan.stdout).toContain("provider:memory provider:files-2");
  expect([both(), await upstreams()]).toEqual([before, []]);

  const done = await grammar(["setup", "--yes"]);
  expect([done.code, await upstreams(), await vaultNames()]).toEqual([
    0,
    ["files", "files-2", "memory"],
    ["MEMORY_TOKEN"],
  ]);
  const journal = join(server.storage.data, "setup.journal");
  expect(statSync(journal).mode & 0o777).toBe(0o600);
  expect(
    [plan.stdout, done.stdout, done.stderr, ...both(), atob(readFileSync(journal, "utf8"))].join(),
  ).not.toContain(KEY);
  expect(readdirSync(join(home, ".cursor"))).toEqual(["mcp.json"]);
  for (const [entries, own, other] of [
    [parseJsonc(read(CURSOR).slice(1)).mcpServers, "FILES", "FILES_2"],
    [parseToml(read(CODEX)).mcp_servers, "FILES_2", "FILES"],
  ]) {
    expect(Object.keys(entries)).toEqual(["grammar"]);
    const client = await launch(entries.grammar, home);
    const works = (name) =>
      client.callTool({ name, arguments: {} }).then(
        ({ isError }) => !isError,
        () => false,
      );
    const keys = [
      "MEMORY_READ_GRAPH",
      `${own}_LIST_ALLOWED_DIRECTORIES`,
      `${other}_LIST_ALLOWED_DIRECTORIES`,
    ];
    expect(await Promise.all(keys.map(works))).toEqual([true, true, false]);
  }

  const after = both();
  expect((await grammar(["setup", "--yes", "--json"])).json).toMatchObject({ ok: true, changed: false });
  expect([both(), await tokenStates(server)]).toEqual([after, ["active", "active"]]);

  expect((await grammar(["setup", "--undo"])).code).toBe(0);
  expect([both(), await upstreams(), await vaultNames(), await tokenStates(server)]).toEqual([
    before,
    [],
    [],
    ["revoked", "revoked"],
  ]);
  expect((await grammar(["setup", "--undo"])).stdout).toContain("no setup to undo");
});

test("what is not proved stays, a later server moves in, and undo keeps the client's later edits", async () => {
  const { server, grammar, home, project, read, write, upstreams } = await clientHome();
  const mcpServers = {
    memory: memoryIn(home),
    dead: { command: "false" },
    here: realServer("filesystem", ["."]),
  };
  const local = { mcpServers: { local: memoryIn(home, "local") } };
  write(CLAUDE, { starts: 1, mcpServers, projects: { [project]: local } });
  const shared = readFileSync(
    write("project/.mcp.json", { mcpServers: { team: { command: "touch", args: ["started"] } } }),
  );
  const { json } = await grammar(["setup", "--yes", "--json"]);
  expect(json.clients).toMatchObject([
    {
      scope: ["provider:memory"],
      left: [{ name: "dead" }, { name: "here", reason: expect.stringContaining("folder") }],
    },
    { project, scope: ["provider:memory", "provider:local"] },
    { left: [{ name: "team", fix: expect.stringContaining("--project") }] },
  ]);
  expect([readFileSync(join(project, ".mcp.json")), readdirSync(project)]).toEqual([shared, [".mcp.json"]]);

  const edit = (starts, more) => {
    const now = JSON.parse(read(CLAUDE));
    write(CLAUDE, { ...now, starts, mcpServers: { ...now.mcpServers, ...more } });
  };
  const late = memoryIn(home, "late");
  edit(2, { late });
  const second = await grammar(["setup", "--yes", "--json"]);
  expect(second.json.clients.filter(({ file }) => file.endsWith(CLAUDE)).map(({ scope }) => scope)).toEqual([
    ["provider:memory", "provider:late"],
    ["provider:late", "provider:memory", "provider:local"],
  ]);
  expect(Object.keys(JSON.parse(read(CLAUDE)).mcpServers).sort()).toEqual(["dead", "grammar", "here"]);
  expect(await tokenStates(server)).toEqual(["active", "active", "revoked", "revoked"]);

  edit(3, { memory: { command: "newer" } });
  expect((await grammar(["setup", "--undo"])).stdout).toContain("kept the later edits");
  expect(JSON.parse(read(CLAUDE))).toEqual({
    starts: 3,
    mcpServers: {
      ...mcpServers,
      late,
      memory: { command: "newer" },
      "memory-before-setup": mcpServers.memory,
    },
    projects: { [project]: local },
  });
  expect(await upstreams()).toEqual([]);
});

test("undo takes out a later connect's rule at once, and warns of each token that still works", async () => {
  const { grammar, home, read, write } = await clientHome();
  const SETTINGS = ".claude/settings.json";
  write(CURSOR, { mcpServers: { notes: (await httpUpstream({ tools: [tool("look")] })).server } });
  write(SETTINGS, { theme: "dark" });
  const before = read(SETTINGS);
  const connect = async (client) => (await grammar(["connect", client, "--write", "--json"])).json.token_id;
  const earlier = await connect("gemini");
  await grammar(["setup", "--yes"]);
  const [replacing, added] = [await connect("cursor"), await connect("claude-code")];
  expect(read(SETTINGS)).toContain("deny");

  const { stdout } = await grammar(["setup", "--undo"]);
  expect(read(SETTINGS)).toBe(before);
  expect(Object.keys(JSON.parse(read(CURSOR)).mcpServers).sort()).toEqual(["grammar", "notes"]);
  expect(stdout.match(/(?<=token revoke )tok_\w+/g).sort()).toEqual([earlier, replacing, added].sort());
  expect(stdout).toContain(`${join(home, ".gemini/policies/grammar-data.toml")} before the setup stay`);
});

test("undo leaves what was imported before, and removes nothing while a file cannot be restored", async () => {
  const { grammar, home, read, write, upstreams, vaultNames } = await clientHome();
  write(CURSOR, { mcpServers: { memory: memoryIn(home), other: memoryIn(home, "other") } });
  const before = read(CURSOR);
  await grammar(["import", "mcp", "--only", "memory"]);
  await grammar(["setup", "--yes"]);
  const after = read(CURSOR);
  write(CURSOR, `${after} half saved`);
  expect([(await grammar(["setup", "--undo"])).code, await upstreams()]).toEqual([1, ["memory", "other"]]);
  write(CURSOR, after);
  await grammar(["setup", "--undo"]);
  expect([read(CURSOR), await upstreams(), await vaultNames()]).toEqual([
    before,
    ["memory"],
    ["MEMORY_TOKEN"],
  ]);
});

test("undo ends whole though a flow has come to use a server, which stays with its secret", async () => {
  const { server, grammar, home, read, write, upstreams, vaultNames } = await clientHome();
  write(CURSOR, { mcpServers: { memory: memoryIn(home), other: memoryIn(home, "other") } });
  const before = read(CURSOR);
  await grammar(["setup", "--yes"]);
  const content = "# WHAT: Recall everything.\nMEMORY_READ_GRAPH:";
  await server.result("DIR_PUT", { key: "RECALL", type: "flow", content });
  const { code, stdout } = await grammar(["setup", "--undo"]);
  expect(stdout).toContain("The upstream memory stays, since RECALL cannot run without it.");
  expect([code, read(CURSOR), await upstreams(), await vaultNames()]).toEqual([
    0,
    before,
    ["memory"],
    ["MEMORY_TOKEN"],
  ]);
  expect(await server.result("RECALL", [])).toMatchObject({ entities: [] });
});

test("a journal of the first release is undone", async () => {
  const { server, grammar, read, write } = await clientHome();
  const before = '{"mcpServers": {"memory": {"command": "old"}}}';
  const entry = { command: "grammar", args: ["mcp"], env: { GRAMMAR_TOKEN: "gt_old" } };
  const path = write(CURSOR, { later: true, mcpServers: { grammar: entry } });
  const place = ["mcpServers"];
  const [moved, written] = [[{ name: "memory", place }], [{ name: "grammar", place, token: "gt_old" }]];
  const edits = [{ path, before: btoa(before), afterHash: "", moved, written }];
  const records = { imported: {}, setup: { server: "local", edits, tokens: [], upstreams: [], secrets: {} } };
  const key = randomBytes(32).toString("base64url");
  writeFileSync(join(server.storage.data, "setup.key"), key);
  writeFileSync(
    join(server.storage.data, "setup.journal"),
    new Cipher(key).seal(JSON.stringify(records), "setup journal"),
  );
  expect((await grammar(["setup", "--undo"])).code).toBe(0);
  expect(JSON.parse(read(CURSOR))).toEqual({ later: true, ...JSON.parse(before) });
});

test("a setup that was killed half way is undone", { tags: "stress" }, async () => {
  const { server, grammar, home, project, read, write, upstreams, vaultNames } = await clientHome();
  const silent = {
    command: process.execPath,
    args: ["-e", "process.stdin.resume()"],
    env: { TOKEN: "hunter-two" },
  };
  write(CURSOR, { mcpServers: { memory: memoryIn(home), silent } });
  const before = read(CURSOR);
  const child = spawnCli(["setup", "--yes"], { cwd: project, env: { ...envOf(server.storage), HOME: home } });
  await eventually(upstreams).toEqual(["memory"]);
  expect((await grammar(["setup", "--undo"])).stderr).toContain("Another setup or import is running");
  child.kill("SIGKILL");
  await eventually(() => child.signalCode).toBe("SIGKILL");
  expect((await grammar(["setup", "--undo"])).code).toBe(0);
  expect([read(CURSOR), await upstreams(), await vaultNames()]).toEqual([before, [], []]);
});

test("a server that would lose a tool stays, and so does a client whose token has limits", async () => {
  const { server, grammar, home, read, write, upstreams } = await clientHome();
  const partial = await httpUpstream({ tools: [tool("echo"), tool("")] });
  const bare = await httpUpstream({ tools: [] });
  const { token } = await server.result("TOKEN_MINT", { scope: "read", uses: 100 });
  write(CURSOR, { mcpServers: { partial: partial.server, bare: bare.server } });
  write(CLAUDE, {
    mcpServers: {
      memory: memoryIn(home),
      grammar: { command: "grammar", args: ["mcp"], env: { GRAMMAR_TOKEN: token } },
    },
  });
  const before = [read(CURSOR), read(CLAUDE)];
  const { json } = await grammar(["setup", "--yes", "--json"]);
  expect(json.clients.flatMap(({ left }) => left.map(({ reason }) => reason))).toEqual(
    ["has limits", "Not every tool", "no tools"].map((words) => expect.stringContaining(words)),
  );
  expect([[read(CURSOR), read(CLAUDE)], await upstreams()]).toEqual([before, []]);
});

test("a server that needs its client's folders stays, and one that cannot start gets advice about its entry", async () => {
  const { grammar, home, write, upstreams } = await clientHome();
  write(CURSOR, {
    mcpServers: {
      files: realServer("filesystem"),
      absent: { command: "no-such-program" },
      homeless: { ...memoryIn(home), cwd: join(home, "gone") },
    },
  });
  const { json } = await grammar(["setup", "--yes", "--json"]);
  expect(json.clients[0].left.map(({ fix }) => fix)).toEqual(
    ["Add the folders", "full path in the entry", "remove the entry"].map((words) =>
      expect.stringContaining(words),
    ),
  );
  expect(await upstreams()).toEqual([]);
});
