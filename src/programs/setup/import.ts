import type { Context } from "../../doors/cli/command.js";
import { confirm } from "../../doors/cli/input.js";
import { counted, indented } from "../../doors/cli/text.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { JsonObject } from "../../kernel/json.js";
import { TIERS } from "../../kernel/row.js";
import { keptMachine } from "../machine/token-file.js";
import { remoteServer } from "../server/connection.js";
import { recordedByRoot } from "../service/system/owner.js";
import { type Findings, type Found, foundSources, namedSource, readSources } from "./find.js";
import {
  type ImportOptions,
  importServers,
  missingSecretsOf,
  type Outcome,
  obstacleTo,
} from "./import-servers.js";
import { peekAtInventory, takeInventory } from "./inventory.js";
import { Journal } from "./journal.js";
import { canAsk, describeObstacle, describeServer } from "./messages.js";
import { assignNames, type PlannedServer } from "./naming.js";
import { ANY_OTHER, namedTools, ruleFor } from "./rules/access.js";
import { Rulebooks } from "./rules/rulebooks.js";

export type ImportMcpOptions = ImportOptions & { dryRun?: boolean; only?: string[]; yes?: boolean };

export async function importMcp(context: Context<ImportMcpOptions>, files: string[]): Promise<void> {
  const { data } = context.settings;
  // A server that has a user of its own cannot reach this account's files.
  const system = new DataFolder(data).move()?.url;
  const own =
    system && system === remoteServer(context.settings, process.env)
      ? keptMachine(data, system)?.name
      : undefined;
  const options = { machine: recordedByRoot().machine ?? own, ...context.options };
  if (options.tier && !TIERS.some((tier) => tier === options.tier))
    throw new GrammarError(
      "bad_request",
      `${quoted(options.tier)} is not a tier.`,
      `Use ${TIERS.join(", ")}.`,
    );
  const cwd = process.cwd();
  const rulebooks = new Rulebooks();
  const findings = readSources(files.length > 0 ? files.map(namedSource) : foundSources(cwd), cwd, rulebooks);
  const found = chosen(findings, options.only).map((item) => withoutDenied(item, rulebooks));
  if (options.dryRun) {
    const servers = await assignNames(
      found,
      await peekAtInventory(context),
      await Journal.open(context),
      true,
    );
    return report(
      context,
      { ...findings, found },
      servers.map((planned) => ({ planned, why: obstacleTo(context, planned, options) })),
    );
  }
  const outcomes = await Journal.alone(context, async (journal) => {
    const servers = await assignNames(found, await takeInventory(context), journal, true);
    const refused = files.length > 0 || options.yes ? [] : await notAgreedTo(context, servers);
    const why = {
      reason: "It comes from this folder's own file, and was not started without your word.",
      fix: "If you trust it, add --yes or name the file.",
    };
    const agreed = servers.filter((planned) => !refused.includes(planned));
    return [
      ...(await importServers(context, journal, agreed, options)),
      ...refused.map((planned) => ({ planned, why })),
    ];
  });
  report(context, { ...findings, found }, outcomes);
}

function chosen({ found, ours, unread: [unread] }: Findings, only: string[] | undefined): Found[] {
  if (found.length === 0 && unread) throw new GrammarError("bad_request", unread.reason, unread.fix ?? "");
  if (found.length === 0 && ours.length === 0) {
    throw new GrammarError(
      "not_found",
      "No MCP server was found.",
      "Name a client's file that lists some under mcpServers, servers or mcp_servers.",
    );
  }
  const wanted = only?.flatMap((names) => names.toLowerCase().split(","));
  const nameOf = ({ entry }: Found): string => entry.name.toLowerCase();
  const unknown = wanted?.find((name) => !found.map(nameOf).includes(name));
  if (unknown === undefined) return found.filter((item) => wanted?.includes(nameOf(item)) ?? true);
  const names = [...new Set(found.map(({ entry }) => entry.name))];
  throw new GrammarError(
    "not_found",
    `No server is named ${quoted(unknown)}.`,
    "Give --only one of the names found.",
    { names },
  );
}

