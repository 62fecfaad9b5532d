import type { Context } from "../../doors/cli/command.js";
import { allowedIn, termsOf } from "./clients/entry.js";
import type { Found } from "./find.js";
import type { Plan, SetupOptions } from "./plan.js";
import type { Access, Carried } from "./rules/access.js";
import { allowsAll } from "./rules/grant.js";
import type { Rule } from "./rules/rule.js";
import { carriedAt } from "./rules/settle.js";
import { obstacleAt, type ServerTable, tablesSeenFrom } from "./server-tables.js";

/** A token that reaches no more rows than this may have them listed under their own names. */
const FEW_ROWS = 20;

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

/** The table's entry, once the entries that have no reason to stay have moved. */
export function wantedAt(table: ServerTable, plan: Plan): Omit<Move, "table" | "moved"> {
  const parts = tablesSeenFrom(table, plan.tables).flatMap((seen): Access[] => [
    ...(seen === table || !table.token ? [accessNow(seen)] : []),
    ...carriedAt(table, seen, plan),
  ]);
  const all = (list: keyof Access): string[] => [...new Set(parts.flatMap((part) => part[list]))];
  const isCovered = (term: string): boolean =>
    all("scope").includes("act") && /^(?:provider|row):/.test(term);
  const now = accessNow(table);
  const access = {
    scope: all("scope").filter((term) => now.scope.includes(term) || !isCovered(term)),
    approve: [...new Set([...all("approve"), ...plan.approve])],
    allowed: all("allowed"),
  };
  const needsToken =
    access.scope.length > 0 &&
    (["scope", "approve", "allowed"] as const).some((list) =>
      access[list].some((term) => !now[list].includes(term)),
    );
  return { access, needsToken, rules: [...new Set(carriedTo(table, plan).flatMap(({ rules }) => rules))] };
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
