// Works out, in every project that a client knows, what each entry of ours must reach, hold and allow.
import { isDeepStrictEqual } from "node:util";
import { computerOf } from "../clients/clients.js";
import { allowedIn } from "../clients/entry.js";
import { type Found, type Obstacle, obstacleFrom } from "../find.js";
import type { PlannedServer } from "../naming.js";
import type { Plan } from "../plan.js";
import { entryNameOf, type ServerTable, tablesSeenFrom } from "../server-tables.js";
import { type Carried, carry, unreached } from "./access.js";
import { foldersDownTo } from "./layers.js";
import type { Rulebook } from "./rule.js";
import { rulesOf } from "./rulebooks.js";

const termsOf = ({ scope, approve, allowed }: Carried): string[][] => [scope, approve, allowed];

/** Leaves each entry whose rules cannot be carried over, and gives a table to each project that needs its own. */
export function settleRules(plan: Plan): void {
  plan.tables = plan.tables.filter(({ entries, ours }) => entries.length > 0 || ours);
  for (const table of plan.tables) table.hasOwnRules = false;
  const needed = new Map<string, ServerTable>();
  for (const table of plan.tables) {
    for (const item of table.entries.filter(({ why }) => !why)) {
      try {
        const projects = projectsThatDiffer(item, table, plan);
        if (!Array.isArray(projects)) item.why = projects;
        else for (const project of projects) needed.set(project, table);
      } catch (error) {
        const { reason, fix } = obstacleFrom(error);
        item.why = { reason: `Its client's rules cannot be read. ${reason}`, fix };
      }
    }
  }
  for (const item of plan.tables.flatMap(({ entries }) => entries)) item.why ??= wouldUncover(item, plan);
  for (const [project, { source }] of needed) {
    const place = ["projects", project, "mcpServers"];
    const known = plan.tables.find(
      (table) => table.source === source && isDeepStrictEqual(table.place, place),
    );
    if (known) known.hasOwnRules = true;
    else plan.tables.push({ source, place, project, entries: [], hasOwnRules: true });
  }
}

/** The projects in which a server of the user's has other rules. Only Claude Code has a private entry for each. */
function projectsThatDiffer(item: Found, table: ServerTable, plan: Plan): string[] | Obstacle {
  const own = carriedIn(item, table.project, table, plan);
  if ("reason" in own) return own;
  if (own.scope.some((term) => term.startsWith("except:provider:")))
    return { reason: "Its client denies all of its tools." };
  if (table.project) return [];
  const { client } = item.source;
  const differing: string[] = [];
  for (const project of plan.rulebooks.projectsOf(client)) {
    const there = carriedIn(item, project, table, plan);
    if ("reason" in there) return there;
    if (isDeepStrictEqual(termsOf(there), termsOf(own))) continue;
    // Claude Code keeps a folder's entries under the top of its repository.
    if (client !== "claude-code" || foldersDownTo(project).length > 1) {
      return {
        reason: `Its client has other rules for it in ${project}, and one token would hold in both places.`,
        fix: "Go on using it from its client, or make the rules the same.",
      };
    }
    differing.push(project);
  }
  return differing;
}

/** A project's entry hides the user's of the same name, which would come to light if only the first moved. */
function wouldUncover(item: Found, { tables }: Plan): Obstacle | undefined {
  // The user's entry, then the project's file, then Claude Code's own entry for the project.
  const rank = ({ project, source }: Found): number => (source.project ? 1 : project ? 2 : 0);
  const hidden = tables
    .filter(
      ({ source, project = item.project }) =>
        source.client === item.source.client && project === item.project,
    )
    .flatMap(({ entries }) => entries)
    .find((other) => other.why && other.entry.name === item.entry.name && rank(other) < rank(item));
  return hidden && { reason: `It takes the place of an entry in ${hidden.source.path}, which stays.` };
}

const plannedFor = (item: Found, { servers }: Plan): PlannedServer | undefined =>
  servers.find(({ entries }) => entries.includes(item));

function carriedIn(
  item: Found,
  project: string | undefined,
  table: ServerTable,
  plan: Plan,
): Carried | Obstacle {
  const planned = plannedFor(item, plan);
  if (!planned) throw new Error(`${item.entry.name} is in no plan.`);
  const book = plan.rulebooks.of(item.source.client, project);
  if (book.offIn(item.entry)) return unreached(planned.name);
  const entry = entryNameOf(table, plan.tables);
  return carry(item, planned, { book, entry, ours: withoutWholeGrants(book, entry, table, plan) });
}

/** Setup's earlier grants of a whole entry are decided afresh whenever the entry changes. */
function withoutWholeGrants(book: Rulebook, entry: string, { source }: ServerTable, plan: Plan): Rulebook {
  const { grantFile, toolName } = rulesOf(source.client);
  const files = plan.tables
    .filter((table) => table.source.client === source.client && allowedIn(table.ours?.entry.value).length > 0)
    .map((table) => grantFile?.(computerOf(process.env), table.project) ?? table.source.path);
  const rules = book.rules.filter(
    (rule) =>
      !(
        rule.decision === "allow" &&
        files.includes(rule.file ?? "") &&
        rule.pattern === `${toolName(entry, "")}*`
      ),
  );
  return { ...book, rules };
}

/** What the moving servers add to a table's entry. A server that is hidden there by itself adds nothing. */
export function carriedAt(table: ServerTable, seen: ServerTable, plan: Plan): Carried[] {
  const moving = (each: ServerTable): Found[] => each.entries.filter(({ why }) => !why);
  const book = (): Rulebook => plan.rulebooks.of(table.source.client, table.project);
  const inUse = tablesSeenFrom(table, plan.tables)
    .flatMap(moving)
    .filter((item) => !book().offIn(item.entry));
  return moving(seen).flatMap((item) => {
    const isTwin =
      !inUse.includes(item) && inUse.some((other) => plannedFor(other, plan) === plannedFor(item, plan));
    const carried = carriedIn(item, table.project, seen, plan);
    if (isTwin) return [];
    return "reason" in carried ? unreached(plannedFor(item, plan)?.name ?? "") : carried;
  });
}
