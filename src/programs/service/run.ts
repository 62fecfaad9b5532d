// The process that a service manager starts.

import { createServer } from "node:http";
import type { Context } from "../../doors/cli/command.js";
import { resolveSettings } from "../../hosts/node/settings.js";
import { type Failure, failureOf } from "../../kernel/answer.js";
import { GrammarError } from "../../kernel/errors.js";
import { sleep } from "../../util/time.js";
import { isProxy } from "../launch.js";
import { stopServer } from "../server/background/stop.js";
import { stopSignal, untilStopped } from "../until-stopped.js";
import { manager } from "./manager.js";
import { type Role, Service, type Variables } from "./service.js";

const FIRST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 60_000;
/** systemd passes its socket as standard input. Node never closes that, so it can be listened on again. */
const SOCKET = 0;

type Run = Pick<Context, "settings" | "env" | "output">;
/** Is given the server's address whenever that answers, and the reason whenever it does not. */
type Report = (outcome: string | GrammarError) => void;

const WORK: Record<Role, (run: Run, signal: AbortSignal, report: Report) => Promise<void>> = {
  async server({ settings }, signal, report) {
    const { listen } = await import("../../hosts/node/listen.js");
    await stopServer({ data: settings.data });
    const { url, close } = await listen(settings);
    report(url);
    await untilStopped(signal);
    await close();
  },
  async machine(run, signal, report) {
    const { joinServer } = await import("../machine/join.js");
    await joinServer(run, run.env.GRAMMAR_URL ?? "", signal, report);
  },
};

/** Waits out what may pass, such as a database that is down, and gives up on the rest. A crash is the manager's to restart. */
export async function runService(
  { settings: { data }, options, output }: Context<{ socket?: boolean; machinesOnly?: boolean }>,
  role: Role,
): Promise<void> {
  const service = new Service(role, data);
  const { pid } = process;
  const signal = stopSignal();
  const report: Report = (outcome) =>
    service.setState(
      typeof outcome === "string" ? { pid, url: outcome } : { pid, failure: failureOf(outcome) },
    );
  await service.stop();
  service.setState({ pid });
  for (let pause = FIRST_PAUSE_MS; !signal.aborted; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    try {
      const env = installedVariables(service);
      const settings = {
        ...resolveSettings({ data }, env),
        socket: options.socket ? SOCKET : undefined,
        startsNoPrograms: options.machinesOnly,
      };
      return await WORK[role]({ settings, env, output }, signal, report);
    } catch (error) {
      if (!(error instanceof GrammarError)) throw error;
      if (service.state()?.failure?.message !== error.message) output.fail(error);
      report(error);
      const mayPass = error.code === "unavailable";
      if (!mayPass && !options.socket) {
        process.exitCode = manager.givingUpCode;
        return;
      }
      const paused = mayPass ? sleep(pause, signal).catch(() => {}) : untilStopped(signal);
      await (options.socket ? refuseDuring(paused) : paused);
    }
  }
}

function installedVariables(service: Service): Variables {
  const variables = service.definition()?.variables;
  if (!variables)
    throw new GrammarError(
      "not_found",
      `No ${service.role} is installed on ${service.data}.`,
      "Run `grammar service install`.",
    );
  // The manager's own environment may name another server, or carry a key that has since been replaced.
  for (const name of Object.keys(process.env))
    if (/^GRAMMAR_|^TERMINAL_KEY$/.test(name)) delete process.env[name];
  for (const [name, value] of Object.entries(variables)) if (isProxy(name)) process.env[name] = value;
  return variables;
}

const NOT_STARTED: Failure = failureOf(
  new GrammarError(
    "unavailable",
    "The server could not start.",
    "The owner sees why with `sudo grammar service status`.",
  ),
);

/** If the process ended, systemd would start it again for each caller that waits at the socket. */
async function refuseDuring(pause: Promise<void>): Promise<void> {
  const listener = createServer((_, response) => {
    response.writeHead(503, { "content-type": "application/json" }).end(JSON.stringify(NOT_STARTED));
  }).listen({ fd: SOCKET });
  await pause;
  await new Promise((resolve) => listener.close(resolve).closeAllConnections());
}
