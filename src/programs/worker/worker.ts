import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { sharedCaches } from "../../executor/sandbox/caches.js";
import type { Confinement } from "../../executor/sandbox/policy.js";
import { AGENTS } from "./agents/agents.js";
import { AgentEvents } from "./agents/events.js";
import { AgentHome } from "./agents/home.js";
import type { Attempt } from "./attempt.js";
import type { Run } from "./run.js";
import type { SharedFolder } from "./shared-folder.js";

const POLL_MS = 500;

/** The command of one attempt, with its agent's home. Until it is closed, it follows the login and the usage. */
export class Worker {
  readonly argv: string[];
  readonly env: Record<string, string>;
  /** With --with. */
  readonly events?: AgentEvents;
  private readonly home: AgentHome;
  private sharedFolder?: SharedFolder;
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly run: Run,
    private readonly attempt: Attempt,
    mcpConfig: string,
  ) {
    const { plan, server, budget } = run;
    const { cwd } = attempt;
    const home = join(attempt.folder, "home");
    const agent = plan.with && AGENTS[plan.with];
    this.home = new AgentHome(run, home);
    // A command of the user's own may start any of them.
    for (const each of agent ? [agent] : Object.values(AGENTS)) this.home.add(each);
    const url = `${server.url}/api/mcp`;
    const launch = agent?.launch({ cwd, url, mcpConfig, costLeft: budget.costLeft });
    this.home.writeSettings(launch?.settings);
    this.argv = argumentsOf(plan.command, cwd, mcpConfig).toSpliced(1, 0, ...(launch?.args ?? []));
    this.env = { ...this.home.env, ...launch?.env };
    this.events = agent && new AgentEvents(agent, home);
    this.timer = setInterval(() => {
      this.home.syncLogins();
      this.countUsage();
    }, POLL_MS);
  }

  async confinement(): Promise<Confinement> {
    const { run, attempt } = this;
    if (!(await run.sandbox.isOn())) return "unconfined";
    this.sharedFolder = attempt.access ? undefined : run.sharedFolder;
    const { writable, readable } = attempt.access ?? run.sharedFolder.access;
    return run.sandbox.forWork({
      caches: sharedCaches("workers", attempt.lease.git?.repository ?? run.plan.cwd),
      writable: [...writable, attempt.folder],
      readable: [...readable, ...this.home.shared],
      command: this.argv,
    });
  }

  close(): void {
    this.sharedFolder?.setNewSettingsAside();
    clearInterval(this.timer);
    this.home.close();
    this.countUsage();
  }

  private countUsage(): void {
    this.events?.readSessions();
    const usage = this.events?.usage;
    if (!usage) return;
    this.run.budget.update(this.attempt.transcript, usage);
    this.run.onUsage(this.attempt.lease.task.task_id, usage);
  }
}

/** Paths were typed in the user's folder. The program, and any file that the command's folder lacks, is found there. */
function argumentsOf(command: string[], cwd: string, mcpConfig: string): string[] {
  return command.map((word, index) => {
    const isOfUser = index === 0 ? /[\\/]/.test(word) : isFile(word) && !existsSync(resolve(cwd, word));
    return isOfUser ? resolve(word) : word.replaceAll("{mcp_config}", () => mcpConfig);
  });
}

function isFile(word: string): boolean {
  try {
    return /[\\/.]/.test(word) && statSync(word).isFile();
  } catch {
    return false;
  }
}
