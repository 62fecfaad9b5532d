import type { Context } from "../../doors/cli/command.js";
import { MAX_TERMS } from "../../kernel/authority/scope.js";
import { allowedIn, termsOf } from "./clients/entry.js";
import type { Found } from "./find.js";
import type { Plan, SetupOptions } from "./plan.js";
import type { Access, Carried } from "./rules/access.js";
import { allowsAll } from "./rules/grant.js";
import { isBroad, isEntryOf, type Restrictions, restrictionsOf } from "./rules/left-behind.js";
import type { Rule } from "./rules/rule.js";
import { carriedAt } from "./rules/settle.js";
import { obstacleAt, type ServerTable, tablesSeenFrom } from "./server-tables.js";

/** A token that reaches no more rows than this may have them listed under their own names. */
const FEW_ROWS = 20;
/** The allowed terms travel in an address, and a request's head may be 16 KB. */
const MAX_ALLOWED_CHARS = 12_000;

/** What changes at one table. `access` is that of its entry afterwards. */
export interface Move {
  table: ServerTable;
  moved: Found[];
  access: Access;
  rules: Rule[];
  needsToken: boolean;
}

const accessNow = ({ token, ours }: ServerTable): Access => ({
  ...termsOf(token),
  allowed: allowedIn(ours?.entry.value),
});

const carriedTo = (table: ServerTable, plan: Plan): Carried[] =>
  tablesSeenFrom(table, plan.tables).flatMap((seen) => carriedAt(table, seen, plan));

/** The rules of the entries that stay, for the same servers where they move in from another client. */
function restrictionsAt(table: ServerTable, plan: Plan): Restrictions[] {
  const entries = tablesSeenFrom(table, plan.tables).flatMap((seen) => seen.entries);
  const book = () => plan.rulebooks.of(table.source.client, table.project);
  return plan.servers.flatMap((planned) => {
    const moving = planned.entries.filter(({ why }) => !why);
    if (moving.length === 0 || moving.some((item) => entries.includes(item))) return [];
    return entries
      .filter((item) => item.why && isEntryOf(item, planned))
      .map((item) => restrictionsOf(item, book, planned.name, planned.imported?.listed ?? []));
  });
}

/** The table's entry, once the entries that have no reason to stay have moved. */
export function wantedAt(table: ServerTable, plan: Plan): Omit<Move, "table" | "moved"> {
  const carried = carriedTo(table, plan);
  const parts = tablesSeenFrom(table, plan.tables).flatMap((seen): Access[] => [
    ...(seen === table || !table.token ? [accessNow(seen)] : []),
    ...carriedAt(table, seen, plan),
  ]);
  if (isBroad(parts.flatMap(({ scope }) => scope)))
    parts.push(...restrictionsAt(table, plan).map((restrictions) => ({ ...restrictions, allowed: [] })));
  const all = (list: keyof Access): string[] => [...new Set(parts.flatMap((part) => part[list]))];
  const isCovered = (term: string): boolean =>
    all("scope").includes("act") && /^(?:provider|row):/.test(term);
  // A server that was off here, or denied, and now moves in.
  const isLifted = (term: string): boolean =>
    carried.some(({ provider }) => term === `except:provider:${provider}`) &&
    !carried.some(({ scope }) => scope.includes(term));
  const now = accessNow(table);
  const access = {
    scope: all("scope").filter((term) => !isLifted(term) && (now.scope.includes(term) || !isCovered(term))),
    approve: [...new Set([...all("approve"), ...plan.approve])],
    allowed: all("allowed"),
  };
  const needsToken =
    access.scope.length > 0 &&
    (now.scope.some(isLifted) ||
      (["scope", "approve", "allowed"] as const).some((list) =>
        access[list].some((term) => !now[list].includes(term)),
      ));
  return { access, needsToken, rules: [...new Set(carried.flatMap(({ rules }) => rules))] };
}

/** If the entry would need more terms than it can hold, leaves the server that needs most, and says that it did. */
export function leaveLargest(table: ServerTable, plan: Plan): boolean {
  const { scope, approve, allowed } = wantedAt(table, plan).access;
  const fits = [scope, approve, allowed].every(({ length }) => length <= MAX_TERMS);
  if (fits && allowed.join(" ").length <= MAX_ALLOWED_CHARS) return false;
  const sizeOf = (part: Access): number => part.scope.length + part.approve.length + part.allowed.length;
  const [largest] = carriedTo(table, plan).toSorted((one, other) => sizeOf(other) - sizeOf(one));
  const seen = tablesSeenFrom(table, plan.tables).flatMap(({ entries }) => entries);
  const item = plan.servers
    .find(({ name }) => name === largest?.provider)
    ?.entries.find((each) => !each.why && seen.includes(each));
  if (!item) return false;
  item.why = {
    reason: "Its client's rules single out more of its tools than one entry can name.",
    fix: "Go on using it from its client, or give all of its tools one rule.",
  };
  return true;
}

export function moveAt(table: ServerTable, plan: Plan, context: Context<SetupOptions>): Move | undefined {
  const moved = table.entries.filter(({ why }) => !why);
  const wanted = wantedAt(table, plan);
  const mayChange =
    (table.token || table.hasOwnRules) &&
    (!table.source.project || context.options.project) &&
    !obstacleAt(table, plan.tables, context, true);
  return moved.length > 0 || (wanted.needsToken && mayChange) ? { table, moved, ...wanted } : undefined;
}

/**
 * What the client may be told to run by name. Its rules for the user hold in every project too, so they grant only
 * what no project's entry would ask about. Claude Code alone takes a private rule for one project.
 */
export function grantAt({ table, access }: Move, plan: Plan): { keys: string[]; isWhole: boolean } {
  const { client } = table.source;
  const covered =
    client === "claude-code" && table.project
      ? [table]
      : plan.tables.filter(
          (each) =>
            each.source.client === client &&
            (each.ours || each.hasOwnRules || each.entries.some(({ why }) => !why)),
        );
  const asked = covered
    .flatMap((each) => carriedTo(each, plan))
    .flatMap(({ keys, allowedKeys }) => keys.filter((key) => !allowedKeys.includes(key)));
  const own = carriedTo(table, plan);
  const isFew = own.flatMap(({ keys }) => keys).length <= FEW_ROWS;
  return {
    keys: isFew ? own.flatMap(({ allowedKeys }) => allowedKeys).filter((key) => !asked.includes(key)) : [],
    isWhole: allowsAll(access) && covered.every((each) => allowsAll(wantedAt(each, plan).access)),
  };
}
