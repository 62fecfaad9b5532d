import { serverUrl } from "../../client/transport.js";
import type { Context } from "../../doors/cli/command.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { GrammarError } from "../../kernel/errors.js";
import { isProxy, SCRIPT, scriptWarnings } from "../launch.js";
import { machineToken } from "../machine/token-file.js";
import { startingAlone } from "../server/background/detached.js";
import { install, logCommandOf, uninstall } from "./control.js";
import { manager, managerProblem } from "./manager.js";
import { ROLES, type Role, Service, type Variables } from "./service.js";
import {
  flagsOf,
  givenSettings,
  type InstallOptions,
  isForMachine,
  pick,
  secretsOf,
  serverSettings,
} from "./settings.js";
import { askRoot, moveToSystem } from "./system/account.js";
import { waysToRoot } from "./system/hazards.js";
import { DATA, readInstallation } from "./system/layout.js";
import { isSystemCommand } from "./system/owner.js";
import { programFiles, requireRootsAlone } from "./system/program.js";
import { installAsRoot, uninstallAsRoot } from "./system/root.js";
import { isInstalled, requireSystemd } from "./system/server.js";
import { send } from "./system/transfer.js";
import { noteServer } from "./take-over.js";

const isRoot = (): boolean => process.getuid?.() === 0;
const refusal = (message: string, fix: string): GrammarError => new GrammarError("bad_request", message, fix);

export async function installService(context: Context<InstallOptions>): Promise<void> {
  const { join, system, machine } = context.options;
  if (system && join)
    throw refusal("--system installs a server, and --join a machine of another.", "Give one of them.");
  if (!machine && !(system && isRoot()))
    throw refusal("--no-machine is for root, with --system.", "Leave it out, or add sudo and --system.");
  if (!system) return installForUser(context);
  requireSystemd();
  await (isRoot() ? installSystemAlone(context) : installSystem(context));
}

async function installForUser(context: Context<InstallOptions>): Promise<void> {
  const { settings, options, output } = context;
  const service = new Service(options.join ? "machine" : "server", settings.data);
  if (!options.join) new DataFolder(settings.data).refuseIfMoved();
  const problem = isRoot() && process.env.SUDO_UID ? "sudo would make it root's" : await managerProblem();
  if (problem) {
    throw new GrammarError(
      "unavailable",
      `No service can be installed: ${problem}.`,
      `Run this in a login of your own, and not through su or sudo. Or have a supervisor of your choice run \`grammar ${options.join ? "machine join" : "serve"}\`.`,
    );
  }
  // Before the lock, since it may wait for a person to type.
  const forMachine = options.join ? await machineSettings(context, service, options.join) : undefined;
  const { url, variables } = await startingAlone(settings.data, async () => {
    const variables = forMachine ?? { ...(await serverSettings(context)), ...secretsOf(settings) };
    const startAgain = await noteServer(settings, process.env);
    try {
      return { variables, url: await output.during("Waiting for it to answer", install(service, variables)) };
    } catch (error) {
      await startAgain();
      throw error;
    }
  });
  const flags = flagsOf(variables);
  const notes = [...(await manager.notes()), ...scriptWarnings()];
  output.result({ ok: true, role: service.role, name: service.name, url, flags, notes }, () =>
    [
      `The ${service.role} ${options.join ? "has joined" : "answers at"} ${url}, and ${manager.name} starts it at each login.`,
      ...(flags.length > 0 ? [`Its settings: ${flags.join(" ")}`] : []),
      `Its log: ${logCommandOf(service)}`,
      ...notes,
    ].join("\n"),
  );
}

async function machineSettings(
  context: Context<InstallOptions>,
  service: Service,
  address: string,
): Promise<Variables> {
  const url = serverUrl(address);
  if (!url) throw refusal("--join needs a server's address.", "Write it like https://grammar.example.com.");
  const earlier = service.definition()?.variables;
  const given = givenSettings(context);
  const others = flagsOf(pick(given ?? {}, (name) => !isForMachine(name) && name !== "GRAMMAR_PORT"));
  if (others.length > 0)
    throw refusal(
      `A machine has no use for ${others.join(" ")}.`,
      "Give it only --workspace, --allow-exec, --sandbox-allow, --no-sandbox and --limit.",
    );
  return {
    ...pick(given ?? earlier ?? {}, isForMachine),
    ...pick(process.env, isProxy),
    GRAMMAR_URL: url,
    GRAMMAR_TOKEN: await machineToken(context, url),
  };
}

