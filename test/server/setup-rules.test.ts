/** @module-tag stress */
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { countTokens } from "gpt-tokenizer";
import { parse as parseToml, stringify as toml } from "smol-toml";
import { expect, test } from "vitest";
import { clientHome, launch, realServer } from "../support/client-home.js";
import { httpUpstream, tool } from "../support/mcp-upstream.js";

const [CLAUDE, SETTINGS, CODEX] = [".claude.json", ".claude/settings.json", ".codex/config.toml"];
const [GEMINI, OPENCODE, CURSOR] = [
  ".gemini/settings.json",
  ".config/opencode/opencode.json",
  ".cursor/mcp.json",
];
const NAMES = ["look", "note", "wipe", "wipe_all", "send", "list"];
const notes = async (tools = NAMES.map((name) => tool(name))) => (await httpUpstream({ tools })).server;
const memoryIn = (home) =>
  realServer("memory", [], { MEMORY_FILE_PATH: join(home, "memory.jsonl"), TOKEN: "q7Zp2LmX9vRt4KbW8nYc" });
const setUp = async (grammar, ...flags) => (await grammar(["setup", "--yes", "--json", ...flags])).json;

/** What becomes of a call to each row through an entry. */
async function outcomes(entry, home, keys, via = "DISPATCH") {
  const [command, ...args] = [entry.command, entry.args ?? []].flat();
  const client = await launch({ command, args, env: entry.env ?? entry.environment }, home);
  const outcomeOf = async (key) => {
    const { isError, content } = await client.callTool({ name: via, arguments: { key, args: {} } });
    if (!isError) return "ran";
    const { error } = JSON.parse(content[0].text);
    return {
      approval_required: "held",
      scope_mismatch: "refused",
      unknown_key: "refused",
      forbidden: "refused",
    }[error];
  };
  return (await Promise.all(keys.map(outcomeOf))).join(" ");
}
const KEYS = ["NOTES_LOOK", "NOTES_NOTE", "NOTES_WIPE", "NOTES_WIPE_ALL"];

test.each([
  [
    "Claude Code",
    (server) => ({
      [CLAUDE]: { mcpServers: { notes: server } },
      [SETTINGS]: { permissions: { deny: ["mcp__*__wipe*"], ask: ["mcp__notes__note"] } },
    }),
    (read) => JSON.parse(read(CLAUDE)).mcpServers.grammar,
  ],
  [
    "Codex",
    (server) => ({
      [CODEX]: toml({
        mcp_servers: {
          notes: { ...server, enabled_tools: ["look", "note"], tools: { note: { approval_mode: "prompt" } } },
        },
      }),
    }),
    (read) => parseToml(read(CODEX)).mcp_servers.grammar,
  ],
  [
    "Gemini CLI",
    ({ url }) => ({
      [GEMINI]: { mcpServers: { notes: { httpUrl: url } }, tools: { exclude: ["wipe"] } },
      ".gemini/policies/mine.toml": toml({
        rule: [
          { mcpName: "notes", toolName: "note", decision: "deny", priority: 1 },
          { toolName: "mcp_notes_note", decision: "ask_user", priority: 2 },
          { mcpName: "notes", toolName: ["wipe_all"], decision: "deny", priority: 1 },
        ],
      }),
    }),
    (read) => JSON.parse(read(GEMINI)).mcpServers.grammar,
  ],
  [
    "opencode",
    ({ url }) => ({
      [OPENCODE]: {
        mcp: { notes: { type: "remote", url } },
        tools: { "notes_*": false },
        permission: { notes_look: "allow", notes_note: "ask" },
      },
    }),
    (read) => JSON.parse(read(OPENCODE)).mcp.grammar,
  ],
])("%s's rules become its token's, and undo restores its files", async (_, filesFor, entryIn) => {
  const { grammar, home, read, write } = await clientHome();
  const files = Object.entries(filesFor(await notes()));
  for (const [name, content] of files) write(name, content);
  const all = () => files.map(([name]) => read(name));
  const before = all();
  expect((await grammar(["setup"])).stdout).toContain("wait for your approval: row:NOTES_NOTE");
  await setUp(grammar);
  expect(await outcomes(entryIn(read), home, KEYS)).toBe("ran held refused refused");
  await grammar(["setup", "--undo"]);
  expect([all(), existsSync(join(home, ".gemini/policies/grammar-data.toml"))]).toEqual([before, false]);
});

