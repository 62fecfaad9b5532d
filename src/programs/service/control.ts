// Installing, starting and removing this account's services.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { shellWord } from "../../doors/cli/text.js";
import { scrubbedEnvironment } from "../../executor/start.js";
import { errorOf } from "../../kernel/answer.js";
import { GrammarError } from "../../kernel/errors.js";
import { lastingPath, networkVariablesOf, nodePath } from "../launch.js";
import { START_WAIT_MS, startDetached, startingAlone, trimLog } from "../server/background/detached.js";
import { type Managed, manager } from "./manager.js";
import { waitFor } from "./processes.js";
import { type Definition, Service, type State, type Variables } from "./service.js";

/** A process that has said nothing of itself by then has not got as far as our code. */
const SILENT_WAIT_MS = 30_000;

const isManaged = (definition: Definition | undefined): definition is Managed =>
  definition?.file !== undefined;

export const logCommandOf = (service: Service): string =>
  (isManaged(service.definition()) ? manager.logCommand(service) : ["tail", service.log])
    .map(shellWord)
    .join(" ");

/** Starts it with these settings, and gives its address once it answers. If it does not, all is as it was before. */
export async function install(service: Service, variables: Variables, inBackground = false): Promise<string> {
  const { env } = process;
  const earlier = service.definition();
  const launch = { node: nodePath(env), env: { PATH: lastingPath(env), ...networkVariablesOf(env) } };
  const managed = !inBackground && { file: manager.fileOf(service), runtimeFolder: env.XDG_RUNTIME_DIR };
  try {
    const url = await apply(service, { variables, launch, ...managed });
    // A machine that has joined keeps its token itself.
    const { GRAMMAR_TOKEN: _token, ...lasting } = variables;
    service.define({ variables: lasting, launch, ...managed });
    return url;
  } catch (error) {
    // The first failure is the one to report.
    await (earlier ? apply(service, earlier) : uninstall(service)).catch(() => {});
    throw error;
  }
}

async function apply(service: Service, definition: Definition): Promise<string> {
  if (service.definition()?.file !== definition.file) await uninstall(service);
  await service.stop();
  service.define(definition);
  service.setState(undefined);
  if (isManaged(definition)) {
    mkdirSync(dirname(definition.file), { recursive: true });
    writeFileSync(definition.file, manager.textOf(service, definition), { mode: 0o644 });
    await manager.enable(service, definition);
    await manager.start(service, definition);
  } else startInBackground(service, definition);
  return untilAnswering(service, logCommandOf(service));
}

export async function uninstall(service: Service): Promise<void> {
  const definition = service.definition();
  if (isManaged(definition)) {
    // Without its file it cannot start again, even if its manager is out of reach.
    await manager.disable(service, definition).catch(() => {});
    rmSync(definition.file, { force: true });
  }
  await service.stop();
  service.define(undefined);
  service.setState(undefined);
}

/** Starts an installed service unless it is up or on its way. Call it within `startingAlone`. */
export async function startService(service: Service): Promise<void> {
  const definition = service.definition();
  if (!definition) return;
  if (!service.pid() || service.state()?.failure) {
    await service.stop();
    service.setState(undefined);
    // The manager may be out of reach, as it is in a client's own sandbox. The service takes over when it next starts.
    const isStarted =
      isManaged(definition) &&
      (await manager.start(service, definition).then(
        () => true,
        () => false,
      ));
    if (!isStarted) startInBackground(service, definition);
  }
  await untilAnswering(service, logCommandOf(service));
}

/** Starts this computer's machine for a client of that server. One that is running reconnects by itself. */
export async function keepJoined(data: string, url: string): Promise<void> {
  const machine = new Service("machine", data);
  if (machine.definition()?.variables.GRAMMAR_URL === url && !machine.pid())
    await startingAlone(data, () => startService(machine));
}

function startInBackground(service: Service, { launch }: Definition): void {
  trimLog(service.log);
  const env = { ...scrubbedEnvironment(), ...launch.env };
  startDetached([process.execPath, ...service.args], env, service.log);
}

export async function untilAnswering(service: Service, logCommand: string): Promise<string> {
  const hasSpoken = await waitFor(() => service.state(), SILENT_WAIT_MS);
  const outcome = () => {
    const state = service.state();
    return state?.url || state?.failure || !service.pid() ? (service.state() ?? {}) : undefined;
  };
  const { url, failure }: Partial<State> = (hasSpoken && (await waitFor(outcome, START_WAIT_MS))) ?? {};
  if (failure) throw errorOf(failure);
  if (url) return url;
  throw new GrammarError(
    "unavailable",
    `The ${service.role} did not start.`,
    `See why with \`${logCommand}\`.`,
  );
}
