import { lstatSync, renameSync } from "node:fs";
import { join } from "node:path";
import { realPath } from "../../executor/sandbox/policy.js";
import { messageOf } from "../../kernel/errors.js";
import type { Run } from "./run.js";

/** What git, an agent or an editor would run for the owner, unconfined, on opening the folder. */
const SETTINGS = [
  ...[".git", ".mcp.json", ".claude", ".claude.json", ".codex", ".gemini"],
  ...["opencode.json", "opencode.jsonc", ".opencode", ".cursor", ".vscode"],
];

const isThere = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

/** The owner's own folder, in which confined commands work without --worktree. Its settings are not theirs to change. */
export class SharedFolder {
  readonly access: { writable: string[]; readable: string[] };
  private readonly absent: string[];

  constructor(private readonly run: Run) {
    const cwd = realPath(run.plan.cwd) ?? run.plan.cwd;
    const guarded = SETTINGS.map((name) => join(cwd, name)).filter(
      (path) => !run.sandbox.allowed.includes(path),
    );
    this.access = { writable: [cwd], readable: guarded.filter(isThere) };
    this.absent = guarded.filter((path) => !isThere(path));
  }

  /** A sandbox cannot make a file read-only before it exists, so a new one is renamed instead. */
  setNewSettingsAside(): void {
    for (const path of this.absent.filter(isThere)) {
      const aside = `${path}.from-worker-${Date.now()}`;
      let message = `${path} appeared while a worker ran. It could run commands as you, so it is now ${aside}.`;
      try {
        renameSync(path, aside);
      } catch (error) {
        message = `${path} appeared while a worker ran, and could run commands as you. Read it first: ${messageOf(error)}`;
      }
      this.run.record({ type: "note", message });
    }
  }
}
