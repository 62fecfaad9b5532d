import type { CallContext } from "../../../kernel/context.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { ChangeSize, Checkout } from "../../../kernel/host/repository.js";
import type { JsonObject } from "../../../kernel/json.js";
import { Slots } from "../../../util/semaphore.js";
import { now } from "../../../util/time.js";
import { runSpec } from "../acceptance.js";
import { Board } from "../board.js";
import type { WorkParts } from "../parts.js";
import { differingPaths, protectedRefusal } from "../protected.js";
import { refusal, specOf, type TestResult } from "../spec.js";
import type { TaskRecord } from "../tables.js";
import { protectedByOthers, regressions } from "./guards.js";
import { announceLanding, concludeLanding, inHand } from "./settle.js";
import { requireRepository, type Target } from "./target.js";

/** Only something beside this server can move the branch during a turn. */
const MOST_ROUNDS = 10;

export interface Submission {
  task: TaskRecord;
  /** Whose tests decide. Revising them drops its repairs, which `confirm` then notices. */
  root: TaskRecord;
  target: Target;
  commit: string;
  evidence: JsonObject;
  context: CallContext;
  /** Throws unless the lease still holds the task as it was tested. */
  confirm(board: Board): Promise<TaskRecord>;
}

type Trial = { results: TestResult[]; passed?: { commit: string; size: ChangeSize } };

/** Merges commits onto their branches, one at a time for each, so that none is tested against a tip that is about to move. */
export class Lander {
  private readonly turns = new Map<string, Slots>();

  constructor(private readonly parts: WorkParts) {}

  /** Gives the tests' results. If they all passed, the commit has landed and the task is completed. */
  land(submission: Submission): Promise<TestResult[]> {
    const { branch } = submission.target;
    const turns = this.turns.get(branch) ?? new Slots(1);
    this.turns.set(branch, turns);
    return turns.run(submission.context.signal, async () => {
      const repository = requireRepository(this.parts.host);
      for (let round = 0; round < MOST_ROUNDS; round++) {
        await Board.commit(this.parts.ledger, submission.confirm);
        const base = await repository.requireTip(branch);
        const checkout = await repository.checkOut(base);
        const { results, passed } = await this.tryOut(submission, checkout).finally(() => checkout.remove());
        if (!passed || (await this.advance(submission, base, passed, results))) return results;
      }
      throw new GrammarError(
        "unavailable",
        `The branch ${branch} moved ${MOST_ROUNDS} times while the tests ran.`,
        "Submit again when nothing else is writing to it.",
      );
    });
  }

  private async tryOut(
    { task, root, target, commit, evidence, context }: Submission,
    checkout: Checkout,
  ): Promise<Trial> {
    const { ledger, authority, directory } = this.parts;
    const spec = specOf(root);
    const before = await checkout.fingerprint(spec.protected);
    const merged = await checkout.merge(commit, messageOf(root, context.receipt));
    if ("conflicts" in merged) {
      const { conflicts } = merged;
      const message = `Merge ${target.branch} into your work, and resolve: ${conflicts.slice(0, 50).join(", ")}.`;
      return {
        results: [
          { ...refusal("conflict", "merge", `the change merges onto ${target.branch}`, message), conflicts },
        ],
      };
    }
    const own = differingPaths([before], await checkout.fingerprint(spec.protected));
    const changed = own.length > 0 ? own : await protectedByOthers(ledger.store.db, root, merged.altered);
    if (changed.length > 0) return { results: [protectedRefusal(changed)] };

    const creator = await authority.callerNamed(root.creator);
    const results = await runSpec(spec, {
      directory,
      context,
      creator,
      task: task.task_id,
      evidence,
      cwd: checkout.folder,
    });
    // Setting up and testing may add files beside the protected ones, but not change them.
    const tampered = differingPaths([before], await checkout.fingerprint(spec.protected)).filter((path) =>
      Object.hasOwn(before, path),
    );
    if (tampered.length > 0) return { results: [protectedRefusal(tampered)] };
    const allPassed = (): boolean => results.every(({ passed }) => passed);
    if (allPassed() && target.keep_green && merged.size.files > 0)
      results.push(...(await regressions(this.parts, root, target.branch, context, checkout.folder)));
    return { results, passed: allPassed() ? merged : undefined };
  }

  private async advance(
    { target: { branch }, commit: submitted, evidence, context, confirm }: Submission,
    base: string,
    { commit, size }: NonNullable<Trial["passed"]>,
    results: TestResult[],
  ): Promise<boolean> {
    const repository = requireRepository(this.parts.host);
    const { receipt } = context;
    const landing = { branch, commit, base, submitted, ...size, at: now() };
    const outcome = { repository: (await repository.place()).repository, landing, evidence, results };
    context.signal.throwIfAborted();
    inHand.add(receipt);
    try {
      await Board.commit(this.parts.ledger, async (board) =>
        announceLanding(board, await confirm(board), receipt, outcome),
      );
      const hasLanded = await repository.advance(branch, base, commit);
      await concludeLanding(this.parts, receipt, hasLanded);
      return hasLanded;
    } finally {
      inHand.delete(receipt);
    }
  }
}

const messageOf = ({ task_id, objective }: TaskRecord, receipt: string): string =>
  `${objective.replace(/[\s\p{Cc}]+/gu, " ")}\n\nGrammar-Task: ${task_id}\nGrammar-Receipt: ${receipt}\n`;