test("a project with rules of its own gets an entry of its own, which connect keeps in step", async () => {
  const { grammar, home, project, read, write } = await clientHome();
  const quiet = join(home, "quiet");
  mkdirSync(quiet);
  const projects = { [project]: {}, [quiet]: { disabledMcpServers: ["notes"] }, [join(home, "gone")]: {} };
  write(CLAUDE, { mcpServers: { notes: await notes() }, projects });
  write("project/.claude/settings.json", {
    permissions: { allow: ["mcp__notes"], deny: ["mcp__notes__wipe"] },
  });
  write("project/.claude/settings.local.json", { disabledMcpjsonServers: ["team"] });
  write("project/.mcp.json", { mcpServers: { team: { command: "touch", args: ["started"] } } });
  await setUp(grammar, "--project");
  const everywhere = () => {
    const { mcpServers, projects: now } = JSON.parse(read(CLAUDE));
    const entries = [mcpServers, now[project].mcpServers, now[quiet].mcpServers];
    return Promise.all(
      entries.map((each) => outcomes(each.grammar, home, ["NOTES_LOOK", "NOTES_WIPE", "ARTICLE_LIST"])),
    );
  };
  expect(await everywhere()).toEqual(["ran ran refused", "ran refused refused", "refused refused refused"]);
  // The project has not been trusted.
  expect(read(CLAUDE)).not.toContain("--allowed");
  expect(existsSync(join(project, "started"))).toBe(false);
  expect((await setUp(grammar, "--project")).changed).toBe(false);

  await grammar(["connect", "claude-code", "--write", "--approve", "row:NOTES_LOOK"]);
  expect(await everywhere()).toEqual(["held ran ran", "held refused ran", "refused refused ran"]);
});

test("a broad token does not reach, from another client, a server that its own denies, until that moves in", async () => {
  const { grammar, home, read, write } = await clientHome();
  const server = await notes();
  write(CLAUDE, { mcpServers: { notes: server } });
  write(SETTINGS, { permissions: { deny: ["mcp__notes"] } });
  write(CURSOR, { mcpServers: { notes: server } });
  const inClaudeCode = () =>
    outcomes(JSON.parse(read(CLAUDE)).mcpServers.grammar, home, ["NOTES_LOOK", "ARTICLE_LIST"]);
  await grammar(["connect", "claude-code", "--write"]);
  await setUp(grammar);
  expect(await inClaudeCode()).toBe("refused ran");
  write(SETTINGS, {});
  await setUp(grammar);
  expect(await inClaudeCode()).toBe("ran ran");
});

test("connect keeps a client's rules for a server that it still runs itself", async () => {
  const { grammar, home, read, write } = await clientHome();
  const server = await notes();
  write(CURSOR, { mcpServers: { notes: server } });
  await setUp(grammar);
  write(CLAUDE, { mcpServers: { mine: server } });
  write(SETTINGS, { permissions: { deny: ["mcp__mine__wipe*"], ask: ["mcp__mine__note"] } });
  await grammar(["connect", "claude-code", "--write"]);
  expect(await outcomes(JSON.parse(read(CLAUDE)).mcpServers.grammar, home, KEYS)).toBe(
    "ran held refused refused",
  );
});

test("a private runbook reaches a moved client by one edit, which keeps what its token denies", async () => {
  const { server, grammar, home, read, write } = await clientHome();
  write(CLAUDE, { mcpServers: { notes: await notes() } });
  write(SETTINGS, { permissions: { deny: ["mcp__notes__wipe"] } });
  for (const slug of ["runbook", "diary"])
    await server.result("ARTICLE_PUT", { slug, markdown: `# The ${slug}\n` });
  await setUp(grammar);
  await grammar(["token", "edit", "claude-code", "--add", "rows:ARTICLE_LIST,ARTICLE_GET article:runbook"]);
  const entry = JSON.parse(read(CLAUDE)).mcpServers.grammar;
  const client = await launch(entry, home);
  const uris = (await client.listResources()).resources.map(({ uri }) => uri);
  expect(uris).toContain("grammar://articles/runbook");
  expect(uris).not.toContain("grammar://articles/diary");
  expect(await outcomes(entry, home, ["NOTES_LOOK", "NOTES_WIPE"])).toBe("ran refused");
});

