import { existsSync } from "node:fs";
import { git } from "../../executor/git.js";
import { isWithin } from "../../executor/is-within.js";
import { realPath } from "../../executor/sandbox/policy.js";
import type { Sandbox } from "../../executor/sandbox/sandbox.js";
import type { QueueState } from "../../features/work/queues.js";
import { isSameFolder } from "../../hosts/node/locate-folder.js";
import { createSandbox } from "../../hosts/node/sandbox.js";
import type { Settings } from "../../hosts/node/settings.js";
import { outOfScope } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { counted } from "../../util/wording.js";
import type { Plan } from "./run.js";
import { hasCode, NoAnswer, type ServerLink } from "./server-link.js";

const NOT_A_REPOSITORY = 128;

/** Where a computer's workspace is, as seen from the run. */
type Workspace = { path?: string; place: "none" | "this folder" | "this computer" | "another computer" };

/** What there is for the run to do. */
export type WorkAvailable = {
  /** Whose tasks it takes, as WORK_LEASE names them. */
  machines: string[];
  ready: number;
  leased: number;
  /** Tasks that may be its own wait for a machine. */
  isWaiting: boolean;
};

/** The server and its machines, as a run knows them. A worker's changes count only where its task's tests will look. */
export class Computers {
  /** It hides the keys of each computer that has been inspected. */
  sandbox!: Sandbox;
  onNotice: (message: string) => void = () => {};
  private readonly hidden = new Set<string>();
  private readonly workspaces = new Map<string | null, Workspace>();
  /** Those that have stayed connected since they were inspected. Another may have been joined again with other flags. */
  private readonly current = new Set<string | null>();
  private told = new Set<string>();
  private hasHadWork = false;

  private constructor(
    private readonly settings: Settings,
    private readonly server: ServerLink,
    private readonly plan: Plan,
  ) {}

  /** The run is refused here, before any task is leased, if no sandbox can start. */
  static async open(settings: Settings, server: ServerLink, plan: Plan): Promise<Computers> {
    const computers = new Computers(settings, server, plan);
    await computers.inspect(null);
    await computers.sandbox.isOn();
    return computers;
  }

  /** Every token has this row, and polling it spends none of a token's uses or rate. */
  async queues(signal: AbortSignal): Promise<QueueState[]> {
    const { queues } = await this.server.callWithRetry(signal, "WORK_BOOTSTRAP", {});
    if (!queues) throw outOfScope("WORK_LEASE");
    return queues;
  }

  /** Tells of the tasks that it leaves, and fails if those are all that there are. */
  async poll(signal: AbortSignal): Promise<WorkAvailable> {
    const queues = await this.queues(signal);
    for (const { machine, state } of queues) {
      if (state !== "connected") this.current.delete(machine);
      else if (!this.current.has(machine)) await this.inspect(machine).catch(unlessTemporary);
    }
    const placeOf = ({ machine, state }: QueueState) =>
      state === "removed" ? "removed" : this.workspaces.get(machine)?.place;
    const hasFolder = queues.some((queue) => placeOf(queue) === "this folder");
    const serves = (queue: QueueState): boolean => {
      const place = placeOf(queue);
      if (place === "this folder" || (place === "none" && !this.plan.branch)) return true;
      // The server's tasks can be worked on from any folder, unless it is some machine's.
      if (queue.machine || hasFolder) return false;
      return place === "none" ? queues.length === 1 : place === "this computer" || !this.plan.branch;
    };
    const served = queues.filter(serves);
    const left = queues.filter((queue) => !serves(queue) && queue.unfinished > 0);
    const hasHome = hasFolder || served.some((queue) => placeOf(queue) !== "none");
    const uninspected = hasHome ? [] : left.filter((queue) => !placeOf(queue));
    const awaited = [...served, ...uninspected].filter(
      (queue) => queue.state === "away" && queue.unfinished > 0,
    );
    const notices = left.filter((queue) => !uninspected.includes(queue)).map((queue) => this.whyLeft(queue));

    this.hasHadWork ||= served.some(({ unfinished }) => unfinished > 0);
    if (!this.hasHadWork && !hasHome && uninspected.length === 0 && notices.length > 0)
      throw new GrammarError(
        "invalid",
        `This run can take none of the tasks. ${notices.map(([what]) => what).join(" ")}`,
        [...new Set(notices.map(([, fix]) => fix))].join(" "),
      );
    this.tell([
      ...notices.map((notice) => notice.join(" ")),
      ...awaited.map(({ machine }) => awayNotice(machine)),
    ]);
    const total = (counts: number[]): number => counts.reduce((sum, count) => sum + count, 0);
    const available = served.filter(({ machine }) => this.current.has(machine));
    return {
      machines: available.map(({ machine }) => machine ?? ""),
      ready: total(available.map(({ ready }) => ready)),
      leased: total(served.map(({ leased }) => leased)),
      isWaiting: [...served, ...uninspected].some(
        ({ machine, ready }) => ready > 0 && !this.current.has(machine),
      ),
    };
  }

