// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the clients' variables

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { PassThrough } from "node:stream";
import { withInstallations, withTemporary } from "../../../src/executor/sandbox/named-paths.js";
import { tracerOf } from "../../../src/features/work/definition/tracer.js";
import { tasksIn } from "../../../src/features/work/task-file.js";
import { describeTable } from "../../../src/hosts/node/backup/copy.js";
import { openBackup, writeManifest } from "../../../src/hosts/node/backup/file.js";
import { SqliteLink } from "../../../src/hosts/node/backup/link.js";
import { lfsPointers, newOutwardLinks } from "../../../src/hosts/node/git/references.js";
import { Cipher } from "../../../src/kernel/vault/cipher.js";
import { computerOf } from "../../../src/programs/setup/clients/clients.js";
import { editConfig, parseConfig } from "../../../src/programs/setup/clients/config.js";
import { allowedIn, isGrammarEntry, keepingTimeouts } from "../../../src/programs/setup/clients/entry.js";
import { convertEntry } from "../../../src/programs/setup/convert/convert.js";
import { Journal, noSetup } from "../../../src/programs/setup/journal.js";
import { matches } from "../../../src/programs/setup/rules/rule.js";
import { rulesOf } from "../../../src/programs/setup/rules/rulebooks.js";
import { AGENTS } from "../../../src/programs/worker/agents/agents.js";
import { AgentEvents } from "../../../src/programs/worker/agents/events.js";

const ADDED = { name: "new one", place: ["mcp_servers"], value: { command: "a", env: { B: 'c"' } } };

function rewriteConfig(input) {
  const config = parseConfig("config", Buffer.from(input));
  const edited = editConfig(config, { remove: config.entries.slice(0, 1), add: [ADDED] });
  assert.deepEqual(
    parseConfig("config.toml", edited).entries.find(({ name }) => name === ADDED.name),
    ADDED,
  );
}

const entryOf =
  (client) =>
  (text, { folder }) => {
    for (const { value } of parseConfig("config", Buffer.from(`{"servers": {"a": ${text}}}`)).entries) {
      if (isGrammarEntry(value)) allowedIn(value);
      keepingTimeouts({}, [value]);
      convertEntry(value, { client, folders: [folder], home: folder, env: { KEY: "abc123" } });
    }
  };

let homes = 0;

/** Each has a home of its own, since a file is read again only if it seems to have changed. */
const rulesIn =
  (client, file) =>
  (text, { folder }) => {
    const home = join(folder, `home-${homes++}`);
    mkdirSync(dirname(join(home, file)), { recursive: true });
    writeFileSync(join(home, file), text);
    try {
      const { read, toolName } = rulesOf(client);
      const { rules, special, offIn } = read(computerOf({ HOME: home }, "linux"));
      for (const rule of [...rules, ...special])
        matches(rule, "a", toolName("a", "list_all_the_things_in_it"));
      offIn({ name: "a", value: { url: "https://h.test/mcp" } });
    } finally {
      rmSync(home, { recursive: true });
    }
  };

const outputOf =
  (agent) =>
  (text, { folder }) => {
    const [events, output] = [new AgentEvents(AGENTS[agent], folder), new PassThrough()];
    events.follow(output);
    // Nothing catches what a listener throws, so even a refusal would end the worker.
    assert.doesNotThrow(() => output.emit("data", `${text}\n`));
    const { tokens = 0, cost = 0 } = events.usage ?? {};
    assert(tokens >= 0 && cost >= 0);
  };

const PROJECT = {
  "package.json": '{"scripts": {"test": "vitest run"}}',
  "a/package.json": '{"name": "a", "scripts": {"test": "jest"}}',
  "a/b.test.js": "",
  "tests/test_a.py": "",
  "check.sh": "cd $(dirname $0)/a && npm t",
};

