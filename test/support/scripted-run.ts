import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { envOf, runCli } from "./cli.js";
import { newStorage, temporaryFolder } from "./storage.js";

/**
 * A repository that `prepare` makes in the folder `shop`, and runs on it whose worker is a shell script.
 * Both kinds of script stop at their first failure.
 */
export async function shop(prepare = "git init -q; echo one > a; git add .; git commit -qm Start") {
  const top = temporaryFolder();
  const workspace = join(top, "shop");
  mkdirSync(workspace);
  const git = { GIT_CONFIG_GLOBAL: join(top, "gitconfig"), GIT_CONFIG_NOSYSTEM: "1" };
  const sh = (script) =>
    execFileSync("sh", ["-ec", script], {
      cwd: workspace,
      env: { ...process.env, ...git },
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  sh(`git config --global user.name Owner; git config --global user.email owner@example.com
    git config --global init.defaultBranch main; git config --global protocol.file.allow always
    ${prepare}`);
  const storage = await newStorage();
  const env = { ...envOf(storage), ...git, GRAMMAR_WORKSPACE: workspace, GRAMMAR_ALLOW_EXEC: "1" };
  const grammar = (...args) => runCli([...args, "--json"], { env });

  async function add(id, command, ...flags) {
    const added = await grammar("work", "add", `Do ${id}`, "--id", id, "--command", command, ...flags);
    expect(added, added.stdout).toMatchObject({ code: 0 });
  }

  async function run(script, ...flags) {
    const words = ["work", "run", "--json", "--worktree", "--until-empty", ...flags];
    const { json } = await runCli([...words, "--", "sh", "-ec", script], { env });
    const { json: report } = await grammar("work", "report");
    return { ...json, report, notes: report.runs.at(-1).notes };
  }

  /** Adds a task that gets one attempt, and runs the script on it. */
  async function attempt(id, command, script, ...flags) {
    await add(id, command, "--max-attempts", "1", ...flags);
    const ran = await run(script);
    const { task } = (await grammar("work", "show", id)).json;
    return { ...ran, refusals: task.results.filter(({ passed }) => !passed).map(({ message }) => message) };
  }

  return { top, workspace, storage, env, sh, grammar, add, run, attempt };
}
