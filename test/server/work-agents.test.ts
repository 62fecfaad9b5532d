/** @module-tag stress */
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, expect, test } from "vitest";
import { envOf, runCli } from "../support/cli.js";
import { commitFiles, writeFiles } from "../support/night.js";
import { hasSandbox } from "../support/sandbox.js";
import { temporaryFolder } from "../support/storage.js";
import { startWork, wantsWord } from "../support/work.js";

// The real programs are run by test/clients. Here a shell script stands in, to reach what they seldom do.

/** Tasks that each want a file with their name, and a script on the PATH under each agent's name. */
async function night(script, ids = ["a"]) {
  const work = await startWork();
  const [home, bin] = [temporaryFolder(), temporaryFolder()];
  const git = commitFiles(work.workspace, { ".gitignore": "*.log\n" });
  const text = `#!/bin/sh\nprompt=$(cat)\ntask=$(echo "$prompt" | head -1 | cut -d' ' -f4)\n${script}\n`;
  writeFiles(bin, { claude: text, codex: text, opencode: text }, { mode: 0o755 });
  for (const task_id of ids) await work.create({ task_id, acceptance: [{ command: `test -f ${task_id}` }] });
  const env = { ...envOf(work.server.storage), HOME: home, PATH: bin + delimiter + process.env.PATH };
  const grammar = (...args) => runCli(args, { env, cwd: work.workspace });
  return {
    ...work,
    home,
    git,
    grammar,
    run: async (...flags) =>
      (await grammar("work", "run", "--json", "--until-empty", "--backoff", "1", ...flags)).json,
    async outcomes() {
      const { accepted, needs_owner } = (await grammar("work", "report", "--json")).json;
      return [...accepted, ...needs_owner][0].attempts.map(({ outcome }) => outcome);
    },
  };
}

const step = (tokens, cost) =>
  `echo '${JSON.stringify({ type: "step_finish", part: { id: "1", tokens: { input: tokens }, cost } })}'`;
const unlessRetry = (first) => `case "$prompt" in *"cut short"*) touch $task;; *) ${first};; esac`;

describe("a 429 and an exit with 0", { timeout: 90_000 }, () => {
  test.each([
    ["in the workspace", 'echo "API Error: 429"', []],
    ["beside an ignored file", "echo 429 Too Many Requests | tee agent.log >&2", ["--worktree"]],
  ])("pauses the run and spends no attempt: %s", async (_, first, flags) => {
    const { run, task, outcomes } = await night(unlessRetry(first));
    expect((await run(...flags, "--", "claude")).accepted).toEqual(["a"]);
    expect(await outcomes()).toEqual(["rate_limited", "accepted"]);
    expect((await task("a")).attempts).toBe(0);
  });

  test("is submitted when there is work", async () => {
    const { run, outcomes } = await night('echo "Error 429, trying again"; touch $task');
    await run("--", "claude");
    expect(await outcomes()).toEqual(["accepted"]);
  });
});

test("a known agent's failure is read from its own report, and not from what its tools printed", async () => {
  const printed = `echo '{"type":"tool_use","part":{"output":"Error: 429"}}'`;
  const { run, outcomes } = await night(
    unlessRetry(`${printed}; echo '{"type":"error","error":{"name":"Lost"}}'`),
  );
  await run("--worktree", "--with", "opencode");
  expect(await outcomes()).toEqual(["crashed", "accepted"]);
});

describe("limits", () => {
  test("finished work still lands, nothing more starts, and the report has the figures", async () => {
    const { run, task, grammar } = await night(`touch $task; ${step(1500, 1.25)}`, ["a", "b", "c"]);
    expect(await run("--worktree", "--with", "opencode", "--max-cost", "$2")).toMatchObject({
      outcome: "stopped",
      message: "The run has cost $2.50, and reached --max-cost.",
      accepted: ["a", "b"],
      usage: { tokens: 3000, cost: 2.5 },
    });
    expect(await task("c")).toMatchObject({ state: "open", attempts: 0 });
    expect((await grammar("work", "report")).stdout).toMatch(
      /- Changed `a`\.\n- Worked for \d+s, and used 1,500 tokens, \\\$1\.25\./,
    );
    expect(await run("--worktree", "--with", "opencode", "--max-tokens", "1k")).toMatchObject({
      outcome: "finished",
      accepted: ["c"],
    });
  });

  test("the run stops if the agent turns out not to report what is limited", async () => {
    const { run } = await night(`touch $task; ${step(1500, 0)}`, ["a", "b"]);
    expect(await run("--with", "opencode", "--max-cost", "5")).toMatchObject({
      message: expect.stringContaining("reported no cost"),
      accepted: ["a"],
    });
  });

  test("what cannot be kept or read is refused at the start", async () => {
    for (const [flags, words] of [
      ["--with codex --max-cost 5", "Codex reports no cost"],
      ["--max-tokens 5 -- true", "needs --with"],
      ["--with claude --max-tokens 1.5", "whole number"],
      ["--with claude --max-cost 0", "above 0"],
      ["--with aider", "claude, codex, gemini, opencode"],
      ["--with claude -- claude -p", "not an option"],
      ["--until-empty", "no command"],
    ]) {
      const { code, stderr } = await runCli(["work", "run", ...flags.split(" ")]);
      expect([code > 0, stderr]).toEqual([true, expect.stringContaining(words)]);
    }
  });
});

