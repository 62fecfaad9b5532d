import type { Checkout } from "../../kernel/host/executor.js";
import type { Definition } from "../../kernel/host/tracer.js";
import type { Services } from "../../services.js";
import { runSpec, type TestRun } from "./acceptance.js";
import { changedParts, definitionRefusal } from "./definition/definition.js";
import { type Destination, regressions, TestFolder } from "./keep-green.js";
import { blocks, specOf, type TestResult } from "./spec.js";
import type { TaskRecord } from "./tables.js";

export interface Merge {
  task: TaskRecord;
  /** The branch's tip with the work merged in. */
  checkout: Checkout;
  /** The files of the tip that the work changes or deletes. */
  altered: string[];
  /** Of the task's tests, on the tip. */
  definition: Definition;
  /** The branch whose earlier tasks must stay green, if any. */
  keepGreen?: Destination;
  checkOutTip(): Promise<Checkout>;
}

/** Holds merged work to its task's tests as the tip defines them, and then to the tests of earlier tasks. */
export async function testMerge(
  services: Services,
  { task, checkout, altered, definition: { parts, readings }, keepGreen, checkOutTip }: Merge,
  run: TestRun,
): Promise<TestResult[]> {
  const spec = specOf(task);
  const committed = changedParts(spec, readings, await checkout.tracer.read(parts), "committed");
  const refused = definitionRefusal(committed, "committed");
  if (refused) return [refused];

  // The tip is checked out only when something must be compared with it.
  let tip: { checkout: Checkout; folder: TestFolder } | undefined;
  async function openTip(): Promise<NonNullable<typeof tip>> {
    if (tip) return tip;
    const checkout = await checkOutTip();
    tip = { checkout, folder: new TestFolder(checkout.folder) };
    await tip.folder.setUp(spec.setup, run);
    return tip;
  }

  try {
    const merged = new TestFolder(checkout.folder);
    const failedSetup = await merged.setUp(spec.setup, run);
    if (failedSetup) return [failedSetup];
    const setUp = spec.setup ? await checkout.tracer.read(parts) : readings;
    let changed = changedParts(spec, readings, setUp, "set up");
    if (changed.length > 0) {
      // What setup does to the tip as well is its author's intent.
      const unintended = changedParts(
        spec,
        await (await openTip()).checkout.tracer.read(parts),
        setUp,
        "set up",
      );
      changed = changed.filter((label) => unintended.includes(label));
    }
    const refusedSetup = definitionRefusal(changed, "set up");
    if (refusedSetup) return [refusedSetup];

    const results = await runSpec({ acceptance: spec.acceptance }, { ...run, cwd: checkout.folder });
    const tested = changedParts(spec, setUp, await checkout.tracer.read(parts), "tested");
    const refusedTests = definitionRefusal(tested, "tested");
    if (refusedTests) return [refusedTests];
    if (!keepGreen || results.some(blocks)) return results;
    const earlier = await regressions(services, run, {
      task,
      destination: keepGreen,
      altered,
      merged,
      restore: checkout.restore,
      openTip: async () => (await openTip()).folder,
    });
    return [...results, ...earlier];
  } finally {
    await tip?.checkout.remove();
  }
}
