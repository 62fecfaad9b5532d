// What `connect` keeps of the entries that a client already has.
import type { Context } from "../../doors/cli/command.js";
import type { ConfigFile } from "./clients/clients.js";
import { allowedIn, describeToken, termsOf, tokenIn } from "./clients/entry.js";
import type { ConnectOptions } from "./connect.js";
import { foundSources, readSources } from "./find.js";
import type { Journal } from "./journal.js";
import type { Access } from "./rules/access.js";
import { applyChanges, granted } from "./rules/grant.js";
import { Rulebooks } from "./rules/rulebooks.js";

type Terms = Omit<Access, "allowed">;

const wordsOf = (texts: string[]): string[] =>
  texts.join(" ").replace(/,\s+/g, ",").split(/\s+/).filter(Boolean);

/** The terms asked for. What the earlier token denied or held stays so, until `token edit` says otherwise. */
export const renewed = ({ scope = ["act"], approve = [] }: ConnectOptions, earlier?: Terms): Terms => ({
  scope: [
    ...new Set([...wordsOf(scope), ...(earlier?.scope.filter((term) => term.startsWith("except:")) ?? [])]),
  ],
  approve: [...new Set([...wordsOf(approve), ...(earlier?.approve ?? [])])],
});

/**
 * A project's entry hides the user's. One that setup made gets the new reach, beside that of the project's own
 * servers. Returns a warning for each other one.
 */
export async function extendToProjects(
  context: Context<ConnectOptions>,
  journal: Journal,
  { file, name, earlier }: { file: ConfigFile; name: string; earlier: Terms },
): Promise<string[]> {
  const { setup } = journal.records;
  const sources = foundSources(process.cwd()).filter(({ client }) => client === file.client);
  const warnings: string[] = [];
  for (const { source, project, entry } of readSources(sources, process.cwd(), new Rulebooks()).ours) {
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
    const { scope, approve } = renewed(context.options, termsOf(token));
    const own = termsOf(token).scope.filter((term) => !earlier.scope.includes(term));
    await context.client.call("TOKEN_UPDATE", {
      id: token.id,
      scope: [...new Set([...scope, ...own])],
      approve,
    });
  }
  return warnings;
}
