import type { Part } from "../../../kernel/host/tracer.js";
import { type Files, folderOf, joinPath, nameOf } from "./files.js";
import { commandsOf } from "./shell.js";
import { TOOLS } from "./tools/index.js";

/** A file with such a name is a test, even when something else judges its output. */
const TEST_NAME = /(?<![a-z])(?:tests?|specs?|checks?|verify|ci|e2e|lint)(?![a-z])/i;
const BUILT = /(?:^|\/)(?:dist|build|out|target)\//;
const SHELL_SCRIPT = /^#!.*\b(?:ba|da|z|k)?sh\b|^(?!#!)/;
/** How a script says "the folder that I am in". */
const OWN_FOLDER = /\$\(dirname "?\$(?:0|\{0\}|\{?BASH_SOURCE(?:\[0\])?\}?)"?\)/g;

/** `python3.12`, `.venv/bin/pytest` and `npm.cmd` go by their plain names. */
const programOf = (word: string): string =>
  nameOf(word).replace(/(?<=python|pypy)[\d.]+$|\.(?:exe|cmd)$/, "");

/** Follows commands through the scripts and programs that they run, and gathers what defines them. */
export class Trace {
  private readonly found = new Map<string, Part>();
  private readonly seen = new Set<string>();

  constructor(private readonly files: Files) {}

  get parts(): Part[] {
    return [...this.found.values()];
  }

  async script(script: string, start: string, decides: boolean): Promise<void> {
    const outer: string[] = [];
    let folder = start;
    for (const { words, isRead } of commandsOf(script)) {
      const [first, second = ""] = words;
      if (first === "(") outer.push(folder);
      else if (first === ")") folder = outer.pop() ?? start;
      else if (first === "cd" || first === "pushd")
        folder = second.includes("$") ? folder : joinPath(folder, second);
      else await this.command(words, folder, decides && !isRead);
    }
  }

  private async command(words: string[], folder: string, decides: boolean): Promise<void> {
    const [word = "", ...args] = words;
    if (!this.isNew(words, folder, decides)) return;
    const tool = TOOLS.get(programOf(word));
    const isInstalled = /node_modules\/|venv\//.test(word);
    if (word.includes("/") && !isInstalled) await this.file(word, folder, decides);
    await tool?.({
      program: programOf(word),
      args,
      folder,
      files: this.files,
      protect: (...parts) => this.protect(parts),
      run: (command, within = folder) =>
        typeof command === "string"
          ? this.script(command, within, decides)
          : this.command(command, within, decides),
      runFile: (path, isShell) => this.file(path, folder, decides, isShell),
      knows: (program) => program !== "." && TOOLS.has(programOf(program)),
    });
  }

  /** A file that is not there yet is the task's to write, and one whose output is checked is the program under test. */
  private async file(path: string, folder: string, decides: boolean, isShell = false): Promise<void> {
    const text = await this.files.read(joinPath(folder, path));
    if (text === undefined || !(decides || TEST_NAME.test(path)) || !this.isNew(path, folder, isShell))
      return;
    // What is built changes with its source.
    if (text.includes("\0") || BUILT.test(path)) return;
    this.protect([{ folder, path, exact: true, view: ["text"] }]);
    if (isShell || (SHELL_SCRIPT.test(text) && !/\.(?!\w*sh$)\w+$/.test(path)))
      await this.script(
        text.replace(OWN_FOLDER, () => folderOf(path) || "."),
        folder,
        false,
      );
  }

  private protect(parts: Part[]): void {
    for (const part of parts) this.found.set(JSON.stringify(part), part);
  }

  private isNew(...what: unknown[]): boolean {
    const { size } = this.seen;
    // The cap ends scripts that call each other with ever longer arguments.
    return size < 10_000 && this.seen.add(JSON.stringify(what)).size > size;
  }
}
