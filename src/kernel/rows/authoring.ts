import { type Caller, requireOwner } from "../caller.js";
import { GrammarError } from "../errors.js";
import { canonicalJson } from "../hash.js";
import { DEFINITION_FIELDS, EFFECTS, effectOfMethod, isReservedKey, type RowDefinition } from "../row.js";
import type { DirectoryRecord } from "../store/schema.js";
import { checkMachine, type Defined, defineRow } from "./define.js";
import type { Directory } from "./directory.js";
import type { Draft } from "./draft.js";
import { linkFlow, type Siblings } from "./flows.js";
import { ALWAYS_ENABLED, definitionOf, Row, SERVER } from "./row.js";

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
  if (draft.machine) requireOwner(caller, "set a row's machine");
  const placing = await machineWarnings(directory, draft);
  if (previous && current.author === SERVER)
    return { row: adjustShipped(draft, previous), warnings: placing };
  if (isReservedKey(draft.key) && !current) {
    throw new GrammarError(
      "invalid_row",
      `The key ${draft.key} is reserved for the server's own rows.`,
      "Choose another key.",
    );
  }
  if (["fn", "mcp", "agent"].includes(draft.type)) requireOwner(caller, `write ${draft.type} rows`);
  const { row, warnings } = await defineRow(draft, caller.actor, directory.functions, previous);
  checkGainsNothing(caller, row);
  if (row.plan.kind !== "flow") return { row, warnings: [...warnings, ...placing] };
  const linked = await linkFlow(directory, caller, draft, row, row.plan.flow, {
    previous: current && Row.fromRecord(current),
    siblings,
  });
  return { row: linked.row, warnings: [...warnings, ...linked.warnings] };
}

/** It is no error, since rows may be restored before their machine is added. */
async function machineWarnings({ store }: Directory, { machine }: Draft): Promise<string[]> {
  if (!machine) return [];
  const known = await store.db
    .selectFrom("machines")
    .select("id")
    .where("name", "=", machine)
    .executeTakeFirst();
  return known ? [] : [`There is no machine ${machine} yet. Add it with \`grammar machine add ${machine}\`.`];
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

function adjustShipped(draft: Draft, shipped: RowDefinition): Row {
  const adjusted = {
    ...shipped,
    tier: draft.tier ?? shipped.tier,
    enabled: draft.enabled ?? shipped.enabled,
    machine: draft.machine === undefined ? shipped.machine : draft.machine || undefined,
  };
  const differs = (field: keyof RowDefinition): boolean =>
    field !== "machine" &&
    draft[field] !== undefined &&
    canonicalJson(draft[field]) !== canonicalJson(adjusted[field]);
  if (DEFINITION_FIELDS.some(differs)) throw belongsToServer(draft.key);
  const purpose = ALWAYS_ENABLED.get(draft.key);
  if (purpose && !adjusted.enabled)
    throw new GrammarError("invalid_row", `${draft.key} is needed to ${purpose}.`, "Leave it enabled.");
  const row = new Row(adjusted, SERVER);
  checkMachine(row);
  return row;
}

const belongsToServer = (key: string): GrammarError =>
  new GrammarError(
    "invalid_row",
    `${key} is reserved: it is one of the server's own rows.`,
    "Change only its tier or enabled (or LOCAL_EXEC's machine), or write your row under another key.",
  );
