import type {
  Executor,
  ProcessOutcome,
  ProcessRequest,
  UpstreamCommand,
  UpstreamProcess,
} from "../host/executor.js";
import { overLimit, timerMs } from "../limits.js";
import { unreadable } from "./failures.js";
import { piecesOf } from "./operation.js";
import { DESCRIBE, type MachineFacts, RUN_PROCESS, RUN_UPSTREAM } from "./processes.js";
import type { Remote } from "./remote.js";
import { remoteFiles } from "./repository.js";

/** How long a machine has to end an MCP server and say so. Closing the call then has the same effect. */
const END_WAIT_MS = 5000;

export function remoteExecutor(remote: Remote, facts: MachineFacts): Executor {
  return {
    machine: remote.name,
    startUpstream: (command) => startUpstream(remote, command),
    runProcess: facts.allow_exec ? (request) => runProcess(remote, request) : undefined,
    sandboxStatus: async () => (await remote.call(DESCRIBE, null)).sandbox,
    ...remoteFiles(remote, facts),
  };
}

async function runProcess(remote: Remote, { signal, ...request }: ProcessRequest): Promise<ProcessOutcome> {
  const maximum = remote.limits.upstream_bytes;
  const output = { stdout: [] as Uint8Array[], stderr: [] as Uint8Array[] };
  let size = 0;
  const { exitCode } = await remote.call(RUN_PROCESS, request, {
    signal,
    onItem({ stream, bytes }) {
      // Each piece costs memory of its own, and only a stream's last one is ever small.
      if (output[stream].length > size / 1024) throw unreadable(remote.name);
      size += bytes.length;
      if (size > maximum)
        throw overLimit("The command's output", "upstream_bytes", maximum).withDetails({ ran: true });
      output[stream].push(bytes);
    },
  });
  return { exitCode, stdout: Buffer.concat(output.stdout), stderr: Buffer.concat(output.stderr) };
}

async function startUpstream(remote: Remote, command: UpstreamCommand): Promise<UpstreamProcess> {
  const call = await remote.open(RUN_UPSTREAM, command);
  // Nothing can cancel a start, so a machine that never finishes one must not hold its place in the pool.
  const timer = setTimeout(call.close, timerMs(remote.limits.upstream_start_seconds));
  await call.next().finally(() => clearTimeout(timer));
  let errorOutput = "";
  let settle = (_how: string): void => {};
  let fail = (_reason: unknown): void => {};
  const exited = new Promise<string>((resolve, reject) => {
    [settle, fail] = [resolve, reject];
  });
  const over = exited.catch(() => {});

  async function* read(): AsyncGenerator<Uint8Array> {
    try {
      for (;;) {
        const reply = await call.next();
        if ("answer" in reply) {
          errorOutput = reply.answer.errorOutput;
          return settle(reply.answer.how);
        }
        errorOutput = reply.item.errorOutput ?? errorOutput;
        if (reply.item.output) yield reply.item.output;
      }
    } catch (error) {
      fail(error);
    } finally {
      call.close();
      // Its reader has given up, and with that it is ended.
      setTimeout(settle, 0, "was stopped");
    }
  }

  return {
    write(text) {
      for (const bytes of piecesOf(Buffer.from(text))) call.send({ bytes });
    },
    output: read(),
    errorOutput: () => errorOutput,
    exited,
    async end() {
      call.send("end");
      const timer = setTimeout(settle, END_WAIT_MS, "was stopped");
      await over;
      clearTimeout(timer);
      call.close();
    },
  };
}
