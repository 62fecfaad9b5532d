import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { BRANCH, writeFiles } from "../support/night.js";
import { CLIENTS } from "./clients.js";
import { computerWith } from "./computer.js";
import { callMcp, refuse, shell } from "./scripted-model.js";
import { USAGE } from "./wire-formats.js";

const TOKENS_PER_ANSWER = USAGE.input + USAGE.output;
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

  test("--max-tokens ends it in the middle of a task, and keeps its work", async () => {
    const { model, work, git, task, report } = await nightWith(client, ["a", "b"]);
    model.play([shell("echo half > half.txt"), ...Array(100).fill(shell("sleep 1"))]);
    const { code, json } = await work(["--with", client, "--max-tokens", "2k"]);

    expect([code, json.message]).toEqual([1, expect.stringContaining("reached --max-tokens")]);
    for (const id of ["a", "b"]) expect(await task(id)).toMatchObject({ state: "open", attempts: 0 });
    const [{ kept_branches, files, usage }] = (await report()).unfinished;
    expect([git("show", `${kept_branches[0]}:half.txt`), files]).toEqual(["half", ["half.txt"]]);
    expect(usage.tokens).toBeGreaterThanOrEqual(2000);
    expect(model.requests.length).toBeLessThan(50);
  });
});

test.each(REPORTS_COST)("--max-cost stops %s", async (client) => {
  const { model, work, task } = await nightWith(client);
  model.play(Array(100).fill(shell("sleep 1")));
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
