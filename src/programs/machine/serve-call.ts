import type { z } from "zod";
import { failureOf } from "../../kernel/answer.js";
import { GrammarError, messageOf, quoted } from "../../kernel/errors.js";
import { type Json, objectOr } from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import type { Channel } from "../../kernel/machines/channel.js";
import { messagesOf, type Operation, sendMessage } from "../../kernel/machines/operation.js";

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
    const name = String(first.operation);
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