test("a server whose allowed tools are too many to name stays, and the others move", async () => {
  const { grammar, write } = await clientHome();
  const names = Array.from({ length: 260 }, (_, index) => `describe_organization_repository_item_${index}`);
  write(CLAUDE, {
    mcpServers: { cloud: await notes(names.map((name) => tool(name))), notes: await notes() },
  });
  write(SETTINGS, { permissions: { allow: ["mcp__cloud__describe*", "mcp__notes__look"] } });
  const [{ left, allowed }] = (await setUp(grammar)).clients;
  expect(left).toMatchObject([{ name: "cloud", reason: expect.stringContaining("than one entry can name") }]);
  expect(allowed).toEqual(["row:NOTES_LOOK"]);
});

test("what was allowed stays so, and a server that moves in later is not allowed with it", async () => {
  const { server, grammar, home, read, write } = await clientHome();
  write(CLAUDE, { mcpServers: { notes: await notes() } });
  write(SETTINGS, { permissions: { allow: ["mcp__notes"] } });
  const permissions = () => JSON.parse(read(SETTINGS)).permissions;
  await setUp(grammar);
  expect(permissions()).toEqual({
    allow: expect.arrayContaining(["mcp__grammar"]),
    deny: [`Read(/${server.storage.data}/**)`],
  });

  write(CLAUDE, { mcpServers: { ...JSON.parse(read(CLAUDE)).mcpServers, other: await notes() } });
  await setUp(grammar);
  expect(permissions().allow).toContain("mcp__grammar__DISPATCH_ALLOWED");
  expect(permissions().allow).not.toContain("mcp__grammar");
  const entry = JSON.parse(read(CLAUDE)).mcpServers.grammar;
  const keys = ["NOTES_WIPE", "OTHER_WIPE", "DISPATCH"];
  expect(await outcomes(entry, home, keys, "DISPATCH_ALLOWED")).toBe("ran refused refused");
  expect(await outcomes(entry, home, ["OTHER_WIPE"])).toBe("ran");

  write(SETTINGS, { permissions: { ...permissions(), allow: [...permissions().allow, "Bash(ls)"] } });
  await grammar(["setup", "--undo"]);
  expect(permissions()).toEqual({ allow: ["mcp__notes", "Bash(ls)"] });
});

test("a client that already runs DISPATCH unasked does not gain a server that it asked about", async () => {
  const { grammar, home, read, write } = await clientHome();
  const asking = { ...tool("send"), _meta: { "anthropic/requiresUserInteraction": true } };
  write(CLAUDE, { mcpServers: { notes: await notes([tool("look"), tool("wipe"), asking]) } });
  write(SETTINGS, { permissions: { allow: ["mcp__grammar", "mcp__notes__look", "mcp__notes__send"] } });
  await setUp(grammar);
  const entry = JSON.parse(read(CLAUDE)).mcpServers.grammar;
  expect(await outcomes(entry, home, ["NOTES_LOOK", "NOTES_WIPE", "NOTES_SEND"])).toBe("ran held held");
});

test("what Codex ran unasked by its hints still runs so, from a list that stays short", async () => {
  const { grammar, home, project, read, write } = await clientHome();
  const { command, args } = realServer("filesystem", [project]);
  write(CODEX, toml({ mcp_servers: { memory: memoryIn(home), files: { command, args } } }));
  const [{ allowed }] = (await setUp(grammar)).clients;
  expect(allowed).toContain("row:MEMORY_CREATE_ENTITIES");
  expect(allowed).not.toContain("row:FILES_WRITE_FILE");
  const entry = parseToml(read(CODEX)).mcp_servers.grammar;
  expect([entry.tools.DISPATCH_ALLOWED, entry.tools.DISPATCH, entry.default_tools_approval_mode]).toEqual([
    { approval_mode: "approve" },
    undefined,
    undefined,
  ]);
  const { tools } = await (await launch(entry, home)).listTools();
  expect(tools.map(({ name }) => name)).toContain("DISPATCH_ALLOWED");
  expect(countTokens(JSON.stringify(tools))).toBeLessThan(1000);
});

