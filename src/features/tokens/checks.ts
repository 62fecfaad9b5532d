import type { ApprovalRule } from "../../kernel/authority/approval-rule.js";
import type { Scope, Terms } from "../../kernel/authority/scope.js";
import type { VaultMap } from "../../kernel/authority/token.js";
import { type Caller, outOfScope, requireConfirmation, requireOwner } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { type RowFacts, VAULT_NAME_PATTERN } from "../../kernel/row.js";
import type { Database } from "../../kernel/store/store.js";
import { loginSecret } from "../../kernel/syntax/auth.js";

const MAX_MAPPED_NAMES = 200;

export const checkScope = (scope: Scope, caller: Caller, all: RowFacts[]): string[] => [
  ...checkNamedRows(scope, caller, all),
  ...checkUnmatchedTerms(scope, caller, all),
  ...checkKeys(scope.excepted.named, caller, all),
];

export const checkApproval = (rule: ApprovalRule | undefined, caller: Caller, all: RowFacts[]): string[] =>
  rule ? [...checkUnmatchedTerms(rule, caller, all), ...checkKeys(rule.included.named, caller, all)] : [];

export function confirmApprover(scope: Scope, caller: Caller, before?: Scope): void {
  const decidesMore =
    !before?.named.has("RECEIPT_APPROVE") ||
    scope.terms.some((term) => term.startsWith("decide:") && !before.terms.includes(term));
  if (scope.named.has("RECEIPT_APPROVE") && decidesMore)
    requireConfirmation(caller, "approver", "let a token approve calls");
}

/** A misspelt key would deny or hold nothing. */
function checkKeys(keys: Set<string>, caller: Caller, all: RowFacts[]): string[] {
  const known = new Set(all.filter((row) => keys.has(row.key) && caller.sees(row)).map(({ key }) => key));
  return [...keys].filter((key) => !known.has(key)).map((key) => `No row matches row:${key} yet.`);
}

/** The parent's scope narrows a broad term silently, but to name a row that is out of reach is a mistake. */
function checkNamedRows(scope: Scope, caller: Caller, all: RowFacts[]): string[] {
  const rows = all.filter(({ key }) => scope.named.has(key));
  const unreached = [...scope.named].filter(
    (key) => !rows.some((row) => row.key === key && caller.mayCall(row)),
  );
  if (caller.kind !== "owner" && unreached[0]) throw outOfScope(unreached[0]);
  return unreached.map(
    (key) => `No row has the key ${key} yet. The token will reach whichever row takes it.`,
  );
}

function checkUnmatchedTerms({ terms }: Terms, caller: Caller, all: RowFacts[]): string[] {
  const rows = all.filter((row) => caller.sees(row));
  return terms
    .map((term) => term.replace(/^(?:except|decide):/, ""))
    .filter((term) => /^(?:provider|ontology):/.test(term))
    .filter(
      (term) =>
        !rows.some(
          ({ provider, ontology }) => term === `provider:${provider}` || term === `ontology:${ontology}`,
        ),
    )
    .map((term) => `No row matches ${term} yet.`);
}

export async function checkVaultMap(db: Database, vault: VaultMap, caller: Caller): Promise<string[]> {
  const pairs = Object.entries(vault);
  if (pairs.length === 0) return [];
  // A token that chose its own vault names could use any secret.
  requireOwner(caller, "choose a token's vault names; a child inherits its parent's");
  const misnamed = pairs.some((pair) => !pair.every((name) => VAULT_NAME_PATTERN.test(name)));
  if (misnamed || pairs.length > MAX_MAPPED_NAMES) {
    throw new GrammarError(
      "bad_arguments",
      misnamed
        ? "vault holds something that is not a vault name."
        : `vault has more than ${MAX_MAPPED_NAMES} names.`,
      "Map names in upper case, such as GITHUB_TOKEN to GITHUB_TOKEN_BOT. The secret itself goes in VAULT_SET.",
      { argument: "vault" },
    );
  }
  const wanted = [...new Set(Object.values(vault))];
  const held = await db
    .selectFrom("vault")
    .select("name")
    .where("name", "in", [...wanted, ...wanted.map(loginSecret)])
    .execute();
  return wanted
    .filter((name) => !held.some((record) => [name, loginSecret(name)].includes(record.name)))
    .map((name) => `The vault has no ${name} yet. Calls that need it fail until it is set.`);
}