  private async inspect(machine: string | null): Promise<void> {
    const { hidden, workspace } = await this.server.call("WORK_SANDBOX", { machine: machine ?? undefined });
    const isHere = !!workspace && (await isSameFolder(workspace));
    // Another computer's paths mean nothing here, and could name the run's own folder.
    if (!machine || isHere || !workspace) for (const path of hidden) this.hidden.add(path);
    this.sandbox = createSandbox(this.settings, [...this.hidden]);
    let place: Workspace["place"] = workspace ? "another computer" : "none";
    // A server in a container may see the same files under another id.
    if (workspace && (isHere || (!machine && existsSync(workspace.path)))) place = "this computer";
    if (workspace && isHere && (await this.isOwnFolder(workspace.path))) place = "this folder";
    this.workspaces.set(machine, { path: workspace?.path, place });
    this.current.add(machine);
  }

  /** With --worktree the command works in a copy, so the run need only not be in some other repository. */
  private async isOwnFolder(workspace: string): Promise<boolean> {
    const { branch, cwd } = this.plan;
    if (isWithin(workspace, realPath(cwd) ?? cwd)) return true;
    if (!branch) return false;
    const top = await git(cwd, ["rev-parse", "--show-toplevel"], { allow: [NOT_A_REPOSITORY] });
    return top.code !== 0 || isWithin(top.output, workspace);
  }

  private whyLeft({ machine, state, unfinished }: QueueState): [what: string, fix: string] {
    const owner = machine ? `the machine ${machine}` : "the server";
    const what = (why: string): string => `It leaves ${counted(unfinished, "task")} of ${owner}, ${why}.`;
    const { path, place } = this.workspaces.get(machine) ?? {};
    if (state === "removed") return [what("which was removed"), "Add it again, or supersede its tasks."];
    if (!place) return [what("which is away"), "Start `grammar machine join` on it."];
    if (place === "none")
      return [
        what("which has no repository to land on"),
        "Start that with --workspace, or leave out --worktree.",
      ];
    if (place === "another computer")
      return [what(`whose workspace ${path} is on another computer`), "Start a run on that computer."];
    return [what(`whose workspace is ${path}`), "Start a run in that folder."];
  }

  /** Each computer is told of when it comes to be left or awaited, and not whenever its count changes. */
  private tell(notices: string[]): void {
    const subjectOf = (notice: string): string => notice.replace(/\d+ tasks? /, "");
    for (const notice of notices) if (!this.told.has(subjectOf(notice))) this.onNotice(notice);
    this.told = new Set(notices.map(subjectOf));
  }
}

const awayNotice = (machine: string | null): string =>
  `The machine ${machine} is away. Waiting for it: \`grammar machine join\` must be running there.`;

/** It is inspected at the next poll. */
function unlessTemporary(error: unknown): void {
  if (!(error instanceof NoAnswer || hasCode(error, "not_found", "unavailable", "internal"))) throw error;
}
