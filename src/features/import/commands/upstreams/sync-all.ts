import { segment } from "../../../../client/client.js";
import type { Context } from "../../../../doors/cli/command.js";
import { counted } from "../../../../doors/cli/text.js";
import { failureOf } from "../../../../kernel/answer.js";
import { GrammarError, quoted } from "../../../../kernel/errors.js";
import type { JsonObject } from "../../../../kernel/json.js";
import type { UpstreamsView } from "../../mcp/listing.js";
import type { SyncReport } from "../../mcp/plan.js";
import type { OriginView } from "../../rows/origins.js";
import { describeSync, indented, shown } from "./describe.js";

type SyncContext = Context<{ pin?: boolean; dryRun?: boolean }>;

export const UPSTREAMS = "/api/directory/upstreams";
export const ORIGINS = "/api/directory/-/origins";

/** Syncs the named servers and providers' descriptions, or else all, and prints each as it finishes. */
export async function syncAll(context: SyncContext, words: string[]): Promise<void> {
  const { client, output, options } = context;
  const { servers, origins } = await choose(context, [...new Set(words.map((word) => word.toLowerCase()))]);
  const failed = new Map<string, GrammarError>();
  const tell = (heading: string, lines: string[]): void => {
    if (!output.json) output.print([shown(heading), ...indented(lines)].join("\n"));
  };
  const fail = (name: string, error: unknown): JsonObject => {
    if (!(error instanceof GrammarError)) throw error;
    failed.set(name, error);
    const { last_output } = error.details;
    const said = last_output ? indented([String(last_output).trimEnd()], "| ") : [];
    tell(`${name}: failed`, [error.message, ...said, error.fix]);
    return failureOf(error);
  };

  async function syncServer(name: string): Promise<JsonObject> {
    const body = { pin: options.pin, dry_run: options.dryRun };
    const report = await client.request<SyncReport>("POST", `${UPSTREAMS}/${segment(name)}/sync`, body);
    if (!output.json) output.print(await describeSync(context, report, true));
    return report;
  }

  async function syncOrigin(origin: OriginView): Promise<JsonObject> {
    const { obstacleTo, syncDescription } = await import("./sync-description.js");
    const obstacle = obstacleTo(origin);
    if (obstacle === undefined) {
      const { report, lines } = await syncDescription(context, origin);
      tell(labelOf(origin), lines);
      return report;
    }
    const forget = context.commandLine("sync", "--forget", origin.provider);
    const fix = `Repeat its \`grammar import openapi\`, or stop syncing the provider with: ${forget}`;
    if (words.length > 0) throw new GrammarError("not_found", obstacle, fix);
    tell(`${labelOf(origin)}: passed over`, [obstacle, fix]);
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

const labelOf = ({ provider, source }: OriginView): string =>
  `${provider} (${source.replace(`openapi:${provider}:`, "") || "OpenAPI"})`;

/** A name that is nobody's counts as a server's, whose sync then says so. */
async function choose(
  { client, options }: SyncContext,
  names: string[],
): Promise<{ servers: string[]; origins: OriginView[] }> {
  const [{ upstreams }, { origins }] = await Promise.all([
    client.get<UpstreamsView>(UPSTREAMS),
    client.get<{ origins: OriginView[] }>(ORIGINS),
  ]);
  const known = upstreams.map(({ name }) => name);
  const isDescription = (name: string): boolean =>
    !known.includes(name) && origins.some(({ provider }) => provider === name);
  const servers = names.length > 0 ? names.filter((name) => !isDescription(name)) : known;
  if (options.pin === undefined)
    return { servers, origins: origins.filter(({ provider }) => !names.length || names.includes(provider)) };
  const unpinnable = names.find(isDescription);
  if (unpinnable === undefined) return { servers, origins: [] };
  throw new GrammarError(
    "bad_request",
    `${quoted(unpinnable)} is an API description, and only an MCP server can be pinned.`,
    "Its rows change only when you sync it. Look first with --dry-run.",
  );
}
