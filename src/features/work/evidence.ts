import { findToken } from "../../kernel/authority/tokens.js";
import {
  isJsonObject,
  type Json,
  type JsonObject,
  member,
  stringifyJson,
  stringsIn,
  textOf,
} from "../../kernel/json.js";
import { findReceipt } from "../../kernel/ledger/receipts.js";
import type { Database } from "../../kernel/store/store.js";
import { asPlainText, type Composer } from "../../kernel/syntax/escapes.js";
import type { AcceptanceTest, Spec } from "./spec.js";
import { refusal, type TestResult } from "./spec.js";

const EVIDENCE_REFERENCE = /\$evidence\.(\w+)/g;

export const WHOLE_REFERENCE = /^\$evidence\.(\w+)$/;

const variableOf = (name: string): string => `EVIDENCE_${name.toUpperCase().replace(/[^A-Z0-9]/g, "_")}`;

/** The evidence that a test's arguments or address refer to. */
export const namesUsedBy = ({ args, url }: AcceptanceTest): string[] =>
  stringsIn([args ?? null, url ?? null]).flatMap((text) =>
    [...text.matchAll(EVIDENCE_REFERENCE)].map(([, name = ""]) => name),
  );

/** The names that a worker is told to give. Those that hidden tests use are included, since a name does not reveal a test. */
export const namesRequiredBy = (spec: Spec): string[] => [
  ...new Set([...spec.evidence_required, ...spec.acceptance.flatMap(namesUsedBy)]),
];

export function isBlank(value: Json | undefined): boolean {
  if (typeof value === "string") return value.trim() === "";
  return (
    value === undefined || value === null || (typeof value === "object" && Object.keys(value).length === 0)
  );
}

/** Replaces `$evidence.name` in one pass, so evidence is never itself expanded. A whole-string reference keeps its type. */
export function withEvidence(value: Json, evidence: JsonObject, compose: Composer = asPlainText): Json {
  if (Array.isArray(value)) return value.map((item) => withEvidence(item, evidence, compose));
  if (isJsonObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([name, item]) => [name, item && withEvidence(item, evidence, compose)]),
    );
  }
  if (typeof value !== "string") return value;
  const whole = WHOLE_REFERENCE.exec(value)?.[1];
  if (whole) return member(evidence, whole) ?? null;
  const pieces = value.split(EVIDENCE_REFERENCE);
  const names = pieces.filter((_piece, index) => index % 2 === 1);
  return compose(
    pieces.filter((_piece, index) => index % 2 === 0),
    names.map((name) => textOf(member(evidence, name) ?? "")),
  );
}

/** The prefix keeps a worker from setting PATH or the like. */
export function environmentOf(task: string, evidence: JsonObject): Record<string, string> {
  const variables = Object.entries(evidence).map(([name, value]) => [
    variableOf(name),
    textOf(value ?? null),
  ]);
  return {
    ...Object.fromEntries(variables),
    GRAMMAR_TASK_ID: task,
    GRAMMAR_EVIDENCE: stringifyJson(evidence),
  };
}

/** The names whose values should be receipts made under this lease, and are not. */
async function namesWithFalseReceipts(
  db: Database,
  evidence: JsonObject,
  leaseId: string,
): Promise<string[]> {
  const names: string[] = [];
  for (const [name, value] of Object.entries(evidence)) {
    const mustBeReceipts = /(?:^|_)receipts?(?:_ids?)?$/i.test(name) && !isBlank(value);
    const cited = mustBeReceipts
      ? [value].flat()
      : stringsIn(value).filter((text) => /^\s*inv_\w+\s*$/.test(text));
    for (const id of new Set(cited)) {
      if (typeof id === "string" && (await isMadeUnder(db, id.trim(), leaseId))) continue;
      names.push(name);
      break;
    }
  }
  return names;
}

async function isMadeUnder(db: Database, id: string, leaseId: string): Promise<boolean> {
  const receipt = await findReceipt(db, id);
  // A heartbeat, a refused submission or a shown request proves no work.
  if (receipt?.state !== "ok" || receipt.preview || receipt.key?.startsWith("WORK_")) return false;
  const maker = await findToken(db, { id: receipt.actor });
  return maker?.chain.some((token) => token.id === leaseId) === true;
}

/** Gives a refusal if evidence is missing or cites a false receipt. It is checked before any test runs. */
export async function evidenceRefusal(
  db: Database,
  spec: Spec,
  leaseId: string,
  evidence: JsonObject,
): Promise<TestResult | undefined> {
  const required = namesRequiredBy(spec);
  const missing = required.filter((name) => isBlank(member(evidence, name)));
  if (missing.length > 0)
    return refusal(
      "missing_evidence",
      "evidence",
      `the evidence has ${required.join(", ")}`,
      `Add ${missing.join(", ")} to the evidence.`,
    );
  const unproved = await namesWithFalseReceipts(db, evidence, leaseId);
  if (unproved.length === 0) return undefined;
  return refusal(
    "missing_evidence",
    "evidence",
    "each receipt given is real, successful and made under this lease",
    `Make the call again with the lease token as your credential, for: ${unproved.join(", ")}.`,
  );
}
