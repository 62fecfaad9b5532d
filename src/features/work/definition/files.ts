import { withoutBom } from "../../../kernel/json.js";

/** A folder of a project, to be read only. Paths are from its top, with forward slashes. */
export interface FileTree {
  /** The workspace's place in it. */
  workspace: string;
  /** A file's text. A large one reads as binary: a NUL and its hash. A link that leads outside is not followed. */
  read(path: string): Promise<string | undefined>;
  /** A link counts as no folder. */
  list(folder: string): Promise<{ name: string; isFolder: boolean }[]>;
}

/** What is installed or built, which a search of all folders leaves out along with dot folders. */
const NOT_SEARCHED = /^(?:\..*|node_modules|__pycache__|site-packages|vendor|target|build|dist)$/;

/** Paths are from the tree's top, which is "". One that leaves the tree starts with `..` or a slash. */
export function joinPath(folder: string, path: string): string {
  if (path.startsWith("/")) return path;
  const names: string[] = [];
  for (const name of `${folder}/${path}`.split("/")) {
    if (name === ".." && names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (name !== "" && name !== ".") names.push(name);
  }
  return (folder.startsWith("/") ? "/" : "") + names.join("/");
}

/** A path as a task's author wrote it, from the workspace. */
export const workspacePath = (written: string): string =>
  joinPath("", written.replace(/^file:/, "").replaceAll("\\", "/"));

export const folderOf = (path: string): string => path.slice(0, Math.max(path.lastIndexOf("/"), 0));
export const nameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);
export const isUnder = (folder: string, path: string): boolean =>
  folder === "" || path === folder || path.startsWith(`${folder}/`);

/** The folder and those above it, nearest first. */
export function upwards(folder: string): string[] {
  const folders = [folder];
  for (let above = folder; above; folders.push(above)) above = folderOf(above);
  return folders;
}

const LONGEST_PATTERN = 4096;
const MOST_EXPANSIONS = 1000;

/** Each pair of braces multiplies the patterns, and workers write some, so only the first so many are made. */
function expandBraces(pattern: string): string[] {
  const patterns = new Set(pattern.length > LONGEST_PATTERN ? [] : [pattern]);
  const plain: string[] = [];
  for (const each of patterns) {
    const [braces, choices = ""] = /\{([^{}]*)\}/.exec(each) ?? [];
    if (!braces) plain.push(each);
    else
      for (const choice of choices.split(",", MOST_EXPANSIONS - patterns.size))
        patterns.add(each.replace(braces, () => choice));
  }
  return plain;
}

/** Whether a name fits a pattern in which `*` is any text. It never backtracks, since workers write some patterns. */
export function fits(pattern: string, name: string): boolean {
  const [first = "", ...others] = pattern.split("*");
  const last = others.pop();
  if (last === undefined) return name === first;
  let index = first.length;
  for (const piece of others) {
    const found = name.indexOf(piece, index);
    if (found === -1) return false;
    index = found + piece.length;
  }
  return name.startsWith(first) && name.endsWith(last) && index <= name.length - last.length;
}

/** A tree at one moment: each file and folder is read once. */
export class Files {
  private readonly texts = new Map<string, Promise<string | undefined>>();
  private readonly listings = new Map<string, ReturnType<FileTree["list"]>>();

  constructor(private readonly tree: FileTree) {}

  /** The same text whether or not it was saved with CRLF or a byte-order mark. */
  async read(path: string): Promise<string | undefined> {
    if (/^(?:\/|\.\.(?:\/|$))/.test(path)) return undefined;
    if (!this.texts.has(path)) this.texts.set(path, this.tree.read(path));
    const text = await this.texts.get(path);
    return text && withoutBom(text).replaceAll("\r\n", "\n");
  }

  async isFile(path: string): Promise<boolean> {
    return (await this.read(path)) !== undefined;
  }

  /** The files and folders that fit a pattern with `*`, `**` and `{a,b}`. */
  async find(folder: string, pattern: string): Promise<string[]> {
    const found = new Set<string>();
    for (const each of expandBraces(pattern)) {
      const names = each.split("/").filter((name) => name !== "" && name !== ".");
      await this.search(folder, names, found, new Set());
    }
    return [...found].sort();
  }

  private async search(path: string, names: string[], found: Set<string>, seen: Set<string>): Promise<void> {
    const [pattern, ...rest] = names;
    if (pattern === undefined) return void found.add(path);
    if (seen.has(`${names.length} ${path}`)) return;
    seen.add(`${names.length} ${path}`);
    if (pattern === "..") return this.search(joinPath(path, pattern), rest, found, seen);
    if (pattern === "**") await this.search(path, rest, found, seen);
    const listing = this.listings.get(path) ?? this.tree.list(path);
    this.listings.set(path, listing);
    for (const { name, isFolder } of await listing) {
      if (pattern === "**" ? isFolder && !NOT_SEARCHED.test(name) : fits(pattern, name))
        await this.search(joinPath(path, name), pattern === "**" ? names : rest, found, seen);
    }
  }
}
