import type { z } from "zod";
import { failureOf } from "../../kernel/answer.js";
import { GrammarError, messageOf, quoted } from "../../kernel/errors.js";
import { type Json, objectOr, textOf } from "../../kernel/json.js";
import { type Limits, overLimit } from "../../kernel/limits.js";
import type { Channel } from "../../kernel/machines/channel.js";
import { messagesOf, type Operation, sendMessage } from "../../kernel/machines/operation.js";
import { DESCRIBE } from "../../kernel/machines/processes.js";

interface ServedCall<Op extends Operation> {
  /** Aborted when the server cancels, or the link is lost. */
  signal: AbortSignal;
  /** Resolves when the server has room for it. */
  emit(item: z.input<Op["item"]>): Promise<unknown>;
  inputs: AsyncIterable<z.output<Op["input"]>>;
}

type Run<Op extends Operation> = (
  request: z.output<Op["request"]>,
  call: ServedCall<Op>,
) => Promise<z.input<Op["answer"]>>;

/** How this machine carries out one operation. */
export type Handler = { operation: Operation; run: Run<Operation> };

export const handler = <Op extends Operation>(operation: Op, run: Run<Op>): Handler =>
  ({ operation, run }) as Handler;

const misfit = (what: string): GrammarError =>
  new GrammarError("invalid", `The server sent ${what}.`, "Run one version of grammar on both.");

function checked(schema: z.ZodType, value: Json | undefined): unknown {
  const read = schema.safeParse(value);
  if (read.success) return read.data;
  throw misfit(`a request that does not fit, at ${quoted(read.error.issues[0]?.path.join(".") ?? "")}`);
}

/** The calls on one link, of which no more than `machine_calls` are carried out at once. */
export class ServedCalls {
  private readonly open = new Set<Promise<void>>();
  private readonly admitted = new Set<Channel>();

  constructor(private readonly limits: Limits) {}

  serve(channel: Channel, handlers: Handler[]): void {
    // Past the limit a call is told why it is refused. Far past it, nothing is kept for one.
    if (this.open.size > 2 * this.limits.machine_calls + 16) return void channel.close();
    const call = serveCall(channel, this.limits, (name) => {
      // A busy machine still describes itself, or it would be taken for one that is gone.
      if (name !== DESCRIBE.name) this.admit(channel);
      return handlers.find(({ operation }) => operation.name === name);
    }).finally(() => {
      this.open.delete(call);
      this.admitted.delete(channel);
    });
    this.open.add(call);
  }

  async idle(): Promise<void> {
    await Promise.all(this.open);
  }

  private admit(channel: Channel): void {
    const { machine_calls } = this.limits;
    if (this.admitted.size >= machine_calls)
      throw overLimit("The number of its calls and MCP servers", "machine_calls", machine_calls);
    this.admitted.add(channel);
  }
}

/** Answers one call, and never throws. `handlerFor` may refuse it. */
export async function serveCall(
  channel: Channel,
  limits: Limits,
  handlerFor: (name: string) => Handler | undefined,
): Promise<void> {
  const messages = messagesOf(channel, limits);
  try {
    await sendMessage(channel, { ready: true });
    const first = objectOr((await messages.next()).value);
    if (channel.ended.aborted) return;
    const name = textOf(first.operation);
    const found = handlerFor(name);
    if (!found) throw misfit(`the operation ${quoted(name)}, which this machine does not know`);
    const { operation, run } = found;
    const inputs = async function* (): AsyncGenerator<unknown> {
      for await (const message of messages) yield checked(operation.input, objectOr(message).input);
    };
    const answer = await run(checked(operation.request, first.request), {
      signal: channel.ended,
      emit: (item) => sendMessage(channel, { item }),
      inputs: inputs(),
    });
    await sendMessage(channel, { answer });
  } catch (error) {
    const failure =
      error instanceof GrammarError
        ? error
        : new GrammarError("internal", messageOf(error), "Check whether the call took effect.", {
            ran: true,
          });
    await sendMessage(channel, { failure: failureOf(failure) });
  } finally {
    channel.close();
  }
}
