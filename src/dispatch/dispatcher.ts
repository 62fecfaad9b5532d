import type { Caller } from "../capability/caller.js";
import type { Answer, Call, Failure } from "../core/answer.js";
import { CallTree } from "./call-tree.js";
import { runOnce } from "./idempotency.js";
import { Invocation, type Pipeline } from "./invocation.js";
import type { Occasion, Position, Source } from "./occasion.js";
import { Recording } from "./recording.js";

/** Where every door hands in its calls. */
export class Dispatcher {
  private readonly inFlight = new Set<Promise<Answer>>();

  constructor(private readonly pipeline: Pipeline) {}

  /** Never throws: a failure is an answer. */
  async dispatch(call: Call, occasion: Occasion, position: Position = { depth: 0 }): Promise<Answer> {
    const { caller, idempotency, plainRead } = occasion;
    const run = (receipt?: string): Promise<Answer> =>
      new Invocation(this.pipeline, call, occasion, receipt ? { ...position, receipt } : position).answer();
    const answering =
      idempotency && !call.shape && !plainRead && caller.kind !== "anonymous"
        ? runOnce(this.pipeline.ledger, { ...idempotency, actor: caller.actor }, call, run).catch((error) =>
            this.refuse(caller, call.key, error, occasion),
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
    { address, trace }: Source = {},
  ): Promise<Failure> {
    const { observer } = this.pipeline;
    const recording = new Recording(
      this.pipeline,
      { key: key ?? "" },
      { caller, address, trace },
      { depth: 0 },
    );
    observer.callBegan();
    return recording.fail(error).finally(() => observer.callEnded(recording.report()));
  }

  /** Resolves when the calls now running have been answered. */
  async idle(): Promise<void> {
    await Promise.all(this.inFlight);
  }
}