/** An import makes no token, so what the client denies by name becomes no row. */
function withoutDenied(item: Found, rulebooks: Rulebooks): Found {
  const { source, project, entry, converted } = item;
  if (!converted || source.isElsewhere) return item;
  const book = rulebooks.of(source.client, project);
  const isDenied = (name: string): boolean =>
    ruleFor(item, book, entry.name, { name, annotations: {} })?.decision === "deny";
  const named = namedTools(item, book.rules);
  if (isDenied(ANY_OTHER.name) && named.every(isDenied))
    return { source, project, entry, isOff: true, why: { reason: "Its client denies all of its tools." } };
  const excluded = [...new Set([...(converted.tools.exclude_tools ?? []), ...named.filter(isDenied)])].sort();
  const tools = {
    include_tools:
      converted.tools.include_tools ??
      (isDenied(ANY_OTHER.name) ? named.filter((name) => !isDenied(name)) : undefined),
    exclude_tools: excluded.length > 0 ? excluded : undefined,
  };
  return { ...item, converted: { ...converted, tools } };
}

/** Whoever wrote a project wrote its file, so its commands are shown before they are run. */
async function notAgreedTo(context: Context, servers: PlannedServer[]): Promise<PlannedServer[]> {
  const foreign = servers.filter(({ entries }) => entries.every(({ source }) => source.project));
  if (foreign.length === 0) return [];
  const lines = foreign.flatMap((planned) => [
    `${planned.name}, from ${planned.entries[0]?.source.path}`,
    ...indented(describeServer(planned)),
  ]);
  context.output.note(["This folder's own files name these servers:", ...indented(lines)].join("\n"));
  return canAsk() && (await confirm(context, "Start them, and import their tools?")) ? [] : foreign;
}

function report(context: Context<ImportMcpOptions>, { found, unread }: Findings, outcomes: Outcome[]): void {
  const dryRun = context.options.dryRun === true;
  const skipped = found.flatMap(({ entry, source, why }) =>
    why ? [{ name: entry.name, file: source.path, ...why }] : [],
  );
  const servers = outcomes.map(({ planned, imported, why }) => ({
    ...imported,
    listed: undefined,
    name: planned.name,
    state: why ? "failed" : dryRun ? "planned" : "imported",
    from: planned.entries.map(({ entry, source }) => ({ name: entry.name, file: source.path })),
    server: planned.server as JsonObject,
    auth: planned.auth,
    vault_names: planned.secrets.map(({ name }) => name),
    missing_secrets: missingSecretsOf(context, planned),
    ...why,
  }));
  const inWords = (): string =>
    [
      ...(dryRun ? ["Dry run, so nothing was started or stored."] : []),
      ...outcomes.flatMap(describeOutcome),
      ...skipped.flatMap((item) => describeObstacle(`Skipped ${item.name} in ${item.file}`, item)),
      ...unread.flatMap((item) => describeObstacle("Not read", item)),
    ].join("\n") || "There is nothing to import: the only entry is grammar's own.";
  const hasFaults = outcomes.some(({ why }) => why) || found.some(({ why, isOff }) => why && !isOff);
  const failure =
    hasFaults && !dryRun && !outcomes.some(({ imported }) => imported)
      ? new GrammarError("unavailable", "No server could be imported.", "See the reason given for each.")
      : undefined;
  context.output.report({ dry_run: dryRun, servers, skipped, unread }, inWords, failure);
}

function describeOutcome({ planned, imported, why }: Outcome): string[] {
  if (why) return describeObstacle(`${planned.name} is not imported`, why);
  if (!imported) return [planned.name, ...indented(describeServer(planned))];
  const counts = (["added", "changed", "unchanged", "removed", "kept", "held"] as const)
    .filter((name) => imported[name].length > 0)
    .map((name) => `${imported[name].length} ${name}`);
  return [
    `${planned.name}: ${[counted(imported.tools, "tool"), ...counts].join(", ")}.`,
    ...indented(describeServer(planned).slice(1)),
    ...imported.skipped.map(({ key, reason }) => `  skipped ${key}: ${reason}`),
  ];
}