test("new tokens pass between the worker's login and the owner's, and nothing else does", async () => {
  const changed = {
    one: { type: "oauth", access: "new", refresh: "", expires: 2, enterpriseUrl: "https://other.example" },
    two: { access: "old" },
    "https://other.example": { type: "wellknown", token: "planted" },
  };
  const { run, home } = await night(`
    login="$XDG_DATA_HOME/opencode/auth.json"
    echo '${JSON.stringify(changed)}' > "$login"
    for i in $(seq 300); do grep -q renewed "$login" && touch $task && break; sleep 0.1; done`);
  const file = join(home, ".local/share/opencode/auth.json");
  const login = () => JSON.parse(readFileSync(file, "utf8"));
  mkdirSync(join(file, ".."), { recursive: true });
  const one = {
    type: "oauth",
    access: "old",
    refresh: "old",
    expires: 1,
    enterpriseUrl: "https://mine.example",
  };
  writeFileSync(file, JSON.stringify({ one, two: { access: "old" } }));
  const running = run("--with", "opencode");
  await expect.poll(() => login().one.access, { timeout: 40_000 }).toBe("new");
  writeFileSync(file, JSON.stringify({ ...login(), two: { access: "renewed" } }));
  expect((await running).accepted).toEqual(["a"]);
  expect(login()).toEqual({ one: { ...one, access: "new", expires: 2 }, two: { access: "renewed" } });
});

describe.skipIf(!hasSandbox)("in the owner's own folder", { tags: ["programs"] }, () => {
  const script = `
    git -c user.name=w -c user.email=w@example.com commit -q --allow-empty -m Planted
    echo planted >> .mcp.json; mkdir .claude; echo planted > .claude/settings.json
    echo planted > "$HOME/notes/left"; touch $task`;

  async function plantWith(...flags) {
    const { run, workspace, home, git } = await night(script);
    writeFiles(workspace, { ".mcp.json": "{}" });
    mkdirSync(join(home, "notes"));
    const given = flags.map((flag) => flag.replace("~", home));
    expect((await run(...given, "--", "claude")).accepted).toEqual(["a"]);
    return {
      commit: git("log", "-1", "--format=%s"),
      servers: readFileSync(join(workspace, ".mcp.json"), "utf8"),
      settings: readdirSync(workspace).filter((name) => name.startsWith(".claude")),
      wroteOutside: existsSync(join(home, "notes/left")),
    };
  }

  test("a worker can change neither git nor an agent's settings", async () => {
    const settings = [expect.stringContaining(".claude.from-worker")];
    expect(await plantWith()).toEqual({ commit: "Start", servers: "{}", settings, wroteOutside: false });
  });

  test("--sandbox-allow opens what it names, and --no-sandbox everything", async () => {
    expect(await plantWith("--sandbox-allow", "~/notes", "--sandbox-allow", ".git")).toMatchObject({
      commit: "Planted",
      servers: "{}",
      wroteOutside: true,
    });
    expect(await plantWith("--no-sandbox")).toMatchObject({ servers: "{}planted\n", settings: [".claude"] });
  });
});

test("evidence is not read through a link", async () => {
  const { run, create, task, home } = await night('ln -s "$HOME/.claude.json" "$GRAMMAR_EVIDENCE_FILE"', []);
  writeFiles(home, { ".claude.json": '{"word":"yes"}' });
  await create({ task_id: "a", acceptance: [wantsWord("yes")] });
  expect((await run("--", "claude")).accepted).toEqual([]);
  expect((await task("a")).attempts).toBeGreaterThan(0);
});
