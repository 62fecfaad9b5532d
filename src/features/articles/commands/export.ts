import { existsSync, lstatSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join, posix, resolve } from "node:path";
import type { Client } from "../../../client/client.js";
import type { Context } from "../../../doors/cli/command.js";
import { counted } from "../../../doors/cli/text.js";
import { isWithin } from "../../../executor/is-within.js";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import type { ArticleText } from "../views.js";

export type ExportOptions = { overwrite?: boolean };

/** Contents by path within the folder. The article's own file is the first. */
type Files = [string, Buffer][];

async function* slugsOf(client: Client): AsyncGenerator<string> {
  let cursor: string | undefined;
  do {
    const page = await client.call("ARTICLE_LIST", { cursor });
    for (const { slug } of page.articles) yield slug;
    cursor = page.next ?? undefined;
  } while (cursor);
}

const climbsOf = (path: string): number =>
  posix
    .normalize(path)
    .split("/")
    .filter((part) => part === "..").length;

/**
 * Where the article was imported from. If its images would then leave the folder or meet other files, it gets
 * a folder of its own, deep enough that their addresses still hold.
 */
function layOut({ slug, file, markdown }: ArticleText, images: Files, taken: Map<string, Buffer>): Files {
  const at = (name: string, root: string): Files => [
    [name, Buffer.from(markdown)],
    ...images.map(([path, bytes]): Files[number] => [
      posix.join(path.startsWith("/") ? root : posix.dirname(name), `./${path}`),
      bytes,
    ]),
  ];
  const usual = at(file ?? `${slug}.md`, ".");
  const fits = usual.every(
    ([path, bytes]) => climbsOf(path) === 0 && (taken.get(path.toLowerCase())?.equals(bytes) ?? true),
  );
  if (fits) return usual;
  const depth = Math.max(0, ...images.map(([path]) => climbsOf(path)));
  return at(`${`${slug}/`.repeat(depth + 1)}${slug}.md`, slug);
}

function write(root: string, name: string, bytes: Buffer, overwrite: boolean): void {
  const path = join(root, name);
  let existing = path;
  while (!lstatSync(existing, { throwIfNoEntry: false })) existing = dirname(existing);
  if (!isWithin(root, path) || !isWithin(root, realpathSync(existing)))
    throw new Error("It leads out of the folder.");
  if (existsSync(path)) {
    if (readFileSync(path).equals(bytes)) return;
    if (!overwrite) throw new Error("A different file is there. --overwrite replaces it.");
  }
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, bytes);
}

function prepare(folder: string, cwd: string): string {
  try {
    const path = resolve(cwd, folder);
    mkdirSync(path, { recursive: true });
    return realpathSync(path);
  } catch (error) {
    throw new GrammarError(
      "invalid",
      `${folder} cannot be used as a folder: ${messageOf(error)}`,
      "Name another.",
    );
  }
}

export async function exportMarkdown(
  { cwd, client, output, options }: Context<ExportOptions>,
  folder: string,
): Promise<void> {
  const root = prepare(folder, cwd);
  const taken = new Map<string, Buffer>();
  const files: string[] = [];
  const skipped: { file: string; reason: string }[] = [];
  for await (const slug of slugsOf(client)) {
    output.progress(`Exporting ${slug}`);
    // The row returns bare text only when `format` asks for it.
    const article = (await client.call("ARTICLE_GET", { slug })) as ArticleText;
    const images: Files = [];
    for (const { path } of article.images) {
      const { base64 } = await client.call("ARTICLE_IMAGE_GET", { slug, path });
      images.push([path, Buffer.from(base64, "base64")]);
    }
    for (const [file, bytes] of layOut(article, images, taken)) {
      if (taken.get(file.toLowerCase())?.equals(bytes) && files.includes(file)) continue;
      try {
        if (taken.get(file.toLowerCase())?.equals(bytes) === false)
          throw new Error("Another article needs this name.");
        write(root, file, bytes, options.overwrite === true);
        taken.set(file.toLowerCase(), bytes);
        files.push(file);
      } catch (error) {
        skipped.push({ file, reason: messageOf(error) });
      }
    }
  }
  const inWords = (): string =>
    [
      `Exported ${counted(files.length, "file")} to ${folder}.`,
      ...skipped.map(({ file, reason }) => `  skipped ${file}: ${reason}`),
    ].join("\n");
  const failure = new GrammarError(
    "exists",
    `${counted(skipped.length, "file")} could not be written.`,
    "Export to an empty folder, or see the report.",
  );
  output.report({ files, skipped }, inWords, skipped.length > 0 ? failure : undefined);
}
