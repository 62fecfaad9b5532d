import { randomUUID } from "node:crypto";
import { requireRepository } from "../../features/work/landing/state.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Checkout } from "../../kernel/host/executor.js";
import * as operations from "../../kernel/machines/repository.js";
import { Semaphore } from "../../util/concurrency.js";
import type { LinkScope } from "./handlers.js";
import { type Handler, handler } from "./serve-call.js";

/** A merge is landed straight after its tests, so only the latest few can still be wanted. */
const MERGES_KEPT = 1000;

const lacking = (flag: string): GrammarError =>
  new GrammarError("disabled", `It was joined without ${flag}.`, `Ask the owner to join it with ${flag}.`);

/** What tasks ask of this machine's workspace and repository. No file's content is ever sent. */
export function repositoryHandlers({ executor, folders }: LinkScope): Handler[] {
  const checkouts = new Map<string, Checkout & { base: string }>();
  /** The commits that a branch may be moved to, each with the tip that it was merged onto. */
  const merges = new Map<string, string>();
  const moving = new Semaphore(1);
  const repository = () => requireRepository(executor);

  function checkoutOf(handle: string): Checkout & { base: string } {
    const checkout = checkouts.get(handle);
    if (checkout) return checkout;
    throw new GrammarError("unavailable", "The checkout has been removed.", "Submit again.");
  }

  function tracerOf(handle: string | undefined) {
    const { tracer } = handle ? checkoutOf(handle) : executor;
    if (tracer) return tracer;
    throw lacking("--allow-exec");
  }

  return [
    handler(operations.LOCATE, async () => {
      if (!executor.locateWorkspace) throw lacking("--workspace");
      return executor.locateWorkspace();
    }),
    handler(operations.FINGERPRINT, async ({ checkout, paths }) => {
      const folder = checkout ? checkoutOf(checkout) : executor;
      if (!folder.fingerprint) throw lacking("--workspace");
      return Object.entries(await folder.fingerprint(paths));
    }),
    handler(operations.TRACE, async ({ checkout, ...commands }) => {
      const { parts, readings } = await tracerOf(checkout).trace(commands);
      return { parts, readings: Object.entries(readings) };
    }),
    handler(operations.READ_PARTS, async ({ checkout, parts }) =>
      Object.entries(await tracerOf(checkout).read(parts)),
    ),

    handler(operations.PLACE, () => repository().place()),
    handler(operations.OPEN_BRANCH, (branch, { signal }) => repository().openBranch(branch, signal)),
    handler(operations.REQUIRE_TIP, (branch) => repository().requireTip(branch)),
    handler(operations.TIP, async (branch) => (await repository().tip(branch)) ?? null),
    handler(operations.OBTAIN, ({ commit, task }) => repository().obtain(commit, task)),

    handler(operations.CHECK_OUT, async (base, { emit, inputs }) => {
      const checkout = await repository().checkOut(base);
      const handle = randomUUID();
      try {
        checkouts.set(handle, { ...checkout, base });
        folders.set(handle, checkout.folder);
        await emit(handle);
        // The inputs also end with the call, and so with the link.
        await inputs[Symbol.asyncIterator]().next();
        return null;
      } finally {
        checkouts.delete(handle);
        folders.delete(handle);
        await checkout.remove();
      }
    }),
    handler(operations.MERGE, async ({ checkout, commit, message }) => {
      const { merge, base } = checkoutOf(checkout);
      const merged = await merge(commit, message);
      if ("commit" in merged) merges.set(merged.commit, base);
      for (const old of [...merges.keys()].slice(0, -MERGES_KEPT)) merges.delete(old);
      return merged;
    }),
    handler(operations.RESTORE, async ({ checkout, paths }) => {
      await checkoutOf(checkout).restore(paths);
      return null;
    }),

    handler(operations.ADVANCE, ({ branch, from, to }, { signal }) =>
      moving.run(signal, async () => {
        if (to !== from && merges.get(to) !== from)
          throw new GrammarError(
            "forbidden",
            "It moves a branch only to work that it has just merged onto that branch's tip.",
            "Submit again.",
          );
        return repository().advance(branch, from, to);
      }),
    ),
    // The server settles a landing by this answer. So a move that is under way ends first, and a late one is refused.
    handler(operations.IS_ON_BRANCH, ({ commit, branch }, { signal }) =>
      moving.run(signal, () => {
        merges.delete(commit);
        return repository().isOnBranch(commit, branch);
      }),
    ),
  ];
}
