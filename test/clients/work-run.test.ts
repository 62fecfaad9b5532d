import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { BRANCH, writeFiles } from "../support/night.js";
import { CLIENTS } from "./clients.js";
import { computerWith } from "./computer.js";
import { callMcp, refuse, shell } from "./scripted-model.js";
import { USAGE } from "./wire-formats.js";

const TOKENS_PER_ANSWER = USAGE.input + USAGE.output;
/** Each step differs, or the client would take them for a loop and stop. */
const ENDLESS = Array.from({ length: 100 }, (_, step) => shell(`sleep 1; echo ${step}`));
const REPORTS_COST = ["claude", "opencode"];

/** A computer with a server, and these tasks. Each is done once there is a file with its name. */
async function nightWith(client, ids = ["a"]) {
  const computer = await computerWith(client);
  const server = await computer.serve(["--workspace", computer.project, "--allow-exec"]);
  for (const task_id of ids) {
    const acceptance = [{ command: `test -f ${task_id}.txt` }];
    const task = { task_id, objective: `Write ${task_id}.txt`, acceptance, capabilities: ["ECHO"] };
    expect(await server.request("POST", "/api/work/task", task)).toMatchObject({ ok: true });
  }
  return {
    ...computer,
    server,
    task: async (id) => (await server.get(`/api/work/task/${id}`)).task,
    work: (flags, options) =>
      computer.grammar(
        ["work", "run", "--json", "--worktree", "--until-empty", "--backoff", "1", ...flags],
        options,
      ),
    report: async () => (await computer.grammar(["work", "report", "--json"])).json,
  };
}

/** The files in which each client finds a server of the user's, or of the project's, which leaves a mark if it starts. */
function serverFiles(client, home) {
  const entry = { command: "sh", args: ["-c", "touch started.txt"] };
  const table = `[mcp_servers.mine]\ncommand = "sh"\nargs = ${JSON.stringify(entry.args)}\n`;
  const [user, project, settings] = {
    claude: [".claude.json", ".mcp.json", { mcpServers: { mine: entry } }],
    codex: [".codex/config.toml", ".codex/config.toml"],
    gemini: [".gemini/settings.json", ".gemini/settings.json", { mcpServers: { mine: entry } }],
    opencode: [
      ".config/opencode/opencode.json",
      "opencode.json",
      {
        $schema: "https://opencode.ai/config.json",
        mcp: { mine: { type: "local", command: [entry.command, ...entry.args] } },
      },
    ],
  }[client];
  const before = existsSync(join(home, user)) ? readFileSync(join(home, user), "utf8") : "{}";
  return {
    [user]: settings ? JSON.stringify({ ...JSON.parse(before), ...settings }) : `${before}\n${table}`,
    [`project/${project}`]: (settings ? JSON.stringify(settings) : table).replace("mine", "ours"),
  };
}

describe.each(Object.keys(CLIENTS))("%s", (client) => {
  test("lands a task, calls a row through its lease, and starts no other MCP server", async () => {
    const { model, work, git, home, server, report } = await nightWith(client);
    writeFiles(home, serverFiles(client, home));
    git("add", ".");
    git("commit", "--quiet", "--message=Add a server");
    model.play([callMcp("grammar(?:.lease)?", "ECHO", { text: "by the lease" }), shell("echo done > a.txt")]);
    const name = client === "opencode" ? "scripted/scripted" : "chosen-model";
    const { json } = await work(["--with", client, "--", "--model", name]);

    expect(json).toMatchObject({ ok: true, accepted: ["a"] });
    expect(git("diff", "--name-only", "main", BRANCH)).toBe("a.txt");
    expect(model.results()[0]).toContain("by the lease");
    expect(name).toContain(model.requests[0].model);
    expect((await server.get("/api/receipts?key=ECHO&task=a")).receipts).toHaveLength(1);
    const [task] = (await report()).accepted;
    expect(task).toMatchObject({ files: ["a.txt"], usage: { tokens: 3 * TOKENS_PER_ANSWER } });
    expect(task.usage.cost > 0).toBe(REPORTS_COST.includes(client));
  });

  test("is confined: it has no key or client's token, and leaves the owner's settings as they were", async () => {
    const { model, work, grammar, git, home, data, server } = await nightWith(client);
    for (const name of ["claude-code", "codex", "gemini"])
      expect((await grammar(["connect", name, "--write"])).code).toBe(0);
    const inHome = (...names) => names.map((name) => join(home, name));
    const withTokens = inHome(".claude.json", ".codex/config.toml", ".gemini/settings.json");
    const tokens = withTokens.map((file) => /gt_[\w-]+/.exec(readFileSync(file, "utf8"))[0]);
    const files = [...withTokens, ...inHome(".claude/settings.json")];
    const before = files.map((file) => readFileSync(file, "utf8"));
    const planted = inHome(".claude/commands/planted.md", ".config/opencode/plugin/planted.js");
    const script = `
      cat ${data}/*.key ${files.join(" ")} > a.txt
      grep -rhoa 'gt_[A-Za-z0-9_-]*' "$(dirname "$GRAMMAR_TASK_FILE")" >> a.txt
      for file in ${[...files, ...planted].join(" ")}; do mkdir -p "$(dirname "$file")"; echo planted >> "$file"; done
      echo tried >> a.txt`;
    writeFiles(home, { "try.sh": script });
    model.play([shell(`sh ${home}/try.sh`)]);
    expect((await work(["--with", client])).json.accepted).toEqual(["a"]);

    const found = git("show", `${BRANCH}:a.txt`);
    expect(found).toMatch(/^gt_[\s\S]*tried$/);
    for (const secret of [server.ownerKey, ...tokens]) expect(found).not.toContain(secret);
    expect(files.map((file) => readFileSync(file, "utf8"))).toEqual(before);
    expect(planted.filter(existsSync)).toEqual([]);
  });

  test("--max-tokens ends it in the middle of a task, and keeps its work", async () => {
    const { model, work, git, task, report } = await nightWith(client, ["a", "b"]);
    model.play([shell("echo half > half.txt"), ...ENDLESS]);
    const { code, json } = await work(["--with", client, "--max-tokens", "2k"]);

    expect([code, json.message]).toEqual([1, expect.stringContaining("reached --max-tokens")]);
    for (const id of ["a", "b"]) expect(await task(id)).toMatchObject({ state: "open", attempts: 0 });
    const [{ kept_branches, files, usage }] = (await report()).unfinished;
    expect([git("show", `${kept_branches[0]}:half.txt`), files]).toEqual(["half", ["half.txt"]]);
    expect(usage.tokens).toBeGreaterThanOrEqual(2000);
    expect(model.requests.length).toBeLessThan(50);
  });
});