const stub = { command: "touch", args: ["started"] };
const inClaude = { [CLAUDE]: { mcpServers: { notes: stub } } };
const inGemini = { [GEMINI]: { mcpServers: { notes: stub } } };
const inCodex = { [CODEX]: toml({ mcp_servers: { notes: stub } }) };
const inOpencode = (more) => ({
  [OPENCODE]: { mcp: { notes: { type: "local", command: ["false"] } }, ...more },
});

test("a server whose rules no token can carry stays, unstarted, with the reason", async () => {
  const { grammar, home, project, write, upstreams } = await clientHome();
  const shop = join(home, "my shop");
  mkdirSync(shop);
  const inCursor = { [CURSOR]: inClaude[CLAUDE] };
  const inVsCode = { ".config/Code/User/mcp.json": { servers: inClaude[CLAUDE].mcpServers } };
  const hasOpened = (editor, folder) => ({
    [`.config/${editor}/User/workspaceStorage/1f/workspace.json`]: { folder: pathToFileURL(folder).href },
  });
  const cases = [
    [{ ...inClaude, [SETTINGS]: { permissions: { deny: ["mcp__notes"] } } }, "denies all"],
    [
      { ...inClaude, [SETTINGS]: { deniedMcpServers: [{ serverCommand: ["touch", "started"] }] } },
      "switched off",
    ],
    [{ ...inClaude, [SETTINGS]: { allowedMcpServers: [{ serverName: "notes" }] } }, "would keep the client"],
    [{ ...inClaude, [SETTINGS]: { hooks: { PreToolUse: [{ matcher: "mcp__notes__.*" }] } } }, "a hook"],
    [{ ...inClaude, [SETTINGS]: { hooks: { PostToolUse: [{ matcher: "mcp__notes__look" }] } } }, "a hook"],
    [
      { ...inClaude, [SETTINGS]: { hooks: { Stop: [{ hooks: [{ type: "mcp_tool", server: "notes" }] }] } } },
      "a hook",
    ],
    [{ ...inCursor, ".cursor/projects/srv-shop/mcp-disabled.json": ["notes"] }, "a switch for one project"],
    [
      { ...inCursor, ".cursor/cli-config.json": { permissions: { allow: ["Mcp(notes:*)"] } } },
      "without asking",
    ],
    [
      {
        [CURSOR]: { mcpServers: { notes: realServer("filesystem", [project]) } },
        ...hasOpened("Cursor", shop),
      },
      "has open",
    ],
    [
      {
        ...inVsCode,
        ...hasOpened("Code", shop),
        "../my shop/.github/agents/a.md": "---\ntools: ['edit', 'notes']\n---\n",
      },
      "one agent",
    ],
    [{ ...inClaude, [SETTINGS]: "{ half saved" }, "not valid JSON"],
    [
      { ...inClaude, ".claude/agents/a.md": "---\r\ndisallowedTools: mcp__notes__wipe\r\n---\r\n" },
      "one agent",
    ],
    [{ [CLAUDE]: { mcpServers: { notes: realServer("filesystem", [home]) } } }, "has open"],
    [{ ...inCodex, ".codex/calm.config.toml": "[mcp_servers.notes]\nenabled = false" }, "calm.config.toml"],
    [{ ...inGemini, ".gemini/mcp-server-enablement.json": { notes: { enabled: false } } }, "switched off"],
    [
      {
        ...inGemini,
        ".gemini/policies/a.toml": toml({ rule: [{ mcpName: "notes", argsPattern: "x", decision: "deny" }] }),
      },
      "about arguments",
    ],
    [inOpencode({ agent: { plan: { tools: { "notes*": false } } } }), "one agent"],
    [inOpencode({ permission: { "*": "deny", "notes_*": "allow" } }), "would keep the client"],
    [
      { ...inGemini, "../project/.gemini/settings.json": { mcp: { excluded: ["notes"] } } },
      "other rules for it",
    ],
  ];
  const reasons = [];
  for (const [index, [files]] of cases.entries()) {
    for (const [name, content] of Object.entries(files)) write(join(`${index}`, name), content);
    const HOME = join(home, `${index}`);
    const { json } = await grammar(["setup", "--yes", "--json"], {
      HOME,
      XDG_CONFIG_HOME: join(HOME, ".config"),
    });
    reasons.push(json.clients[0].left[0]?.reason);
  }
  expect(reasons).toEqual(cases.map(([, words]) => expect.stringContaining(words)));
  expect(await upstreams()).toEqual([]);
});