const AS_OWNER =
  "Act as the owner with sudo, as in `sudo grammar status`. `sudo grammar open` signs a browser in.";

async function installSystem(context: Context<InstallOptions>): Promise<void> {
  const { data } = context.settings;
  const { url, machine, moved, unconfined, sudosPath } = await startingAlone(data, () =>
    moveToSystem(context),
  );
  const joined = new Service("machine", data).definition();
  const { GRAMMAR_WORKSPACE, GRAMMAR_NO_SANDBOX } = joined?.variables ?? {};
  const isConfined = !GRAMMAR_NO_SANDBOX && !new DataFolder(data).isSandboxOff();
  const notes = [
    ...(joined?.file ? await manager.notes() : []),
    ...(GRAMMAR_WORKSPACE ? ["The workspace is the machine's, so its files are not shared as objects."] : []),
    ...(unconfined.length > 0 && isConfined
      ? [
          `These run outside the sandbox, which the machine refuses until you run \`grammar sandbox off\`: ${unconfined.join(", ")}.`,
        ]
      : []),
  ];
  const warnings = await waysToRoot(sudosPath);
  context.output.result({ ok: true, url, machine, moved, notes, warnings }, () =>
    [
      `The server answers at ${url} as the user grammar, and starts at boot.`,
      ...(moved
        ? [
            `Your data is now in ${DATA}, under new keys. Tokens still work: check \`sudo grammar token list\`.`,
          ]
        : []),
      AS_OWNER,
      `This account has joined as the machine ${machine}, which runs MCP servers and commands.`,
      ...notes,
      ...warnings.map((warning) => `Warning: ${warning}`),
    ].join("\n"),
  );
}

async function installSystemAlone(context: Context<InstallOptions>): Promise<void> {
  const variables = givenSettings(context);
  const withoutSudo =
    "Run it without sudo. It reads your data and your PATH as you, and then asks sudo itself.";
  // `grammar` finds this copy first on root's PATH, whatever has been installed since.
  if (isSystemCommand() && !variables)
    throw refusal(
      "This is the copy that the server runs already, so nothing would be upgraded.",
      'Run it without sudo. Where only root has the package, run that by its path: "$(npm prefix -g)/bin/grammar". To restart, run `sudo systemctl restart grammar`.',
    );
  // Accounts' machines have the server's address, and some of its settings.
  const isForAnAccount = isInstalled()
    ? variables && Object.keys(readInstallation().accounts).length > 0
    : process.env.SUDO_UID !== undefined;
  if (isForAnAccount && context.options.machine)
    throw refusal(
      "Root cannot set up your account's machine.",
      `${withoutSudo} For the server alone, add --no-machine.`,
    );
  const files = programFiles();
  requireRootsAlone([SCRIPT, ...files.values()], withoutSudo);
  const { url } = await installAsRoot({ variables }, send(files));
  context.output.result(
    { ok: true, url },
    () => `The server answers at ${url} as the user grammar, and starts at boot.\n${AS_OWNER}`,
  );
}

export async function uninstallServices(
  { settings: { data }, options, output }: Context<InstallOptions>,
  only?: Role,
): Promise<void> {
  const lines: string[] = [];
  const removed: string[] = [];
  if (options.system && isInstalled()) {
    await (isRoot() ? uninstallAsRoot() : askRoot(["uninstall", "--system"]));
    removed.push("system");
    lines.push(
      `Removed the system's server. Its data stays in ${DATA}, and \`grammar service install --system\` serves it again.`,
    );
  }
  for (const service of ROLES.map((role) => new Service(role, data))) {
    if (!service.definition() || (only ?? service.role) !== service.role) continue;
    await startingAlone(data, () => uninstall(service));
    removed.push(service.role);
    lines.push(`Removed the ${service.role}'s service. Its data stays in ${data}.`);
  }
  if (!options.system && isInstalled()) lines.push("The system's server stays. --system removes that too.");
  output.result({ ok: true, removed }, () => lines.join("\n") || `No service is installed on ${data}.`);
}
