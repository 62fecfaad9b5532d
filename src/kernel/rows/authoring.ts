import { type Caller, requireOwner } from "../caller.js";
import { GrammarError } from "../errors.js";
import { canonicalJson } from "../hash.js";
import { DEFINITION_FIELDS, EFFECTS, effectOfMethod, isReservedKey, type RowDefinition } from "../row.js";
import type { DirectoryRecord } from "../store/schema.js";
import { type Defined, defineRow } from "./define.js";
import type { Directory } from "./directory.js";
import type { Draft } from "./draft.js";
import { linkFlow, type Siblings } from "./flows.js";
import { definitionOf, Row, SERVER } from "./row.js";

/** Without these, a disabled row could not be enabled again. */
const ALWAYS_ENABLED = ["DIR_GET", "DIR_PATCH"];

/** Every write of a row by a caller passes here. `current` is the row that it replaces. */
export async function authorRow(
  directory: Directory,
  caller: Caller,
  draft: Draft,
  current?: DirectoryRecord,
  siblings?: Siblings,
): Promise<Defined> {
  if (current) checkOwnRow(caller, current);
  const previous = current && definitionOf(current);
  if (previous && current.author === SERVER) return adjustShipped(draft, previous);
  if (isReservedKey(draft.key) && !current) {
    throw new GrammarError(
      "invalid_row",
      `The key ${draft.key} is reserved for the server's own rows.`,
      "Choose another key.",
    );
  }
  if (["fn", "mcp", "agent"].includes(draft.type)) requireOwner(caller, `write ${draft.type} rows`);
  const defined = await defineRow(draft, caller.actor, directory.functions, previous);
  const { row, warnings } = defined;
  checkGainsNothing(caller, row);
  if (row.plan.kind !== "flow") return defined;
  const linked = await linkFlow(directory, caller, draft, row, row.plan.flow, {
    previous: current && Row.fromRecord(current),
    siblings,
  });
  return { row: linked.row, warnings: [...warnings, ...linked.warnings] };
}

export function checkOwnRow(caller: Caller, { key, author }: DirectoryRecord): void {
  if (author !== caller.actor) requireOwner(caller, `change ${key}, which another author wrote`);
}

function checkGainsNothing(caller: Caller, { definition, secrets, plan }: Row): void {
  if (secrets.length > 0) requireOwner(caller, "write rows that name a vault variable");
  if (definition.sensitive) requireOwner(caller, "mark a row sensitive");
  // Scopes and approvals go by effect, so a token could slip past both by understating one.
  const least = plan.kind === "http" ? effectOfMethod(plan.request.method) : "read";
  if (EFFECTS.indexOf(definition.effect) < EFFECTS.indexOf(least))
    requireOwner(caller, "give a row a weaker effect than its method's");
}

export function checkDeletable(directory: Directory, caller: Caller, current: DirectoryRecord): void {
  checkOwnRow(caller, current);
  if (current.author === SERVER && (current.type === "agent" || directory.functions.has(current.target)))
    throw belongsToServer(current.key);
}

function adjustShipped(draft: Draft, shipped: RowDefinition): Defined {
  const adjusted = {
    ...shipped,
    tier: draft.tier ?? shipped.tier,
    enabled: draft.enabled ?? shipped.enabled,
  };
  const differs = (field: keyof RowDefinition): boolean =>
    draft[field] !== undefined && canonicalJson(draft[field]) !== canonicalJson(adjusted[field]);
  if (DEFINITION_FIELDS.some(differs)) throw belongsToServer(draft.key);
  if (!adjusted.enabled && ALWAYS_ENABLED.includes(draft.key)) {
    throw new GrammarError(
      "invalid_row",
      `${draft.key} is needed to enable rows again.`,
      "Leave it enabled.",
    );
  }
  return { row: new Row(adjusted, SERVER), warnings: [] };
}

const belongsToServer = (key: string): GrammarError =>
  new GrammarError(
    "invalid_row",
    `${key} is reserved: it is one of the server's own rows.`,
    "Change only its tier or enabled, or write your row under another key.",
  );
