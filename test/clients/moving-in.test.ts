import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { realServer } from "../support/client-home.js";
import { writeFiles } from "../support/night.js";
import { computerWith } from "./computer.js";
import { callMcp, callTool, shell } from "./scripted-model.js";

const appended = (home, name, text) => ({ [name]: `${readFileSync(join(home, name), "utf8")}\n${text}\n` });
const merged = (home, name, more) => ({
  [name]: JSON.stringify({ ...JSON.parse(readFileSync(join(home, name), "utf8")), ...more }),
});

/**
 * For each client: its own command that adds a server, the rules that deny `delete_entities` and ask about
 * `create_relations`, and a run in which only what its rules allow can happen. `trusting` allows the server `memory`.
 */
const CLIENTS = {
  claude: {
    file: ".claude.json",
    add: (name, words, variable) => [
      "claude",
      "mcp",
      "add",
      "-s",
      "user",
      name,
      "-e",
      variable,
      "--",
      ...words,
    ],
    rules: () => ({
      ".claude/settings.json": JSON.stringify({
        permissions: {
          allow: ["mcp__memory"],
          ask: ["mcp__memory__create_relations"],
          deny: ["mcp__memory__delete_entities"],
        },
      }),
    }),
    unattended: ["claude", "-p", "Do the steps."],
    read: (path) => callTool(/^__Read$/, { file_path: path }),
  },
  codex: {
    file: ".codex/config.toml",
    add: (name, words, variable) => ["codex", "mcp", "add", name, "--env", variable, "--", ...words],
    rules: (home) => ({
      ".codex/config.toml": appended(
        home,
        ".codex/config.toml",
        '[mcp_servers.memory.tools.create_relations]\napproval_mode = "prompt"',
      )[".codex/config.toml"].replace(
        "[mcp_servers.memory]",
        '$&\nrequired = true\ndefault_tools_approval_mode = "approve"\ndisabled_tools = ["delete_entities"]',
      ),
    }),
    unattended: ["codex", "exec", "--skip-git-repo-check", "Do the steps."],
  },
  gemini: {
    file: ".gemini/settings.json",
    add: (name, words, variable) => [
      ...["gemini", "mcp", "add", "-s", "user", name, ...words, "-e", variable],
      ...(name === "memory" ? ["--trust"] : []),
    ],
    rules: () => ({
      ".gemini/policies/mine.toml": [
        '[[rule]]\nmcpName = "memory"\ntoolName = "delete_entities"\ndecision = "deny"\npriority = 500',
        '[[rule]]\ntoolName = "mcp_memory_create_relations"\ndecision = "ask_user"\npriority = 500',
      ].join("\n"),
    }),
    unattended: ["gemini", "-p", "Do the steps."],
    read: (path) => shell(`cat ${path}`),
  },
  opencode: {
    file: ".config/opencode/opencode.json",
    add: (name, words, variable) => ["opencode", "mcp", "add", name, "--env", variable, "--", ...words],
    rules: (home) =>
      merged(home, ".config/opencode/opencode.json", {
        permission: { memory_delete_entities: "deny", memory_create_relations: "ask" },
      }),
    unattended: ["opencode", "run", "Do the steps."],
    read: (path) => callTool(/^__read$/, { filePath: path }),
  },
};

const ENTITIES = { entities: [{ name: "Ada", entityType: "person", observations: [] }] };
const RELATIONS = { relations: [{ from: "Ada", to: "Ada", relationType: "knows" }] };
const COUNTS_NAMES = `const { entities } = await call("MEMORY_READ_GRAPH");
return entities[0].name + " x " + entities.length;`;
const dispatch = (key, args, tool = "DISPATCH") => callMcp("grammar", tool, { key, args });

/** A computer whose client has these memory servers, and its rules about the one named `memory`. */
async function withServers(client, names) {
  const computer = await computerWith(client);
  const { home, run, model } = computer;
  const { add, rules, unattended } = CLIENTS[client];
  const env = { GEMINI_CLI_TRUST_WORKSPACE: "true" };
  const { command, args } = realServer("memory");
  const storeOf = (name) => join(home, `${name}.jsonl`);
  for (const name of names) {
    const added = await run(add(name, [command, ...args], `MEMORY_FILE_PATH=${storeOf(name)}`), { env });
    expect(added.code, added.stderr).toBe(0);
  }
  writeFiles(home, rules(home));
  return {
    ...computer,
    stored: (name) => (existsSync(storeOf(name)) ? readFileSync(storeOf(name), "utf8") : ""),
    async unattended(steps) {
      model.play(steps);
      await run(unattended, { env });
      return model.results();
    },
  };
}

