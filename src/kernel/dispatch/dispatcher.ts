import { nextTurn } from "../../util/time.js";
import { type Answer, type Call, errorOf, type Failure } from "../answer.js";
import type { Caller } from "../caller.js";
import type { CallOptions } from "../context.js";
import { GrammarError } from "../errors.js";
import { overLimit } from "../limits.js";
import { type Offload, offloadTo, turnOf } from "../metering/offload.js";
import { type IgnoredTag, meteredScan } from "../syntax/tags.js";
import { CallTree } from "./call-tree.js";
import { findClaim, runOnce } from "./idempotency.js";
import { Invocation, type Pipeline } from "./invocation.js";
import { Recording } from "./recording.js";

/** Where every door hands in its calls. */
export class Dispatcher {
  private readonly inFlight = new Set<Promise<Answer>>();

  constructor(private readonly pipeline: Pipeline) {}

  /** Never throws: a failure is an answer. */
  async dispatch(call: Call, options: CallOptions): Promise<Answer> {
    const { caller, idempotency, plainRead } = options;
    const run = (changes?: Partial<CallOptions>): Promise<Answer> =>
      new Invocation(this.pipeline, call, changes ? { ...options, ...changes } : options).answer();
    const isVisitor = caller.kind === "anonymous";
    const answering =
      idempotency && !call.shape && !plainRead && (!isVisitor || idempotency.isRandom)
        ? runOnce(
            this.pipeline.ledger,
            { ...idempotency, actor: caller.actor, isVisitor },
            call,
            run,
            this.offloadFor(options),
          ).catch((error) => this.refuse(caller, call.key, error, options))
        : run();
    this.inFlight.add(answering);
    const answer = await answering;
    this.inFlight.delete(answering);
    return answer;
  }

  async hasUsedKey({ actor }: Caller, key: string): Promise<boolean> {
    return (await findClaim(this.pipeline.ledger.store, actor, key)) !== undefined;
  }

  offloadFor(options: CallOptions): Offload {
    return offloadTo(this.pipeline.runJob, () => turnOf(options));
  }

  /** For calls that come in one request, and so share their secrets. */
  newTree(): CallTree {
    return new CallTree(this.pipeline.ledger);
  }

  /** Records a request that could not be turned into a call. */
  async refuse(
    caller: Caller,
    key: string | undefined,
    error: unknown,
    { address, trace }: Pick<CallOptions, "address" | "trace"> = {},
  ): Promise<Failure> {
    const { observer } = this.pipeline;
    const recording = new Recording(this.pipeline, { key: key ?? "" }, { caller, address, trace });
    observer.callBegan();
    return recording.fail(error).finally(() => observer.callEnded(recording.report()));
  }

  get isBusy(): boolean {
    return this.inFlight.size > 0;
  }

  /** Resolves when the calls now running have been answered. */
  async idle(): Promise<void> {
    await Promise.all(this.inFlight);
  }
}

/** Runs the tags in a model's text, in order. A text with too many runs none of them. */
export async function runTags(
  dispatcher: Dispatcher,
  text: string,
  options: CallOptions,
  { maxTags, shape }: { maxTags: number; shape?: boolean },
): Promise<{ runs: Answer[]; ignored: IgnoredTag[] }> {
  const { tags, ignored } = await meteredScan(text, maxTags, dispatcher.offloadFor(options));
  if (tags.length > maxTags) throw overLimit("The number of tags", "tags", maxTags);
  const runs: Answer[] = [];
  const tree = dispatcher.newTree();
  for (const [index, { key, body, surplusCloser }] of tags.entries()) {
    if (index > 0) await nextTurn().then(options.takeTurn);
    if (index > 0 && options.hungUp?.().aborted) break;
    // Each tag runs once under a key of its own, so a text that was cut off half-way can be sent again.
    const idempotency = options.idempotency && {
      key: options.idempotency.key + "\n".repeat(index),
      context: text,
    };
    runs.push(
      await (surplusCloser
        ? dispatcher.refuse(options.caller, key, ambiguousTag(key), options)
        : dispatcher.dispatch({ key, body, shape }, { ...options, idempotency, tree })),
    );
    const [first] = runs;
    if (idempotency && first && !first.ok && first.idempotency_key_reused) throw errorOf(first);
  }
  return { runs, ignored };
}

export const ambiguousTag = (key: string): GrammarError =>
  new GrammarError(
    "bad_request",
    `[${key}] is followed by more than one [/${key}], so where its body ends is unclear.`,
    `Write [\\/${key}] for a closer that is part of the body.`,
  );
