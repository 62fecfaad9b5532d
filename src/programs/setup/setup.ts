import type { Context } from "../../doors/cli/command.js";
import { confirm } from "../../doors/cli/input.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { GrammarError } from "../../kernel/errors.js";
import { type Obstacle, obstacleFrom } from "./find.js";
import { importServers, newSecretsOf, type Outcome, undoImport } from "./import-servers.js";
import { peekAtInventory, takeInventory } from "./inventory.js";
import { Journal } from "./journal.js";
import { joinMachine, leaveMachine } from "./machine.js";
import { canAsk } from "./messages.js";
import { moveAt } from "./moves.js";
import {
  isMoving,
  leave,
  machineOf,
  makePlan,
  type Plan,
  type SetupOptions,
  settle,
  viewOf,
} from "./plan.js";
import { rewrite } from "./rewrite.js";
import { settleSandbox } from "./sandbox.js";
import { claimJournal } from "./undo.js";

export async function setUp(context: Context<SetupOptions>): Promise<void> {
  const { options, output, commandLine } = context;
  const hasWork = (plan: Plan): boolean => plan.tables.some((table) => moveAt(table, plan, context));
  const showOnly = (plan: Plan, last: string): void => {
    const { json, lines } = viewOf(plan, context, false);
    const nothing =
      plan.tables.length > 0
        ? "There is nothing to move."
        : `No MCP server was found in any client. To add the entry to one, run \`${commandLine("connect", "CLIENT", "--write")}\`.`;
    output.report({ changed: false, ...json }, () =>
      [...lines, ...(hasWork(plan) ? [last] : [nothing])].join("\n"),
    );
  };
  if (options.dryRun || !(options.yes || canAsk())) {
    const plan = await makePlan(context, await peekAtInventory(context), await Journal.open(context));
    return showOnly(
      plan,
      `Nothing was changed. To go ahead, run \`${commandLine("setup", "--yes", ...(options.project ? ["--project"] : []), ...(options.approve ? ["--approve", options.approve.join(" ")] : []))}\`.`,
    );
  }
  await Journal.alone(context, async (journal) => {
    const plan = await makePlan(context, await takeInventory(context), journal);
    if (!hasWork(plan)) return showOnly(plan, "");
    if (!(options.yes && output.json)) output.note([...viewOf(plan, context, false).lines, "\n"].join("\n"));
    if (!options.yes && !(await confirm(context, "Go ahead?")))
      return output.report({ changed: false }, () => "Nothing was changed.");
    await settleSandbox(context, plan);
    claimJournal(context, journal);
    if (plan.machine) await journal.lock(context);
    const machine = machineOf(plan);
    try {
      if (machine) await output.during("Joining", joinMachine(context, journal, machine));
      await verify(context, journal, plan);
    } finally {
      // If the server has gone, the first failure is the one to report.
      await leaveMachine(context, journal).catch(() => {});
    }
    const { warnings, changed } = await replaceEntries(context, journal, plan);
    const { json, lines } = viewOf(plan, context, true);
    const next = changed
      ? `Restart the clients. \`${commandLine("setup", "--undo")}\` puts everything back.`
      : "No client's file was changed.";
    const isStuck = !changed && plan.tables.every(({ token }) => !token);
    output.report(
      { changed, ...json, warnings },
      () => [...lines, ...warnings.map((warning) => `Warning: ${warning}`), next].join("\n"),
      isStuck
        ? new GrammarError("unavailable", "No server could be moved.", "See the reason given for each.")
        : undefined,
    );
  });
}

async function verify(context: Context, journal: Journal, plan: Plan): Promise<void> {
  const { servers } = plan;
  const { setup } = journal.records;
  const fresh = servers.filter(({ held }) => !held);
  const names = fresh.flatMap(newSecretsOf).map(({ name }) => name);
  setup.upstreams.push(...fresh.map(({ name, identity }) => ({ name, identity })));
  for (const name of names) setup.secrets[name] = null;
  journal.save();
  for (const outcome of await importServers(context, journal, servers, {}))
    leave(outcome.planned, outcome.why ?? obstacleAfterImport(outcome));
  settle(plan, context);
  for (const planned of fresh.filter((each) => !isMoving(each))) {
    if (planned.imported) await undoImport(context, planned, true);
    setup.upstreams = setup.upstreams.filter(({ name }) => name !== planned.name);
  }
  const { secrets } = await takeInventory(context);
  for (const name of names) {
    const stored = secrets.find((secret) => secret.name === name);
    if (stored) setup.secrets[name] = stored.updated_at;
    else delete setup.secrets[name];
  }
  journal.save();
}

/** A server is proved when it has answered and every one of its tools is a row. */
function obstacleAfterImport({ imported }: Outcome): Obstacle | undefined {
  if (!imported?.listed.length) return { reason: "It offers no tools, resources or prompts." };
  const [first] = imported.skipped;
  if (first) return { reason: `Not every tool could become a row. ${first.key}: ${first.reason}` };
  return imported.held.length > 0
    ? { reason: "It is pinned here, and changes to its tools wait for the owner." }
    : undefined;
}

async function replaceEntries(
  context: Context<SetupOptions>,
  journal: Journal,
  plan: Plan,
): Promise<{ warnings: string[]; changed: boolean }> {
  const warnings = new Set<string>();
  let changed = false;
  for (const path of new Set(plan.tables.map(({ source }) => source.path))) {
    const moves = plan.tables
      .filter(({ source }) => source.path === path)
      .flatMap((table) => moveAt(table, plan, context) ?? []);
    if (moves.length === 0) continue;
    try {
      new DataFolder(context.settings.data).noteTokenFile(path);
      for (const warning of await rewrite(context, journal, plan, path, moves)) warnings.add(warning);
      changed = true;
    } catch (error) {
      for (const item of moves.flatMap(({ moved }) => moved)) item.why = obstacleFrom(error);
    }
  }
  return { warnings: [...warnings], changed };
}
