import type { Context } from "../../doors/cli/command.js";
import { GrammarError } from "../../kernel/errors.js";
import { healthOf } from "../server/background/find.js";
import { logCommandOf } from "./control.js";
import { manager } from "./manager.js";
import { ROLES, Service } from "./service.js";
import { flagsOf } from "./settings.js";
import { waysToRoot } from "./system/hazards.js";
import { asServerUser, readInstallation } from "./system/layout.js";
import { isInstalled, SYSTEM_LOG, systemServer } from "./system/server.js";
import { tryTool } from "./tool.js";

type Status = {
  role: string;
  /** What starts it: systemd, launchd, or clients. */
  started_by: string;
  state: "running" | "starting" | "failed" | "stopped";
  url?: string;
  pid?: number;
  flags: string[];
  reason?: string;
  log: string;
};

export async function showStatus({ settings: { data }, output, commandLine }: Context): Promise<void> {
  const own = ROLES.map((role) => new Service(role, data)).filter((service) => service.definition());
  const services = [
    ...(isInstalled() ? [await systemStatus()] : []),
    ...(await Promise.all(own.map(statusOf))),
  ];
  const notes = own.some((service) => service.definition()?.file) ? await manager.notes() : [];
  const warnings = isInstalled() && process.getuid?.() !== 0 ? await waysToRoot() : [];
  const down = services.find(({ state }) => state !== "running");
  const failure =
    services.length === 0
      ? new GrammarError(
          "not_found",
          `No service is installed on ${data}.`,
          `Run \`${commandLine("service", "install")}\`.`,
        )
      : down &&
        new GrammarError(
          "unavailable",
          `The ${down.role} does not answer.`,
          `See why with \`${down.log}\`. Installing it again starts it.`,
        );
  const lines = services.flatMap(({ role, state, url, started_by, flags, reason, log }) => [
    `${role}: ${state}${url ? `, ${role === "machine" ? "joined to" : "at"} ${url}` : ""} (started by ${started_by})`,
    ...[reason, flags.length > 0 && `settings: ${flags.join(" ")}`, `log: ${log}`].flatMap((line) =>
      line ? `  ${line}` : [],
    ),
  ]);
  output.report(
    { services, notes, warnings },
    () => [...lines, ...notes, ...warnings.map((warning) => `Warning: ${warning}`)].join("\n"),
    failure,
  );
}

async function statusOf(service: Service): Promise<Status> {
  const [definition, pid] = [service.definition(), service.pid()];
  const { url, failure } = service.state() ?? {};
  const answers = pid && url && (service.role === "machine" || (await isHealthy(url)));
  return {
    role: service.role,
    started_by: definition?.file ? manager.name : "clients",
    state: answers ? "running" : failure || (pid && url) ? "failed" : pid ? "starting" : "stopped",
    url: pid ? url : undefined,
    pid,
    flags: flagsOf(definition?.variables ?? {}),
    reason: failure && `${failure.message} ${failure.fix}`,
    log: logCommandOf(service),
  };
}

/** Only root can read its settings and why it failed. */
async function systemStatus(): Promise<Status> {
  const { url = "" } = readInstallation();
  const isListening = (await tryTool(["systemctl", "is-active", "grammar.socket"])).ok;
  const state = !isListening ? "stopped" : (await isHealthy(url)) ? "running" : "failed";
  const known = process.getuid?.() === 0 ? await asServerUser(() => statusOf(systemServer())) : { flags: [] };
  return { ...known, role: "system's server", started_by: "systemd", state, url, log: SYSTEM_LOG };
}

const isHealthy = async (url: string): Promise<boolean> => (await healthOf(url)).ok === true;
