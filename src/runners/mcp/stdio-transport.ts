import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import { GrammarError } from "../../kernel/errors.js";
import type { UpstreamProcess } from "../../kernel/host/host.js";
import { isJsonObject, stringifyJson, tryParseJson } from "../../kernel/json.js";
import { type LineLimit, linesOf } from "../../util/lines.js";
import { wentAway } from "./failures.js";
import { withReadableResult, withValidEnvelope } from "./lenient.js";

/** Unlike the SDK's own, it keeps the digits of long integers, and its process is one of ours to end. */
export class StdioTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;

  constructor(
    private readonly name: string,
    private readonly child: UpstreamProcess,
    private readonly limit: LineLimit,
    private readonly onBroken: (reason: GrammarError) => void,
  ) {}

  async start(): Promise<void> {
    void this.child.exited.then((how) => this.onBroken(wentAway(this.name, how, true)));
    this.read().catch((error: unknown) => {
      if (error instanceof GrammarError) this.onBroken(error);
    });
  }

  private async read(): Promise<void> {
    for await (const line of linesOf(this.child.output, this.limit)) {
      // Many servers print a banner or a log among their messages.
      const parsed = /^\s*[[{]/.test(line) ? tryParseJson(line, Number.POSITIVE_INFINITY) : undefined;
      for (const message of Array.isArray(parsed) ? parsed : [parsed]) {
        if (isJsonObject(message) && message.jsonrpc === "2.0")
          this.onmessage?.(withReadableResult(withValidEnvelope(message) as JSONRPCMessage));
      }
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.child.write(`${stringifyJson(message)}\n`);
  }

  async close(): Promise<void> {
    this.onclose?.();
    await this.child.end();
  }
}
