import { type Command, Option } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { counted, indented, shown } from "../../../doors/cli/text.js";
import { failureOf } from "../../../kernel/answer.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import type { JsonObject } from "../../../kernel/json.js";
import { titleOf } from "../openapi/origin.js";
import type { OriginView } from "../rows/origins.js";
import { confirmChanges, describeDifferences, describeSync } from "./report.js";

type SyncContext = Context<{
  pin?: boolean;
  confined?: boolean;
  unconfined?: boolean;
  dryRun?: boolean;
  accept?: string;
  hash?: string;
  remove?: string;
  forget?: string;
}>;

/**
 * @reference command sync
 * A changed row goes back to `untested`. Fields that you edited keep your version, and a row that you deleted stays
 * deleted. A tool that is gone takes its row with it, unless you edited the row or a flow calls it. A source that
 * fails, or a server that lists no tools, keeps all its rows. Each change is in a `DIR_SYNC` or `DIR_MERGE` receipt,
 * whose actor is `server` for a sync in the background.
 *
 * A change that would weaken a row's effect, such as from `write` to `read`, is always held until you accept it. One
 * that strengthens it applies at once, even on a pinned server. While a change is held, the row can still be called,
 * and a new tool has no row. `--accept` with `--hash` fails with `STALE` if what is held has changed since it was
 * shown.
 *
 * An OpenAPI description that the owner imported is read again only when you ask, with the options of its import, and
 * cannot be pinned. It is passed over if it was pasted, needed a credential to fetch (none is kept), is a file on
 * another computer, or has lost rows to another description. Import such a one again yourself.
 */
export function addSync(program: Command): void {
  program
    .command("sync")
    .description("refresh the rows of imported MCP servers and OpenAPI descriptions")
    .argument(
      "[names...]",
      "servers, or providers with descriptions; by default all. With --accept: rows' keys",
    )
    .option("--pin", "from now on, hold these servers' changes for your approval")
    .option("--no-pin", "apply their changes, held ones too, unless they weaken a row's effect")
    .addOption(
      new Option(
        "--unconfined",
        "from now on, run the named servers outside the sandbox, where they can read your keys",
      ).conflicts(["confined", "dryRun", "accept", "remove", "forget"]),
    )
    .addOption(
      new Option("--confined", "put the named servers back in the sandbox").conflicts([
        "accept",
        "remove",
        "forget",
      ]),
    )
    .option("--dry-run", "only show what would change")
    .addOption(
      new Option("--accept <name>", "show and apply what is held for a server or provider").conflicts("pin"),
    )
    .option("--hash <hash>", "with --accept: only if they are the changes that were shown with this hash")
    .addOption(
      new Option(
        "--remove <name>",
        "remove a server, or a provider's descriptions, with all of the rows",
      ).conflicts(["pin", "dryRun", "accept"]),
    )
    .addOption(
      new Option(
        "--forget <provider>",
        "stop syncing a provider's descriptions, and keep its rows",
      ).conflicts(["pin", "dryRun", "accept", "remove"]),
    )
    .addHelpText(
      "after",
      examples("grammar sync", "grammar sync github --pin", "grammar sync --accept github"),
    )
    .action(action(sync));
}

const confinedBy = ({ options }: SyncContext): boolean | undefined =>
  options.unconfined ? false : options.confined;

function sync(context: SyncContext, words: string[]): Promise<void> {
  const { accept, remove, forget, hash } = context.options;
  const misuse = (message: string): GrammarError =>
    new GrammarError("bad_request", message, "See `grammar sync --help`.");
  if (accept !== undefined) return acceptHeld(context, accept.toLowerCase(), words);
  if (hash !== undefined) throw misuse("--hash goes only with --accept.");
  if (confinedBy(context) !== undefined && words.length === 0)
    throw misuse("--confined and --unconfined need the name of a server.");
  const name = remove ?? forget;
  if (name === undefined) return syncAll(context, words);
  if (words.length > 0) throw misuse("--remove and --forget take one name.");
  return remove === undefined ? forgetDescriptions(context, name) : removeSource(context, name);
}

async function acceptHeld(context: SyncContext, name: string, words: string[]): Promise<void> {
  const { client, output, options } = context;
  const keys = words.length > 0 ? words.map((word) => word.toUpperCase()) : undefined;
  const upstream = (await client.call("DIR_UPSTREAMS")).upstreams.find((other) => other.name === name);
  if (!upstream?.held_hash && options.hash === undefined) {
    const { acceptEffects } = await import("./sync-openapi.js");
    return acceptEffects(context, name, keys);
  }
  if (!upstream?.held_hash)
    throw new GrammarError("not_found", `No change is held for ${quoted(name)}.`, "See `grammar status`.");
  const chosen = upstream.held.filter(({ key }) => keys?.includes(key) ?? true);
  if (!output.json) output.print((await describeDifferences(chosen)).join("\n"));
  // Without --hash, these may differ from the changes that the owner last read.
  if (options.hash === undefined) await confirmChanges(context, chosen.length);
  const expected_hash = options.hash ?? upstream.held_hash;
  const report = await client.call("DIR_SYNC_ACCEPT", { name, expected_hash, keys, dry_run: options.dryRun });
  const summary = await describeSync(context, report, false);
  output.result(report, () => summary);
}

