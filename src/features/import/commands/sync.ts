import { type Command, Option } from "commander";
import { segment } from "../../../client/client.js";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { counted } from "../../../doors/cli/text.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { ask } from "../../../programs/setup/words.js";
import type { UpstreamsView } from "../mcp/listing.js";
import type { SyncReport } from "../mcp/plan.js";
import { describeDifferences, describeSync } from "./upstreams/describe.js";
import { ORIGINS, syncAll, UPSTREAMS } from "./upstreams/sync-all.js";

type SyncContext = Context<{
  pin?: boolean;
  dryRun?: boolean;
  accept?: string;
  hash?: string;
  remove?: string;
  forget?: string;
}>;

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
    .option("--dry-run", "only show what would change")
    .addOption(
      new Option("--accept <name>", "show and apply what is held for a server or provider").conflicts("pin"),
    )
    .option("--hash <hash>", "with --accept: only if they are the changes that were shown with this hash")
    .addOption(
      new Option("--remove <name>", "remove a server and all of its rows").conflicts([
        "pin",
        "dryRun",
        "accept",
      ]),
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

function sync(context: SyncContext, words: string[]): Promise<void> {
  const { accept, remove, forget, hash } = context.options;
  const misuse = (message: string): GrammarError =>
    new GrammarError("bad_request", message, "See `grammar sync --help`.");
  if (accept !== undefined) return acceptHeld(context, accept.toLowerCase(), words);
  if (hash !== undefined) throw misuse("--hash goes only with --accept.");
  const name = remove ?? forget;
  if (name === undefined) return syncAll(context, words);
  if (words.length > 0) throw misuse("--remove and --forget take one name.");
  return remove === undefined ? forgetDescriptions(context, name) : removeServer(context, name);
}

async function acceptHeld(context: SyncContext, name: string, words: string[]): Promise<void> {
  const { client, output, options } = context;
  const keys = words.length > 0 ? words.map((word) => word.toUpperCase()) : undefined;
  const upstream = (await client.get<UpstreamsView>(UPSTREAMS)).upstreams.find(
    (other) => other.name === name,
  );
  if (!upstream?.held_hash && options.hash === undefined) {
    const { acceptEffects } = await import("./upstreams/accept-effects.js");
    return acceptEffects(context, name, keys);
  }
  if (!upstream?.held_hash)
    throw new GrammarError("not_found", `No change is held for ${quoted(name)}.`, "See `grammar status`.");
  const chosen = upstream.held.filter(({ key }) => keys?.includes(key) ?? true);
  if (!output.json) output.print((await describeDifferences(chosen)).join("\n"));
  // The changes may have moved on since they were last looked at, so a person is asked about these.
  const asks = options.hash === undefined && !options.dryRun && !output.json && process.stdin.isTTY;
  if (asks && chosen.length > 0 && !(await ask(`Apply ${counted(chosen.length, "change")}?`)))
    throw new GrammarError("cancelled", "Nothing was applied.", "The changes stay held.");
  const body = { expected_hash: options.hash ?? upstream.held_hash, keys, dry_run: options.dryRun };
  const report = await client.request<SyncReport>("POST", `${UPSTREAMS}/${segment(name)}/accept`, body);
  const summary = await describeSync(context, report, false);
  output.result(report, () => summary);
}

async function removeServer({ client, output }: SyncContext, name: string): Promise<void> {
  const answer = await client.request<{ removed: string[] }>("DELETE", `${UPSTREAMS}/${segment(name)}`);
  output.result(answer, () => `Removed ${name} and ${counted(answer.removed.length, "row")}.`);
}

async function forgetDescriptions({ client, output }: SyncContext, provider: string): Promise<void> {
  const answer = await client.request("DELETE", `${ORIGINS}/${segment(provider)}`);
  output.result(answer, () => `The descriptions of ${provider} are no longer synced. Their rows stay.`);
}
