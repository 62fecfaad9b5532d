import { basename } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import { badArguments } from "../../doors/cli/pairs.js";
import { secondsOf } from "../../doors/cli/text.js";
import { quoted } from "../../kernel/errors.js";
import { addSettings } from "../settings.js";
import type { AgentName } from "./agents/agents.js";

const MAX_PARALLEL = 64;
const AGENT_NAMES: AgentName[] = ["claude", "codex", "gemini", "opencode"];

type RunOptions = Partial<
  Record<"parallel" | "attemptTimeout" | "ttl" | "backoff" | "maxCost" | "maxTokens", number> &
    Record<"with", AgentName> &
    Record<"worktree" | "keepGreen" | "untilEmpty", boolean> &
    Record<"branch" | "notify" | "agent", string>
>;

/**
 * @reference command work run
 * If no server is running, the run starts one for as long as it lasts. With a running server, it needs only a
 * `pfx:WORK_` token. It exits with 0 when finished, even if tasks need the owner, and otherwise with 1.
 *
 * The command runs once for each attempt. It inherits your environment, without `TERMINAL_KEY`, `GRAMMAR_DATA` or any
 * variable that holds the server's keys or database addresses, and gets:
 *
 * - `GRAMMAR_TASK_FILE`: the task's JSON file.
 * - `GRAMMAR_EVIDENCE_FILE`: where to write each attempt's evidence, as a JSON object.
 * - `GRAMMAR_URL` and `GRAMMAR_TOKEN`: the server and the lease.
 * - `GRAMMAR_MCP_CONFIG`, or `{mcp_config}` in an argument: an `mcpServers` file for the lease.
 *
 * It gets a temporary copy of each coding agent's settings and login, from which only refreshed login tokens are
 * written back. With `--with`, the agent's only MCP server is the lease's, and `--max-tokens` counts cached tokens too.
 *
 * Without `--worktree`, it may write the whole workspace, except `.git` and the settings of agents and editors, such as
 * `.claude`. If the command creates such settings, the run renames them and says so.
 *
 * With `--worktree`, its repository has copies of your branches, hooks and filters, so its git commands never reach
 * yours. The target's tip is merged in before each attempt, and conflicts are named in the prompt. If the command
 * leaves one unresolved, its work from before the merge is submitted, and is refused again. A conflict in a binary or
 * deleted file counts as resolved once the command changes or stages it.
 *
 * Work is kept on `grammar/task/ID` until it is accepted, and a branch that is not being resumed is never reused: the
 * new one ends in `-2`. All that the command leaves is committed, without hooks or signing, except ignored files and
 * links that leave the repository. Discarded history is kept on a branch ending in `-earlier`, and stashes and other
 * branches on ones ending in `-aside`. Work inside a submodule cannot land, so its folder is kept.
 *
 * Shallow, sparse, partial, LFS and git-crypt repositories work, and the command gets an unlocked git-crypt key. Tests
 * see every file, so a partial clone downloads the whole tip. An LFS file that you have not downloaded stays a pointer
 * if it needs your login.
 *
 * The target branch follows its local upstream, at first the branch that you had checked out. Change that with `git
 * branch --set-upstream-to`. If the two branches conflict, the run says so and uses the older code. A branch outside
 * `grammar/` follows only an upstream that you gave it.
 *
 * For a remote server, run [`machine join`](commands.md#machine-join) with `--workspace . --allow-exec` in the
 * repository, add tasks with `--machine NAME`, and start the run in that same folder, with `GRAMMAR_URL` set. A run
 * says which tasks belong to another folder or computer, and exits with 1 if there are no others.
 */
export function addWorkRun(work: Command): void {
  const command = work
    .command("run")
    .description("give each task to a command, such as a coding agent, and submit what it does")
    .usage("[options] (--with <agent> [-- <arguments...>] | -- <command...>)")
    .argument(
      "[command...]",
      "a program and its arguments, run without a shell, or more arguments for --with",
    )
    .addOption(new Option("--with <agent>", "the coding agent to run").choices(AGENT_NAMES))
    .option("--max-cost <dollars>", "stop once the agent has reported this cost (claude, opencode)", costOf)
    .option(
      "--max-tokens <count>",
      "stop once the agent has reported this many tokens, such as 20M",
      tokensOf,
    )
    .option("--parallel <count>", "how many tasks at once (default: 1)", parallelOf)
    .option("--worktree", "give each task a git repository of its own, and land accepted work on a branch")
    .option("--branch <name>", "with --worktree, the branch to land on (default: grammar/accepted)")
    .option("--keep-green", "with --worktree, each change must pass the tests of earlier tasks (the default)")
    .option("--no-keep-green", "with --worktree, hold each change only to its own task's tests")
    .option("--until-empty", "end when no task is ready and nobody is working, and do not wait for new ones")
    .option("--attempt-timeout <time>", "end a command that runs this long (default: 1h)", secondsOf)
    .option("--notify <key>", "call this row with one text when a task needs the owner, and at the end")
    .option("--agent <name>", "the worker's name, for the record (default: the program's)")
    .option("--ttl <time>", "how long a lease lasts without a heartbeat (default: 5m)", secondsOf)
    .option("--backoff <time>", "the first wait after an abnormal exit (default: 15s)", secondsOf)
    .addHelpText(
      "after",
      `
The command reads its task as a prompt on standard input, and exits 0 to have its work submitted.
It runs in a sandbox, and has your environment, without the server's keys, and these:
  GRAMMAR_TASK_FILE           the task, as JSON
  GRAMMAR_EVIDENCE_FILE       where to write the evidence, as one JSON object
  GRAMMAR_URL, GRAMMAR_TOKEN  the server, and the task's lease
  GRAMMAR_MCP_CONFIG          an MCP configuration for that lease; {mcp_config} in an argument is its path

Without --worktree, it runs in --workspace, or else in this folder.
It takes a joined machine's tasks when it is started on that machine, in its workspace.
With no server running, the run serves by itself, with --workspace and --allow-exec.
It exits 0 when it has finished, even if tasks need the owner, and 1 when it was stopped or interrupted.
${examples(
  "grammar work run --with claude --worktree --until-empty --max-cost 20 -- --model sonnet",
  "grammar work run --until-empty -- ./agent.sh",
  "grammar work run --parallel 5 --worktree --until-empty --workspace . --allow-exec -- ./agent.sh",
)}`,
    )
    .action(action(runTasks));
  addSettings(command, (flag) => ["workspace", "allow-exec", "sandbox-allow", "no-sandbox"].includes(flag));
}