async function removeSource(context: SyncContext, name: string): Promise<void> {
  const { client, output } = context;
  const { servers } = await sourcesNamed(context, [name.toLowerCase()]);
  const answer =
    servers.length > 0
      ? await client.call("DIR_UPSTREAM_DELETE", { name })
      : await client.call("DIR_ORIGIN_DELETE", { provider: name, with_rows: true });
  output.result(answer, () => `Removed ${name} and ${counted(answer.removed.length, "row")}.`);
}

async function forgetDescriptions({ client, output }: SyncContext, provider: string): Promise<void> {
  const answer = await client.call("DIR_ORIGIN_DELETE", { provider });
  output.result(answer, () => `The descriptions of ${provider} are no longer synced. Their rows stay.`);
}

/** Syncs the named servers and providers' descriptions, or else all, and prints each as it finishes. */
async function syncAll(context: SyncContext, words: string[]): Promise<void> {
  const { client, output, options } = context;
  const { servers, origins } = await sourcesNamed(context, [
    ...new Set(words.map((word) => word.toLowerCase())),
  ]);
  const failed = new Map<string, GrammarError>();
  const printSection = (heading: string, lines: string[]): void => {
    if (!output.json) output.print([shown(heading), ...indented(lines)].join("\n"));
  };
  const fail = (name: string, error: unknown): JsonObject => {
    if (!(error instanceof GrammarError)) throw error;
    failed.set(name, error);
    const { last_output } = error.details;
    const lastOutput = last_output ? indented([String(last_output).trimEnd()], "| ") : [];
    printSection(`${name}: failed`, [error.message, ...lastOutput, error.fix]);
    return failureOf(error);
  };

  async function syncServer(name: string): Promise<JsonObject> {
    const report = await client.call("DIR_SYNC", {
      name,
      pin: options.pin,
      confined: confinedBy(context),
      dry_run: options.dryRun,
    });
    if (!output.json) output.print(await describeSync(context, report, true));
    return report;
  }

  async function syncOrigin(origin: OriginView): Promise<JsonObject> {
    const { whyNotSyncable, syncDescription } = await import("./sync-openapi.js");
    const obstacle = whyNotSyncable(origin);
    if (obstacle === undefined) {
      const { report, lines } = await syncDescription(context, origin);
      printSection(labelOf(origin), lines);
      return report;
    }
    const forget = context.commandLine("sync", "--forget", origin.provider);
    const fix = `Repeat its \`grammar import openapi\`, or stop syncing the provider with: ${forget}`;
    if (words.length > 0) throw new GrammarError("not_found", obstacle, fix);
    printSection(`${labelOf(origin)}: passed over`, [obstacle, fix]);
    return { passed_over: obstacle };
  }

  // One at a time, since a description can take much memory.
  async function syncOrigins(): Promise<JsonObject[]> {
    const results: JsonObject[] = [];
    for (const origin of origins) {
      const result = await syncOrigin(origin).catch((error) => fail(labelOf(origin), error));
      results.push({ ...result, name: origin.provider, source: origin.source });
    }
    return results;
  }

  const count = servers.length + origins.length;
  const [upstreams, descriptions] = await output.during(
    `Syncing ${counted(count, "source")}`,
    Promise.all([
      Promise.all(servers.map((name) => syncServer(name).catch((error) => ({ ...fail(name, error), name })))),
      syncOrigins(),
    ]),
  );
  const [first] = failed.values();
  output.report(
    { upstreams, descriptions, dry_run: options.dryRun === true },
    () => (count === 0 ? "There is nothing to sync. See `grammar import --help`." : ""),
    first && new GrammarError(first.code, `Not synced: ${shown([...failed.keys()].join(", "))}.`, first.fix),
  );
}

const labelOf = (origin: OriginView): string => `${origin.provider} (${titleOf(origin)})`;

/** Sorts the names into servers and descriptions. An unknown name counts as a server's, so that its sync reports it. */
async function sourcesNamed(
  context: SyncContext,
  names: string[],
): Promise<{ servers: string[]; origins: OriginView[] }> {
  const { client, options } = context;
  const [{ upstreams }, { origins }] = await Promise.all([
    client.call("DIR_UPSTREAMS"),
    client.call("DIR_ORIGINS"),
  ]);
  const known = upstreams.map(({ name }) => name);
  const isDescription = (name: string): boolean =>
    !known.includes(name) && origins.some(({ provider }) => provider === name);
  const servers = names.length > 0 ? names.filter((name) => !isDescription(name)) : known;
  if (options.pin === undefined && confinedBy(context) === undefined)
    return { servers, origins: origins.filter(({ provider }) => !names.length || names.includes(provider)) };
  const description = names.find(isDescription);
  if (description === undefined) return { servers, origins: [] };
  throw new GrammarError(
    "bad_request",
    `${quoted(description)} is an API description, and only an MCP server can be ${options.pin === undefined ? "confined" : "pinned"}.`,
    "Its rows change only when you sync it. Look first with --dry-run.",
  );
}