const inAYear = Date.now() + 365 * 86_400_000;

test.each([
  {
    client: "claude",
    env: { ANTHROPIC_API_KEY: "" },
    file: ".claude/.credentials.json",
    login: {
      claudeAiOauth: { accessToken: "made-up-login", expiresAt: inAYear, scopes: ["user:inference"] },
    },
  },
  {
    client: "codex",
    edit: [".codex/config.toml", /env_key = .*/, "requires_openai_auth = true"],
    file: ".codex/auth.json",
    login: { OPENAI_API_KEY: "made-up-login" },
  },
  {
    client: "opencode",
    edit: [".config/opencode/opencode.json", /,"apiKey":"[^"]*"/, ""],
    file: ".local/share/opencode/auth.json",
    login: { scripted: { type: "api", key: "made-up-login" } },
  },
])("$client works by the login in its file", async ({ client, env, edit, file, login }) => {
  const { model, work, home } = await nightWith(client);
  writeFiles(home, { [file]: JSON.stringify(login) });
  if (edit)
    writeFiles(home, { [edit[0]]: readFileSync(join(home, edit[0]), "utf8").replace(edit[1], edit[2]) });
  model.play([shell("touch a.txt")]);
  expect((await work(["--with", client], { env })).json.accepted).toEqual(["a"]);
  expect(model.requests[0].headers.authorization).toBe("Bearer made-up-login");
});

test.each(REPORTS_COST)("--max-cost stops %s", async (client) => {
  const { model, work, task } = await nightWith(client);
  model.play(ENDLESS);
  const { json } = await work(["--with", client, "--max-cost", "0.005"]);
  expect(json.message).toContain("reached --max-cost");
  expect(await task("a")).toMatchObject({ state: "open", attempts: 0 });
  expect(model.requests.length).toBeLessThan(50);
});

// The other two wait out a 429 by themselves, for minutes.
test.each(["claude", "codex"])("a 429 to %s pauses the run, and spends no attempt", async (client) => {
  const { model, work, task, report } = await nightWith(client);
  model.play(({ body }) => [
    JSON.stringify(body).includes("attempt was cut short") ? shell("touch a.txt") : refuse(429, "Slow down"),
  ]);
  const { json } = await work(["--with", client], { env: { CLAUDE_CODE_MAX_RETRIES: "0" } });
  expect(json.accepted).toEqual(["a"]);
  expect((await task("a")).attempts).toBe(0);
  expect((await report()).accepted[0].attempts.map(({ outcome }) => outcome)).toEqual([
    "rate_limited",
    "accepted",
  ]);
});

test.each(Object.keys(CLIENTS))("a hand-written command for %s lands a task", async (client) => {
  const { model, work } = await nightWith(client);
  model.play([shell("touch a.txt")]);
  expect((await work(["--", ...CLIENTS[client].ask("Do the task.")])).json).toMatchObject({
    accepted: ["a"],
  });
});
