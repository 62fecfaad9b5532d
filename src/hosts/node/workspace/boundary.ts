import { lstatSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { isWithin } from "../../../executor/is-within.js";
import { errorCode, GrammarError, quoted } from "../../../kernel/errors.js";

/** How the name of a file that is still being written starts. */
export const DRAFT_PREFIX = ".grammar-draft-";

/** Windows ignores final dots and spaces, and reads what follows a colon as a stream of the same file. */
const PRIVATE_NAME = /^(?:\.env|\.git[. ]*(?::|$)|git~\d+$)/;

/** Projects commit these to show which variables there are, and they hold no real values. */
const ENV_TEMPLATE = /^\.env[\w.-]*[._-](?:example|sample|template|tmpl|tpl|dist|schema)$/;

const isPrivate = (segment: string): boolean =>
  (PRIVATE_NAME.test(segment) && !ENV_TEMPLATE.test(segment)) || segment.startsWith(DRAFT_PREFIX);

/** Some file systems ignore letter case, Unicode form and invisible characters. */
const folded = (text: string): string =>
  text
    .normalize("NFKC")
    .replace(/\p{Cf}/gu, "")
    .toLowerCase();

const outOfReach = (name: string): GrammarError =>
  new GrammarError(
    "forbidden",
    `${quoted(name)} is out of reach: it is, or links to, .git, a .env file, the server's data, or somewhere not in the workspace.`,
    "Choose a file that OBJECT_LIST shows, or a new one beside those.",
  );

/** Decides which files belong to the workspace. */
export class Boundary {
  readonly root: string;
  private readonly dataFolder?: string;

  constructor(workspace: string, dataFolder: string) {
    this.root = realpathSync.native(workspace);
    const data = realpathSync.native(dataFolder);
    // A workspace that is a folder within the data folder holds none of the server's files.
    if (isWithin(this.root, data)) this.dataFolder = folded(data);
  }

  /** Where a name really leads, with every link followed. The file need not exist. */
  locate(name: string): string {
    const written = join(this.root, name);
    const real = this.allows(written) ? realPathOf(written) : undefined;
    if (real === undefined || !this.allows(real)) throw outOfReach(name);
    return real;
  }

  nameOf(path: string): string {
    return relative(this.root, path).replaceAll(sep, "/");
  }

  /** Judges the path as it is written, following no link. */
  allows(path: string): boolean {
    if (!isWithin(this.root, path)) return false;
    if (this.dataFolder && isWithin(this.dataFolder, folded(path))) return false;
    const segments = folded(this.nameOf(path)).split("/");
    return !segments.some(isPrivate);
  }
}

/** Undefined for a link that leads nowhere, since writing through it could create a file anywhere. */
function realPathOf(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (!["ENOENT", "ENOTDIR", "ELOOP"].includes(errorCode(error)) || dirname(path) === path) throw error;
    const folder = realPathOf(dirname(path));
    const real = folder && join(folder, basename(path));
    return real && isLink(real) ? undefined : real;
  }
}

function isLink(path: string): boolean {
  try {
    return lstatSync(path).isSymbolicLink();
  } catch {
    return false;
  }
}