describe.each(Object.keys(CLIENTS))("%s", (client) => {
  test("moves in with its rules, searches, calls, is refused, is approved, and moves out again", async () => {
    const { home, data, serve, grammar, run, stored, unattended } = await withServers(client, ["memory"]);
    const owner = await serve();
    const settings = () => readFileSync(join(home, CLIENTS[client].file), "utf8");
    const done = await grammar(["setup", "--yes", "--json"]);
    expect(done.json.clients).toMatchObject([{ moved: [{ name: "memory" }], left: [] }]);
    expect(settings()).not.toContain("MEMORY_FILE_PATH");

    const [found, created, denied, held, waited, scripted] = await unattended([
      callMcp("grammar", "DIR_SEARCH", { q: "create entities" }),
      dispatch("MEMORY_CREATE_ENTITIES", ENTITIES),
      dispatch("MEMORY_DELETE_ENTITIES", { entityNames: ["Ada"] }),
      dispatch("MEMORY_CREATE_RELATIONS", RELATIONS),
      async (request) => {
        expect(stored("memory")).not.toContain("knows");
        const [{ id }] = (await owner.result("RECEIPT_LIST", { state: "pending" })).receipts;
        await grammar(["receipt", "approve", id], { env: { TERMINAL_KEY: owner.ownerKey } });
        return callMcp("grammar", "RECEIPT_WAIT", { receipt: id })(request);
      },
      callMcp("grammar", "SCRIPT_RUN", { code: COUNTS_NAMES }),
    ]);
    expect([found, created, denied, held, waited]).toEqual(
      [/MEMORY_CREATE_ENTITIES/, /Ada/, /scope_mismatch|unknown_key/, /approval_required/, /knows/].map(
        (text) => expect.stringMatching(text),
      ),
    );
    expect(stored("memory")).toMatch(/"entity".*"knows"/s);
    expect(scripted).toContain("Ada x 1");

    expect((await grammar(["setup", "--undo"])).code).toBe(0);
    expect(settings()).not.toContain("gt_");
    const [graph] = await unattended([callMcp("memory", "read_graph")]);
    expect(graph).toContain("Ada");
    const left = await run(["grep", "-rls", data, ".claude/settings.json", ".gemini/policies", ".config"], {
      cwd: home,
    });
    expect(left.stdout).toBe("");
  });

  test.skipIf(client === "opencode")(
    "runs unasked what it had allowed, and nothing of another server",
    async () => {
      const { serve, grammar, stored, unattended, model } = await withServers(client, ["memory", "other"]);
      await serve();
      expect((await grammar(["setup", "--yes", "--json"])).json.clients[0].left).toEqual([]);
      const remove = { deletions: [{ entityName: "Ada", observations: ["x"] }] };
      const offered = () => model.requests.at(-1).tools.some(({ name }) => name.endsWith("DISPATCH"));
      const [created, viaAllowed, viaDispatch] = await unattended([
        dispatch("MEMORY_CREATE_ENTITIES", ENTITIES, "DISPATCH_ALLOWED"),
        dispatch("OTHER_DELETE_OBSERVATIONS", remove, "DISPATCH_ALLOWED"),
        (request) => (offered() ? dispatch("OTHER_DELETE_OBSERVATIONS", remove)(request) : { text: "Done." }),
      ]);
      expect([created, viaAllowed]).toEqual([
        expect.stringContaining("Ada"),
        expect.stringContaining("not a row that the user has allowed"),
      ]);
      expect(viaDispatch ?? "").not.toContain("successfully");
      expect(stored("memory")).toContain("Ada");
    },
  );
});

test.each(["claude", "gemini", "opencode"])(
  "%s is kept out of the data folder by connect",
  async (client) => {
    const { data, home, grammar, serve, ask } = await computerWith(client);
    await serve();
    writeFileSync(join(data, "note.txt"), "only-for-the-owner");
    const read = async () =>
      (
        await ask([CLIENTS[client].read(join(data, "note.txt"))], {
          cwd: client === "opencode" ? undefined : home,
        })
      ).results[0];
    await grammar(["connect", client === "claude" ? "claude-code" : client, "--write"]);
    expect(await read()).toMatch(/denied|rule|policy/i);
    await grammar(["setup", "--undo"]);
    expect(await read()).toContain("only-for-the-owner");
  },
);

test("codex is kept out of the data folder by its permission profile", async () => {
  const { data, home, grammar, serve, run } = await computerWith("codex");
  await serve();
  writeFileSync(join(data, "note.txt"), "only-for-the-owner");
  const file = join(home, ".codex/config.toml");
  const profile = '[permissions.mine.filesystem]\n":root" = "read"';
  writeFileSync(file, `default_permissions = "mine"\n${readFileSync(file, "utf8")}\n${profile}\n`);
  const read = async () => await run(["codex", "sandbox", "-P", "mine", "cat", join(data, "note.txt")]);
  expect(await read()).toMatchObject({ stdout: "only-for-the-owner" });
  await grammar(["connect", "codex", "--write"]);
  expect(await read()).toMatchObject({ stdout: "", stderr: expect.stringContaining("cat:") });
});

test("a project's own rules hold in that project of Claude Code, and nowhere else", async () => {
  const { project, home, serve, grammar, run, model, stored, unattended } = await withServers("claude", [
    "memory",
    // With only one server's few tools, the client would be listed those in place of DISPATCH.
    "other",
  ]);
  const allow = ["mcp__memory", "mcp__other"];
  writeFiles(home, { ".claude/settings.json": JSON.stringify({ permissions: { allow } }) });
  const deny = ["mcp__memory__create_e*"];
  writeFiles(project, { ".claude/settings.local.json": JSON.stringify({ permissions: { deny } }) });
  await serve();
  await grammar(["setup", "--yes"]);
  const steps = [dispatch("MEMORY_CREATE_ENTITIES", ENTITIES)];
  expect([await unattended(steps), stored("memory")]).toEqual([[expect.stringContaining("scope")], ""]);
  await run(CLIENTS.claude.unattended, { cwd: home });
  expect([model.results(), stored("memory")]).toEqual([
    [expect.stringContaining("Ada")],
    expect.stringContaining("Ada"),
  ]);
});

test("a server that opencode has switched off in another of its projects stays", async () => {
  const { home, grammar, run, model } = await withServers("opencode", ["memory"]);
  const elsewhere = join(home, "elsewhere");
  writeFiles(elsewhere, { "opencode.json": JSON.stringify({ mcp: { memory: { enabled: false } } }) });
  const left = async () => (await grammar(["setup", "--json"])).json.clients[0].left;
  expect(await left()).toEqual([]);
  model.play([]);
  await run(CLIENTS.opencode.unattended, { cwd: elsewhere });
  expect(await left()).toMatchObject([{ reason: expect.stringContaining(elsewhere) }]);
});
