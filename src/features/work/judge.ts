import type { CallContext } from "../../kernel/context.js";
import { type JsonObject, member } from "../../kernel/json.js";
import type { Database } from "../../kernel/store/store.js";
import { runSpec } from "./acceptance.js";
import { isBlank, namesRequiredBy, namesWithFalseReceipts } from "./evidence.js";
import type { WorkParts } from "./parts.js";
import { changedPaths, protectedRefusal } from "./protected.js";
import { refusal, type Spec, specOf, type TestResult } from "./spec.js";
import type { TaskRecord } from "./tables.js";

/** Why the evidence refuses a submission before any test runs, if it does. */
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

/** The tests' results in the workspace itself, in order, unless a protected file refuses the submission. */
export async function judgeInWorkspace(
  { host, directory, authority }: WorkParts,
  task: TaskRecord,
  evidence: JsonObject,
  context: CallContext,
): Promise<TestResult[]> {
  const changedBefore = await changedPaths(host, task);
  if (changedBefore.length > 0) return [protectedRefusal(changedBefore)];
  const creator = await authority.callerNamed(task.creator);
  const results = await runSpec(specOf(task), { directory, context, creator, task: task.task_id, evidence });
  // The workspace is live, so the files may have been changed while the tests ran.
  const changed = await changedPaths(host, task);
  return changed.length > 0 ? [protectedRefusal(changed)] : results;
}