function trace(command, more = {}) {
  const files = new Map(Object.entries({ ...PROJECT, ...more }));
  const list = async (folder) =>
    [...files.keys()]
      .filter((path) => folder === "" || path.startsWith(`${folder}/`))
      .map((path) => path.slice(folder && folder.length + 1).split("/"))
      .map(([name, ...rest]) => ({ name, isFolder: rest.length > 0 }));
  const tree = { workspace: "", read: async (path) => files.get(path), list };
  return tracerOf(tree).trace({ setup: "npm ci", tests: [{ command, decides: true }] });
}

const definedBy = (file, command) => (text) => trace(command, { [file]: text });

function readLinks(text) {
  const [tree, batch = ""] = text.split("\n\n\n");
  const git = async ([command, ...args]) =>
    command === "cat-file" ? batch : args.includes("new") ? tree : "";
  return newOutwardLinks({ git }, "old", "new");
}

function confine(text, { folder }) {
  const paths = [{ path: folder, access: "scratch" }];
  const command = text.replaceAll("HERE", folder).split("\n");
  return [withTemporary(paths, command), withInstallations(paths, command)];
}

const NOTES = { name: "notes", columns: ["id", "text"] };

/** Its pages are small, so that most changes fall on something that is read. */
async function smallBackup() {
  const folder = mkdtempSync(join(tmpdir(), "grammar-fuzz-"));
  const link = new SqliteLink(join(folder, "backup"));
  await link.run("pragma page_size = 512; create table notes (id integer primary key, text text)");
  await link.run("insert into notes values (1, 'one'), (2, 'two')");
  writeManifest(link, { format: 1, created_at: "", tables: [await describeTable(link, NOTES, () => {})] });
  await link.close();
  const bytes = readFileSync(join(folder, "backup"));
  rmSync(folder, { recursive: true });
  return bytes;
}

async function readBackup(bytes, { folder }) {
  writeFileSync(join(folder, "backup"), bytes);
  const { link } = await openBackup(join(folder, "backup"), () => {});
  const rows = [...link.rows(NOTES)];
  await link.close();
  assert.equal(String(rows.sort()), "1,one,2,two");
}

const RECORDS = { imported: {}, stored: {}, connected: [], setup: { ...noSetup(), tokens: ["tok_a"] } };
const sealedUnder = (key) => new Cipher(key).seal(JSON.stringify(RECORDS), "setup journal");

/** What it holds is sealed, so a changed file must be refused, or else hold the same. */
async function readJournal(content, { folder }) {
  writeFileSync(join(folder, "setup.key"), "own key");
  writeFileSync(join(folder, "setup.journal"), content);
  const client = { call: async () => ({ key: "server's key" }) };
  assert.deepEqual((await Journal.open({ settings: { data: folder }, client })).records, RECORDS);
}

const JSONC = '// a\r\n{"mcpServers": {"a": {"command": "b"}, /* c */ "d": {"url": "e"},}, "f": [1]}';
const HASH = "a".repeat(40);
const hooks = (event) => ({
  [event]: [{ matcher: "mcp_+a.*", hooks: [{ type: "mcp_tool", server: "a", command: "b mcp__a__c" }] }],
});

