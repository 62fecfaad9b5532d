import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { isWithin } from "../../../executor/is-within.js";
import { GrammarError } from "../../../kernel/errors.js";
import { decodeTextFile } from "../../../kernel/unicode.js";
import { MARKDOWN } from "../file-names.js";

export interface MarkdownFile {
  path: string;
  /** The imported folder, or a lone file's own. Nothing outside it is read. */
  root: string;
  /** From the root, with forward slashes. */
  name: string;
}

export function findMarkdown(given: string, cwd: string): MarkdownFile[] {
  const named = resolve(cwd, given);
  const stats = statSync(named, { throwIfNoEntry: false });
  if (!stats) throw new GrammarError("not_found", `There is no file or folder ${given}.`, "Check the path.");
  if (!stats.isDirectory()) {
    const path = realpathSync(named);
    return [{ path, root: dirname(path), name: basename(given) }];
  }
  const root = realpathSync(named);
  const paths = filesUnder(root);
  if (paths.length === 0)
    throw new GrammarError(
      "not_found",
      `${given} holds no .md or .markdown file.`,
      "Name another folder, or the files themselves.",
    );
  return paths.map((path) => ({ path, root, name: relative(root, path).replaceAll(sep, "/") }));
}

function filesUnder(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) return filesUnder(path);
      return !entry.isSymbolicLink() && MARKDOWN.test(entry.name) ? path : [];
    })
    .sort();
}

/** UTF-8 is kept exactly, with its byte-order mark. Other encodings are converted. */
export function readMarkdown(path: string): { markdown: string; converted: boolean } {
  const bytes = readFileSync(path);
  const exact = bytes.toString("utf8");
  if (!bytes.includes(0) && Buffer.from(exact).equals(bytes)) return { markdown: exact, converted: false };
  const markdown = decodeTextFile(bytes);
  if (markdown === undefined)
    throw new GrammarError("invalid", "It is damaged, or is not text.", "Save it as UTF-8.");
  if (markdown.includes("\0"))
    throw new GrammarError("invalid", "It holds NUL bytes, so it is not text.", "Save it as UTF-8.");
  return { markdown, converted: true };
}

/** An address that starts with a slash is taken from the root, as a site would take it. */
export function readImage({ path, root }: MarkdownFile, address: string): Buffer {
  const named = address.startsWith("/") ? join(root, address) : resolve(dirname(path), address);
  const outside = new GrammarError(
    "forbidden",
    "It is outside the imported folder.",
    "Import a folder that holds both.",
  );
  if (!isWithin(root, named)) throw outside;
  if (!statSync(named, { throwIfNoEntry: false })?.isFile())
    throw new GrammarError("not_found", "There is no such file.", "Correct its address, and import again.");
  if (!isWithin(root, realpathSync(named))) throw outside;
  return readFileSync(named);
}