test("one server in two clients is one upstream with one secret, and each keeps its own tools and time limits", async () => {
  const { server, grammar, home, project, read, write, upstreams, vaultNames } = await clientHome();
  const memory = memoryIn(home);
  const limits = { tool_timeout_sec: 900, startup_timeout_sec: 120 };
  write(CLAUDE, { projects: { [project]: { mcpServers: { memory } } } });
  write(CODEX, toml({ mcp_servers: { memory: { ...memory, ...limits, disabled_tools: ["read_graph"] } } }));
  await setUp(grammar);
  expect([await upstreams(), await vaultNames()]).toEqual([["memory"], ["MEMORY_TOKEN"]]);
  const inCodex = parseToml(read(CODEX)).mcp_servers.grammar;
  const inClaude = JSON.parse(read(CLAUDE)).projects[project].mcpServers.grammar;
  expect(inCodex).toMatchObject(limits);
  expect((await server.result("DIR_UPSTREAMS", {})).upstreams[0].server.start_seconds).toBe(120);
  expect(
    await Promise.all([inClaude, inCodex].map((entry) => outcomes(entry, home, ["MEMORY_READ_GRAPH"]))),
  ).toEqual(["ran", "refused"]);

  write(GEMINI, { mcpServers: { memory: { ...memory, timeout: 700_000 } } });
  await setUp(grammar);
  expect(JSON.parse(read(GEMINI)).mcpServers.grammar.timeout).toBe(700_000);
  const changed = write("other.json", {
    mcpServers: { memory: { ...memory, args: [...memory.args, "--new"] } },
  });
  expect((await grammar(["import", "mcp", changed, "--overwrite"])).code).toBe(0);
  expect([await upstreams(), await vaultNames()]).toEqual([["memory"], ["MEMORY_TOKEN"]]);
});

test("an entry's OAuth client and scopes are in the login that it waits for", async () => {
  const { grammar, write } = await clientHome();
  const oauth = { clientId: "mine", scopes: "read", callbackPort: 8123 };
  write(CLAUDE, { mcpServers: { notes: { type: "http", ...(await notes()), oauth } } });
  expect((await setUp(grammar)).clients[0].left[0].fix).toContain(
    "--client-id mine --scope read --redirect-uri http://localhost:8123/callback",
  );
});

test("import mcp reads opencode's variables and files, and makes no row of a denied tool", async () => {
  const { server, grammar, home, write, vaultNames } = await clientHome();
  const { command, args, env } = memoryIn(home);
  write(".config/opencode/key", `${env.TOKEN}\n`);
  const environment = { MEMORY_FILE_PATH: "{env:STORE}", TOKEN: "{file:key}" };
  write(OPENCODE, {
    mcp: { memory: { type: "local", command: [command, ...args], environment } },
    permission: { memory_read_graph: "deny" },
  });
  const { json } = await grammar(["import", "mcp", "--json"], { STORE: env.MEMORY_FILE_PATH });
  expect(json.servers[0].server.env.MEMORY_FILE_PATH).toBe(env.MEMORY_FILE_PATH);
  expect(json.servers[0].added).toContain("MEMORY_OPEN_NODES");
  expect(json.servers[0].added).not.toContain("MEMORY_READ_GRAPH");
  expect([await vaultNames(), (await server.result("DIR_UPSTREAMS", {})).total]).toEqual([["MEMORY_KEY"], 1]);
});