/** What setup and the overnight worker read on the user's computer. */
export const PROGRAMS = {
  "client's JSON file": [
    rewriteConfig,
    JSONC,
    Buffer.from(`\ufeff${JSONC}`, "utf16le"),
    { mcp: { a: { type: "local" } }, mcp_servers: { b: {} }, projects: { "/c": { mcpServers: { d: {} } } } },
  ],
  "client's TOML file": [
    rewriteConfig,
    'a = 1979-05-27 # b\n[mcp_servers.c]\nargs = ["""d\n""", \'e\']\n[mcp_servers.c.env]\n"F" = 1\n[[g]]\nh = 2\n',
    'mcp_servers = { a = { command = "b" }, c.url = "d" }\n',
  ],
  "VS Code's entry": [
    entryOf("vscode"),
    {
      command: "a",
      args: ["--key=${env:KEY}", "${workspaceFolder}/b"],
      env: { A: "${input:c}" },
      cwd: "~/d",
    },
    { type: "http", url: "https://a:b@h.test/mcp?key=${KEY:-c}", headers: { Authorization: "Bearer gt_a" } },
  ],
  "Codex's entry": [
    entryOf("codex"),
    {
      command: "docker run -e KEY a",
      env_vars: [{ name: "KEY" }],
      tool_timeout_sec: 5,
      enabled_tools: ["a(b)"],
    },
    { url: "https://h.test/", bearer_token_env_var: "KEY", env_http_headers: { A: "KEY" }, scopes: ["a"] },
  ],
  "opencode's entry": [
    entryOf("opencode"),
    { type: "local", command: ["a", "{env:KEY}"], environment: { A: "b" }, timeout: 5000 },
    { type: "remote", url: "https://h.test/", oauth: { clientId: "a", scope: "b c", callbackPort: 8 } },
  ],
  "Claude Code's rules": [
    rulesIn("claude-code", ".claude/settings.json"),
    {
      permissions: { allow: ["mcp__a"], ask: ["mcp__a__*(b)"], deny: ["mcp__*"] },
      hooks: { ...hooks("PreToolUse"), ...hooks("Elicitation") },
      deniedMcpServers: [{ serverUrl: "https://*.example/*" }, { serverCommand: ["a"] }],
      allowedMcpServers: [{ serverName: "a" }],
    },
  ],
  "Claude Code's agent file": [
    rulesIn("claude-code", ".claude/agents/a.md"),
    "---\ndescription: a\n  b\ntools: mcp__a__b, Read\nmcpServers:\n  - a\n---\nc",
  ],
  "Codex's rules": [
    rulesIn("codex", ".codex/config.toml"),
    {
      mcp_servers: { a: { default_tools_approval_mode: "auto", tools: { b: { approval_mode: "writes" } } } },
      profiles: { c: { mcp_servers: { a: {} } } },
      hooks: hooks("PreToolUse"),
    },
  ],
  "Gemini's rules": [
    rulesIn("gemini", ".gemini/settings.json"),
    {
      tools: { exclude: ["b"], allowed: ["mcp_a_c(d)"], core: ["e"] },
      mcp: { allowed: ["a"] },
      mcpServers: { a: { trust: true } },
      hooks: hooks("BeforeTool"),
    },
  ],
  "Gemini's policy": [
    rulesIn("gemini", ".gemini/policies/a.toml"),
    '[[rule]]\nmcpName = "a"\ntoolName = ["b", "*"]\ndecision = "deny"\npriority = 5\n',
    {
      rule: [
        {
          mcpName: "a",
          toolName: "b",
          decision: "allow",
          priority: 5,
          modes: [],
          toolAnnotations: { c: true },
        },
      ],
    },
  ],
  "opencode's rules": [
    rulesIn("opencode", ".config/opencode/opencode.json"),
    {
      tools: { "a_*": false },
      permission: { "a_?*b": "ask", c: { "*": "deny" } },
      agent: { d: { permission: "ask" } },
      mcp: { a: {} },
    },
    '{"permission": {"*?*b": "ask"}}',
  ],
  "Cursor's rules": [
    rulesIn("cursor", ".cursor/cli-config.json"),
    { permissions: { allow: ["Mcp(a:*)"], deny: ["Mcp(*:b)"] } },
  ],
  "VS Code's rules": [
    rulesIn("vscode", ".config/Code/User/settings.json"),
    { "chat.tools.eligibleForAutoApproval": { "a/b": false, c: false }, "chat.mcp.access": "none" },
  ],
  "Claude Code's output": [
    outputOf("claude"),
    { type: "assistant", message: { id: "a", usage: { input_tokens: 1, cache_read_input_tokens: 2 } } },
    {
      type: "result",
      modelUsage: { a: { inputTokens: 1 } },
      total_cost_usd: 0.1,
      is_error: true,
      result: "b",
    },
  ],
  "Codex's output": [
    outputOf("codex"),
    { type: "turn.completed", usage: { input_tokens: 1 } },
    { type: "turn.failed", error: { message: "a" } },
    { type: "event_msg", payload: { info: { total_token_usage: { output_tokens: 1 } } } },
  ],
  "Gemini's output": [
    outputOf("gemini"),
    { type: "gemini", id: "a", tokens: { total: 1 } },
    { type: "result", stats: { total_tokens: 1 }, status: "error", error: { message: "a" } },
  ],
  "opencode's output": [
    outputOf("opencode"),
    { type: "error", error: { name: "a", data: { statusCode: 429, message: "b" } } },
    { type: "step_finish", part: { id: "a", cost: 0.1, tokens: { input: 1, cache: { read: 2 } } } },
  ],
  backup: [readBackup, await smallBackup()],
  "setup's journal": [
    readJournal,
    sealedUnder("own key"),
    Buffer.from(sealedUnder("own key")),
    `locked:${sealedUnder("server's key")}`,
  ],
  "task file": [
    (text) => tasksIn(text.slice(0, 30_000), "tasks.yaml"),
    "tasks:\n  - id: 010\n    objective: a\n    depends_on: b\n    red_first: yes\n    acceptance:\n      - command: c\n",
    [{ id: "a", priority: "2", acceptance: [{ call: "B", args: { c: 1 } }] }],
  ],
  "test command": [
    (text) => trace(text),
    'A=b timeout 5 sh -c "npm test -w a" 2>&1 | tee `c` && (cd a; npx jest -c d.js) # e\n./check.sh',
    "uv run python3 -m pytest tests/ && go test ./... ; cargo test -p a || make -C a -f b check",
  ],
  "package.json": [
    definedBy("package.json", "npm test && npm test --workspaces"),
    {
      workspaces: ["{a,b}", "!c/**"],
      scripts: { pretest: "run-s a:*", "a:b": "sh check.sh", test: "jest" },
      jest: { a: 1 },
      bin: { jest: "a" },
      devDependencies: { jest: "file:a" },
    },
  ],
  Makefile: [
    definedBy("Makefile", "make test"),
    "A ?= b $(C)\nC += npm\ninclude {d,e}.mk\nifdef A\ndefine F\ng\nendef\nelse\nendif\n.PHONY: test\ntest: h ; i\n\t@$(A) \\\n\t test\nh:\n\t$(C) test > $@\n",
  ],
  "pyproject.toml": [
    definedBy("pyproject.toml", "pytest && tox && poetry run pytest"),
    '[tool.pytest.ini_options]\naddopts = "-p a"\ntestpaths = ["tests"]\n[tool.tox]\nb = 9007199254740991\n',
  ],
  "tox.ini": [
    definedBy("tox.ini", "tox -e a && pytest"),
    "[pytest]\na = b\n  c\n; d\n[testenv]\ncommands: pytest {posargs}\n",
  ],
  "pnpm-workspace.yaml": [
    definedBy("pnpm-workspace.yaml", "pnpm -r test"),
    "packages: &a\n  - a\n  - '!b/*'\nc: *a\n",
  ],
  "git's list of links": [
    readLinks,
    `120000 blob ${HASH}\ta/b\x00100644 blob ${HASH}\tc\0\n\n\n${HASH}\n../a/./c`,
  ],
  "git's LFS pointers": [
    (text) => lfsPointers({ git: async () => text.slice(0, 4096) }),
    `a b\0oid sha256:${"a".repeat(64)}\n`,
  ],
  "command's paths": [confine, "node\nHERE/a.js\n--b='HERE/../c' HERE", "HERE/a\nb.sh"],
};
