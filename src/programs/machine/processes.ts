import { arch, hostname, platform } from "node:os";
import { VERSION } from "../../hosts/node/version.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { piecesOf } from "../../kernel/machines/operation.js";
import { DESCRIBE, RUN_PROCESS, RUN_UPSTREAM } from "../../kernel/machines/processes.js";
import { requireProcesses } from "../../kernel/process-result.js";
import type { RowSandbox } from "../../kernel/syntax/row-sandbox.js";
import { untilAborted } from "../../util/time.js";
import type { LinkScope } from "./handlers.js";
import { type Handler, handler } from "./serve-call.js";

/** How often the server is told what an MCP server has printed as errors. */
const ERROR_OUTPUT_MS = 250;
/** How long its last output has to leave once it has exited. Something that it left behind may hold the pipe. */
const LAST_OUTPUT_MS = 5000;

const tooSlow = (timeoutMs: number): GrammarError =>
  new GrammarError(
    "timeout",
    `The command did not finish within ${timeoutMs} ms, and was stopped.`,
    "Make it quicker, or raise the test's timeout_ms.",
    { ran: true },
  );

export function processHandlers({ executor, settings, folders }: LinkScope): Handler[] {
  /** A row may narrow this machine's sandbox, and only the machine's own user may lift it. */
  async function permitted(sandbox: RowSandbox | undefined): Promise<RowSandbox | undefined> {
    if (sandbox !== false) return sandbox;
    if ((await executor.sandboxStatus()).state === "off") return undefined;
    throw new GrammarError(
      "forbidden",
      "It runs nothing outside its sandbox, and this row has sandbox: false or starts a container.",
      "Ask the owner to change the row, or to join the machine with --no-sandbox.",
    );
  }

  return [
    handler(DESCRIBE, async () => ({
      version: VERSION,
      platform: `${platform()} ${arch()}`,
      hostname: hostname(),
      allow_exec: settings.allowExec,
      workspace: settings.workspace ?? null,
      sandbox: await executor.sandboxStatus(),
    })),

    handler(RUN_PROCESS, async ({ machineTimeoutMs, ...request }, { signal, emit }) => {
      const runProcess = requireProcesses(executor);
      const cwd = folders.get(request.cwd ?? "");
      if (request.cwd !== undefined && !cwd) {
        throw new GrammarError(
          "forbidden",
          `It runs commands only in its workspace and its own checkouts, and not in ${quoted(request.cwd)}.`,
          "Join it with that folder as its --workspace.",
        );
      }
      const sandbox = await permitted(request.sandbox);
      const late = new AbortController();
      const timer =
        machineTimeoutMs && setTimeout(() => late.abort(tooSlow(machineTimeoutMs)), machineTimeoutMs);
      const outcome = await runProcess({
        ...request,
        cwd,
        sandbox,
        signal: AbortSignal.any([signal, late.signal]),
      }).finally(() => clearTimeout(timer));
      for (const stream of ["stdout", "stderr"] as const)
        for (const bytes of piecesOf(outcome[stream])) await emit({ stream, bytes });
      return { exitCode: outcome.exitCode };
    }),

    handler(RUN_UPSTREAM, async (command, { emit, inputs }) => {
      const child = await executor.startUpstream({ ...command, sandbox: await permitted(command.sandbox) });
      let told = "";
      const telling = setInterval(() => {
        if (child.errorOutput() === told) return;
        told = child.errorOutput();
        void emit({ errorOutput: told });
      }, ERROR_OUTPUT_MS);
      const feed = async (): Promise<void> => {
        const decoder = new TextDecoder();
        for await (const input of inputs) {
          if (input === "end") return;
          child.write(decoder.decode(input.bytes, { stream: true }));
        }
      };
      const drain = async (): Promise<void> => {
        for await (const chunk of child.output) for (const output of piecesOf(chunk)) await emit({ output });
      };
      void emit({});
      // The inputs also end with the call, and so with the link.
      void feed().then(child.end, child.end);
      const draining = drain().catch(() => {});
      const how = await child.exited;
      await untilAborted(draining, AbortSignal.timeout(LAST_OUTPUT_MS)).catch(() => {});
      await child.end();
      clearInterval(telling);
      return { how, errorOutput: child.errorOutput() };
    }),
  ];
}