function parallelOf(text: string): number {
  const count = /^\d+$/.test(text.trim()) ? Number(text) : 0;
  if (count >= 1 && count <= MAX_PARALLEL) return count;
  throw new InvalidArgumentError(`Write a whole number from 1 to ${MAX_PARALLEL}.`);
}

function costOf(text: string): number {
  const dollars = Number(/^\$?(\d*\.?\d+)$/.exec(text.trim())?.[1]);
  if (dollars > 0) return dollars;
  throw new InvalidArgumentError("Write US dollars above 0, such as 20 or 2.50.");
}

const MULTIPLES: Record<string, number> = { k: 1e3, m: 1e6 };

function tokensOf(text: string): number {
  const [, count, unit = ""] = /^(\d+|\d*\.\d+(?=[km]))([km]?)$/.exec(text.trim().toLowerCase()) ?? [];
  const tokens = Math.round(Number(count) * (MULTIPLES[unit] ?? 1));
  if (tokens >= 1) return tokens;
  throw new InvalidArgumentError("Write a whole number above 0, or one with k or M, such as 500k.");
}

async function requireReportedLimits({ with: name, maxCost, maxTokens }: RunOptions): Promise<void> {
  if (!name && (maxCost || maxTokens))
    throw badArguments(
      `${maxCost ? "--max-cost" : "--max-tokens"} needs --with, since a command of your own reports no usage.`,
      "Name the agent with --with, or leave the limit out.",
    );
  const agent = name && (await import("./agents/agents.js")).AGENTS[name];
  if (agent && maxCost && !agent.reportsCost)
    throw badArguments(`${agent.title} reports no cost, so --max-cost cannot be kept.`, "Use --max-tokens.");
}

async function runTasks(context: Context<RunOptions>, words: string[]): Promise<void> {
  const { options, settings } = context;
  const command = options.with ? [options.with, ...words] : words;
  if (command.length === 0)
    throw badArguments(
      "There is no command to run.",
      `Give --with and one of ${AGENT_NAMES.join(", ")}, or put a command after --.`,
    );
  if (options.with && words[0]?.startsWith("-") === false)
    throw badArguments(
      `--with starts ${options.with} itself, and ${quoted(words[0])} is not an option for it.`,
      "After --, give only further options, such as --model NAME. For a command of your own, leave out --with.",
    );
  await requireReportedLimits(options);
  const { worktree, branch, keepGreen, untilEmpty, notify } = options;
  if (!worktree && (branch !== undefined || keepGreen !== undefined))
    throw badArguments(
      `${branch === undefined ? `--${keepGreen ? "" : "no-"}keep-green` : "--branch"} needs --worktree.`,
      "Add --worktree.",
    );
  if (branch === "" || notify === "")
    throw badArguments(
      `${branch === "" ? "--branch" : "--notify"} is empty.`,
      "Give it a name, or leave it out.",
    );
  const { startRun } = await import("./start.js");
  await startRun(context, {
    command,
    with: options.with,
    maxCost: options.maxCost,
    maxTokens: options.maxTokens,
    parallel: options.parallel ?? 1,
    branch: worktree ? (branch ?? "grammar/accepted") : undefined,
    keepGreen,
    untilEmpty,
    attemptTimeout: options.attemptTimeout ?? 3600,
    notify,
    agent: options.agent ?? (basename(command[0] ?? "") || "runner"),
    ttl: options.ttl ?? 300,
    backoff: options.backoff ?? 15,
    cwd: settings.workspace ?? process.cwd(),
  });
}

/**
 * @reference command work report
 * Transcripts and the journal stay in the data folder's `runs/RUN/`, with keys redacted, until you delete them.
 */
export function addWorkReport(work: Command): void {
  work
    .command("report")
    .description("tell in Markdown what a run got accepted, what failed and why, and what needs the owner")
    .argument(
      "[run]",
      "a run's id (default: the latest, with runs that overlapped it, and killed or interrupted ones before it)",
    )
    .addHelpText("after", examples("grammar work report", "grammar work report > night.md"))
    .action(action(report));
}

async function report(context: Context, run: string | undefined): Promise<void> {
  const [{ chooseRuns, gatherReport }, { reportInMarkdown }] = await Promise.all([
    import("./report/gather.js"),
    import("./report/markdown.js"),
  ]);
  const gathered = await gatherReport(context, chooseRuns(context.settings.data, run));
  context.output.result({ ok: true, ...gathered }, () => reportInMarkdown(gathered));
}
