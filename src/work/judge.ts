import type { CallContext } from "../capability/capability.js";
import { type JsonObject, member } from "../core/json.js";
import type { TaskRecord } from "../store/work-schema.js";
import { runTests, type TestResult } from "./acceptance.js";
import { isBlank, namesRequiredBy, namesWithFalseReceipts } from "./evidence.js";
import type { WorkParts } from "./parts.js";
import { changedPaths } from "./protected.js";
import { specOf } from "./spec.js";

/** The tests' results, in order, unless the evidence or a protected file already refuses the submission. */
export async function judge(
  { ledger, host, directory, authority }: WorkParts,
  task: TaskRecord,
  evidence: JsonObject,
  context: CallContext,
): Promise<TestResult[]> {
  const spec = specOf(task);
  const refusal = (
    failure_class: TestResult["failure_class"],
    layer: string,
    invariant: string,
    message: string,
  ): TestResult[] => [{ passed: false, status: "failed", failure_class, layer, invariant, message }];
  const checkProtected = async (): Promise<TestResult[] | undefined> => {
    const changed = await changedPaths(host, task);
    if (changed.length === 0) return undefined;
    return refusal(
      "protected_changed",
      "workspace",
      "protected paths are as they were when the task was made",
      `Put these back: ${changed.slice(0, 50).join(", ")}.`,
    );
  };

  const missing = namesRequiredBy(spec).filter((name) => isBlank(member(evidence, name)));
  if (missing.length > 0)
    return refusal(
      "missing_evidence",
      "evidence",
      `the evidence has ${namesRequiredBy(spec).join(", ")}`,
      `Add ${missing.join(", ")} to the evidence.`,
    );
  const unproved = await namesWithFalseReceipts(ledger.store.db, evidence, task.lease_id ?? "");
  if (unproved.length > 0) {
    return refusal(
      "missing_evidence",
      "evidence",
      "each receipt given is real, successful and made under this lease",
      `Make the call again with the lease token as your credential, for: ${unproved.join(", ")}.`,
    );
  }
  const changedBefore = await checkProtected();
  if (changedBefore) return changedBefore;
  const creator = await authority.callerNamed(task.creator);
  const results = await runTests(spec.acceptance, {
    directory,
    context,
    creator,
    task: task.task_id,
    evidence,
  });
  // The workspace is live, so the files may have been changed while the tests ran.
  return (await checkProtected()) ?? results;
}
