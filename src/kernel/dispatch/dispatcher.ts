import type { Answer, Call, Failure } from "../answer.js";
import type { Caller } from "../caller.js";
import type { CallOptions } from "../context.js";
import { CallTree } from "./call-tree.js";
import { runOnce } from "./idempotency.js";
import { Invocation, type Pipeline } from "./invocation.js";
import { Recording } from "./recording.js";

/** Where every door hands in its calls. */
export class Dispatcher {
  private readonly inFlight = new Set<Promise<Answer>>();

  constructor(private readonly pipeline: Pipeline) {}

  /** Never throws: a failure is an answer. */
  async dispatch(call: Call, options: CallOptions): Promise<Answer> {
    const { caller, idempotency, plainRead } = options;
    const run = (receiptId?: string): Promise<Answer> =>
      new Invocation(this.pipeline, call, receiptId ? { ...options, receiptId } : options).answer();
    const answering =
      idempotency && !call.shape && !plainRead && caller.kind !== "anonymous"
        ? runOnce(this.pipeline.ledger, { ...idempotency, actor: caller.actor }, call, run).catch((error) =>
            this.refuse(caller, call.key, error, options),
          )
        : run();
    this.inFlight.add(answering);
    const answer = await answering;
    this.inFlight.delete(answering);
    return answer;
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

  /** Resolves when the calls now running have been answered. */
  async idle(): Promise<void> {
    await Promise.all(this.inFlight);
  }
}
