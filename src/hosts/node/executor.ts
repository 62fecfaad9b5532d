import { mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { createRunProcess } from "../../executor/run.js";
import { createStartUpstream } from "../../executor/upstreams.js";
import { tracerOf } from "../../features/work/definition/tracer.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Executor } from "../../kernel/host/executor.js";
import { DataFolder } from "./data-folder.js";
import { fileTree } from "./file-tree.js";
import { fingerprint } from "./fingerprint.js";
import { locateFolder } from "./locate-folder.js";
import { createRepository } from "./repository.js";
import { createSandbox } from "./sandbox.js";
import type { Settings } from "./settings.js";

/** What this computer does within its settings, for a server on it or for one that it has joined. */
export function createExecutor(settings: Settings): Executor & { close(): Promise<void> } {
  const { allowExec, limits } = settings;
  if (settings.workspace && !statSync(settings.workspace, { throwIfNoEntry: false })?.isDirectory()) {
    throw new GrammarError(
      "invalid",
      `The workspace ${settings.workspace} is not a folder.`,
      "Create it, or correct --workspace.",
    );
  }
  const folder = new DataFolder(settings.data);
  const workspace = settings.workspace ?? join(folder.path, "workspace");
  if (allowExec) mkdirSync(workspace, { recursive: true });
  const sandbox = createSandbox(settings);
  const processes = allowExec
    ? createRunProcess({ workspace, sandbox, maxBytes: limits.upstream_bytes })
    : undefined;
  return {
    isCommand: settings.isCommand,
    startUpstream: settings.startsNoPrograms
      ? refuseToStart
      : createStartUpstream(join(folder.path, "upstreams"), sandbox),
    runProcess: processes?.run,
    sandboxStatus: () => sandbox.status(),
    repository: settings.workspace ? createRepository(workspace, sandbox) : undefined,
    fingerprint: settings.workspace || allowExec ? (paths) => fingerprint(workspace, paths) : undefined,
    tracer: allowExec ? tracerOf(fileTree(workspace)) : undefined,
    locateWorkspace: settings.workspace ? () => locateFolder(workspace) : undefined,
    close: async () => processes?.close(),
  };
}

async function refuseToStart(): Promise<never> {
  throw new GrammarError(
    "disabled",
    "This server starts no programs itself, and this one names no machine.",
    "Ask the owner to give it a `machine`, from `grammar machine list`.",
  );
}
