import { z } from "zod";
import { GrammarError } from "../errors.js";
import { isJsonObject } from "../json.js";
import type { Limits } from "../limits.js";
import { MAX_TIMEOUT_MS } from "../row.js";
import type { Channel } from "./channel.js";
import { cutOff, machineAway, reportedBy, reportedFailure, unreadable } from "./failures.js";
import { messagesOf, type Operation, sendMessage } from "./operation.js";

/** A machine pings this often, and has as long to say that it is ready for a call. */
export const patienceMs = (silenceSeconds: number): number =>
  Math.min(Math.ceil((silenceSeconds * 1000) / 3), MAX_TIMEOUT_MS);

/** A call that has been sent. It is never sent again. */
export interface RemoteCall<Op extends Operation> {
  send(input: z.input<Op["input"]>): void;
  /** The next item, or last of all the answer. Fails with a GrammarError, or the signal's reason. */
  next(): Promise<{ item: z.output<Op["item"]> } | { answer: z.output<Op["answer"]> }>;
  /** Cancels it, if it is still running. */
  close(): void;
}

/** The server's side of calls to one machine, for as long as one link lasts. After that, the machine is away. */
export class Remote {
  constructor(
    readonly name: string,
    readonly limits: Limits,
    private readonly openChannel: () => Channel | undefined | Promise<Channel | undefined>,
  ) {}

  async call<Op extends Operation>(
    operation: Op,
    request: z.input<Op["request"]>,
    { signal, onItem }: { signal?: AbortSignal; onItem?(item: z.output<Op["item"]>): void } = {},
  ): Promise<z.output<Op["answer"]>> {
    const call = await this.open(operation, request, signal);
    try {
      for (;;) {
        const reply = await call.next();
        if ("answer" in reply) return reply.answer;
        onItem?.(reply.item);
      }
    } finally {
      call.close();
    }
  }

  async open<Op extends Operation>(
    operation: Op,
    request: z.input<Op["request"]>,
    signal?: AbortSignal,
  ): Promise<RemoteCall<Op>> {
    const { name, limits } = this;
    const channel = await this.openChannel();
    if (!channel) throw machineAway(name);
    const close = (): void => channel.close();
    signal?.addEventListener("abort", close, { signal: channel.ended });
    if (signal?.aborted) close();
    const messages = messagesOf(channel, limits);

    // A sleeping machine's link still looks open. Waiting for its word tells a call that never began from one cut off.
    const timer = setTimeout(close, patienceMs(limits.machine_silence_seconds));
    await messages.next().catch(close);
    clearTimeout(timer);
    signal?.throwIfAborted();
    if (channel.ended.aborted) throw machineAway(name);
    void sendMessage(channel, { operation: operation.name, request });

    const checked = <Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> => {
      const read = z.safeParse(schema, value);
      if (read.success) return read.data;
      throw unreadable(name);
    };
    return {
      close,
      send: (input) => void sendMessage(channel, { input }),
      async next() {
        try {
          const { value } = await messages.next().catch((error: unknown) => {
            throw error instanceof GrammarError ? error.withDetails({ ran: true, machine: name }) : error;
          });
          signal?.throwIfAborted();
          if (!isJsonObject(value)) throw channel.ended.aborted ? cutOff(name) : unreadable(name);
          if ("item" in value) return { item: checked<Op["item"]>(operation.item, value.item) };
          if ("failure" in value) throw reportedBy(name, checked(reportedFailure, value.failure));
          close();
          return { answer: checked<Op["answer"]>(operation.answer, value.answer) };
        } catch (error) {
          close();
          throw error;
        }
      },
    };
  }
}
