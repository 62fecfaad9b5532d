import { canonicalJson, sha256 } from "../../../kernel/hash.js";
import type { Definition, Part, Readings, TaskCommands, Tracer } from "../../../kernel/host/tracer.js";
import { Files, type FileTree, isUnder, joinPath, upwards } from "./files.js";
import { readConfig } from "./formats.js";
import { VIEWS } from "./tools/index.js";
import { Trace } from "./trace.js";

export const tracerOf = (tree: FileTree): Tracer => ({
  trace: (commands) => definitionOf(commands, tree),
  read: (parts) => readingsOf(parts, tree),
});

async function definitionOf({ tests, setup }: TaskCommands, tree: FileTree): Promise<Definition> {
  const files = new Files(tree);
  const trace = new Trace(files);
  const workspace = joinPath("", tree.workspace);
  for (const { command, decides } of tests) await trace.script(command, workspace, decides);
  const preparation = new Trace(files);
  if (setup && trace.parts.length > 0) await preparation.script(setup, workspace, false);
  const parts = [...trace.parts, ...preparation.parts.filter(({ atInstall }) => atInstall)];
  return { parts, readings: await readingsOf(parts, tree, files) };
}

async function readingsOf(parts: Part[], tree: FileTree, files = new Files(tree)): Promise<Readings> {
  const readings = new Map<string, Readings[string]>();
  const above = upwards(joinPath("", tree.workspace));
  for (const { folder, path: pattern, exact, view: [name = "", ...args] = [], installed } of parts) {
    const view = VIEWS.get(name);
    for (const file of exact ? [joinPath(folder, pattern)] : await files.find(folder, pattern)) {
      const value = await (view ? view.read(files, file, args) : readConfig(files, file));
      if (value === undefined) continue;
      const steps = above.findIndex((each) => isUnder(each, file));
      const path = "../".repeat(steps) + file.slice(above[steps]?.length).replace(/^\//, "");
      const label = view?.label ? `${path} (${view.label(args)})` : path;
      // Several views of a whole file share its name.
      const hash = sha256(canonicalJson([readings.get(label)?.hash ?? "", value]));
      readings.set(label, { path, hash, installed });
    }
  }
  return Object.fromEntries(readings);
}
