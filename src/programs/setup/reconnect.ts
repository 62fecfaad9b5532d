// What `connect` keeps of the entries that a client already has.
import type { Context } from "../../doors/cli/command.js";
import type { RowResult } from "../../kernel/capability.js";
import { GrammarError } from "../../kernel/errors.js";
import type { ClientName, ConfigFile } from "./clients/clients.js";
import { allowedIn, describeToken, termsOf, tokenIn } from "./clients/entry.js";
import type { ConnectOptions } from "./connect.js";
import { type Found, foundSources, readSources } from "./find.js";
import type { ExistingUpstream } from "./inventory.js";
import type { Journal } from "./journal.js";
import type { Tool } from "./rules/access.js";
import { applyChanges, granted } from "./rules/grant.js";
import { isBroad, isEntryOf, type Restrictions, restrictionsOf } from "./rules/left-behind.js";
import { Rulebooks } from "./rules/rulebooks.js";

const wordsOf = (texts: string[]): string[] =>
  texts.join(" ").replace(/,\s+/g, ",").split(/\s+/).filter(Boolean);

/** The terms asked for. What the earlier token denied or held stays so, until `token edit` says otherwise. */
const renewed = (
  { scope = ["act"], approve = [] }: ConnectOptions,
  earlier?: Restrictions,
): Restrictions => ({
  scope: [
    ...new Set([...wordsOf(scope), ...(earlier?.scope.filter((term) => term.startsWith("except:")) ?? [])]),
  ],
  approve: [...new Set([...wordsOf(approve), ...(earlier?.approve ?? [])])],
});

const entriesOf = (client: ClientName, rulebooks: Rulebooks): ReturnType<typeof readSources> =>
  readSources(
    foundSources(process.cwd()).filter((source) => source.client === client),
    process.cwd(),
    rulebooks,
  );

/**
 * The terms of the new token. One that becomes broad also takes on the client's rules for the servers that it
 * still runs itself, where those are here too, unless its scope names them.
 */
export async function termsFor(
  context: Context<ConnectOptions>,
  client: ClientName,
  earlier?: Restrictions,
): Promise<Restrictions> {
  const terms = renewed(context.options, earlier);
  if (!isBroad(terms.scope) || isBroad(earlier?.scope ?? [])) return terms;
  const rulebooks = new Rulebooks();
  const own = entriesOf(client, rulebooks).found.filter(({ project }) => !project);
  const named = [...terms.scope, ...(earlier?.scope ?? [])];
  const all = [terms];
  for (const upstream of await upstreamsBehind(context, own)) {
    if (named.includes(`provider:${upstream.name}`)) continue;
    const tools = await toolsOf(context, upstream.name);
    for (const item of own.filter((each) => isEntryOf(each, upstream)))
      all.push(restrictionsOf(item, () => rulebooks.of(client, undefined), upstream.name, tools));
  }
  const joined = (list: keyof Restrictions): string[] => [...new Set(all.flatMap((each) => each[list]))];
  return { scope: joined("scope"), approve: joined("approve") };
}

/** Only the owner sees upstreams. A token that another mints is held to that one's limits instead. */
async function upstreamsBehind({ client }: Context, entries: Found[]): Promise<ExistingUpstream[]> {
  if (entries.length === 0) return [];
  const { upstreams } = await client.call("DIR_UPSTREAMS").catch((error: unknown) => {
    if (error instanceof GrammarError && ["forbidden", "scope_mismatch"].includes(error.code))
      return { upstreams: [] };
    throw error;
  });
  return upstreams.filter((upstream) => entries.some((item) => isEntryOf(item, upstream)));
}

async function toolsOf({ client }: Context, provider: string): Promise<Tool[]> {
  const tools: Tool[] = [];
  for (let cursor: string | undefined | null; cursor !== null; ) {
    const { rows, next }: RowResult<"DIR_LIST"> = await client.call("DIR_LIST", { provider, cursor });
    for (const row of rows) {
      if (!("target" in row)) continue;
      const annotations = {
        readOnlyHint: row.effect === "read",
        destructiveHint: row.effect === "destructive",
      };
      tools.push({ name: String(row.target), key: row.key, annotations });
    }
    cursor = next;
  }
  return tools;
}

/**
 * A project's entry hides the user's. One that setup made gets the new reach, beside that of the project's own
 * servers. Returns a warning for each other one.
 */
export async function extendToProjects(
  context: Context<ConnectOptions>,
  journal: Journal,
  { file, name, earlier }: { file: ConfigFile; name: string; earlier: Restrictions },
): Promise<string[]> {
  const { setup } = journal.records;
  const warnings: string[] = [];
  for (const { source, project, entry } of entriesOf(file.client, new Rulebooks()).ours) {
    if (!project || entry.name !== name) continue;
    const token = await describeToken(context, tokenIn(entry.value));
    if (!token || source.project || !setup.tokens.includes(token.id)) {
      const fix = token
        ? `Change it with \`${context.commandLine("token", "edit", token.id, "SCOPE")}\`.`
        : "Remove it.";
      warnings.push(
        `In ${project}, an entry in ${source.path} hides this one, and keeps its own reach. ${fix}`,
      );
      continue;
    }
    const grant = { entry: name, project, keys: [], isWhole: false };
    applyChanges(
      journal,
      setup.edits,
      granted(file.client, entry.value, allowedIn(entry.value), grant).changes,
    );
    const { scope, approve } = await termsFor(context, file.client, termsOf(token));
    const own = termsOf(token).scope.filter((term) => !earlier.scope.includes(term));
    await context.client.call("TOKEN_UPDATE", {
      id: token.id,
      scope: [...new Set([...scope, ...own])],
      approve,
    });
  }
  return warnings;
}
