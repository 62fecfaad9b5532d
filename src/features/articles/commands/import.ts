import { basename } from "node:path";
import type { Context } from "../../../doors/cli/command.js";
import { counted } from "../../../doors/cli/text.js";
import { GrammarError, messageOf, quoted } from "../../../kernel/errors.js";
import type { Markdown } from "../../../kernel/host/markdown.js";
import { slugOf, stemOf } from "../file-names.js";
import type { ArticleImport, ImportConflict } from "../views.js";
import { findMarkdown, type MarkdownFile, readImage, readMarkdown } from "./files.js";

export interface ImportOptions {
  public?: boolean;
  overwrite?: boolean;
  prefix?: string;
}

type Imported = Pick<ArticleImport, "slug" | "title" | "url" | "public" | "block_count" | "kept_edits"> & {
  file: string;
  outcome: "added" | "changed" | "unchanged";
  conflicts: ImportConflict[];
  images: number;
  notes: string[];
};

/** Errors that every other file would hit too, so they end the import. */
const FATAL = new Set([
  "unavailable",
  "unauthorized",
  "scope_mismatch",
  "token_expired",
  "revoked",
  "approval_required",
]);

function reasonOf(error: unknown): string {
  if (!(error instanceof GrammarError)) return messageOf(error);
  if (FATAL.has(error.code)) throw error;
  return `${error.message} ${error.fix}`;
}

export async function importMarkdown(context: Context<ImportOptions>, paths: string[]): Promise<void> {
  const { output, options } = context;
  const named = paths.flatMap((path) => findMarkdown(path, context.cwd));
  const files = [...new Map(named.map((file) => [file.path, file])).values()];
  const articles: Imported[] = [];
  const skipped: { file: string; reason: string }[] = [];
  const takenBy = new Map<string, string>();
  const parsers = await context.host.createMarkdown();
  try {
    for (const [index, found] of files.entries()) {
      output.progress(`Importing files: ${index} of ${files.length}`);
      const file = { ...found, name: options.prefix ? `${options.prefix}/${found.name}` : found.name };
      const slug = slugOf(file.name);
      const firstPath = takenBy.get(slug);
      takenBy.set(slug, firstPath ?? file.path);
      try {
        if (firstPath)
          throw new GrammarError(
            "exists",
            `Its slug ${slug} is also that of ${firstPath}.`,
            "Rename one, or import it with --prefix.",
          );
        articles.push(await importFile(context, parsers.markdown, file, slug));
      } catch (error) {
        skipped.push({ file: file.name, reason: reasonOf(error) });
      }
    }
  } finally {
    await parsers.close();
  }
  const inWords = (): string =>
    [
      `Imported ${counted(articles.length, "article")}.`,
      ...articles.flatMap(describe),
      ...skipped.map(({ file, reason }) => `  skipped ${file}: ${reason}`),
    ].join("\n");
  const failure = new GrammarError(
    "invalid",
    `${counted(skipped.length, "file")} could not be imported.`,
    "Mend what the report names, and import again.",
  );
  output.report({ articles, skipped }, inWords, skipped.length > 0 ? failure : undefined);
}

async function importFile(
  { client, options }: Context<ImportOptions>,
  parser: Markdown,
  file: MarkdownFile,
  slug: string,
): Promise<Imported> {
  const { markdown, converted } = readMarkdown(file.path);
  const answer = await client.call("ARTICLE_IMPORT", {
    slug,
    markdown,
    title: (await parser.titleOf(markdown)) ?? stemOf(basename(file.name)),
    file: file.name,
    source: file.path,
    public: options.public,
    overwrite: options.overwrite,
  });
  const notes = [
    answer.notice ?? [],
    converted ? "It is not UTF-8 and was converted, so it will be exported as UTF-8." : [],
  ].flat();
  let images = 0;
  const addresses = await parser.imagePaths(markdown).catch((error: unknown) => {
    notes.push(`Its images were left out: ${reasonOf(error)}`);
    return [];
  });
  for (const path of addresses) {
    try {
      await client.call("ARTICLE_IMAGE_PUT", {
        slug,
        path,
        base64: readImage(file, path).toString("base64"),
      });
      images++;
    } catch (error) {
      notes.push(`The image ${quoted(path)} was left out: ${reasonOf(error)}`);
    }
  }
  const { title, url, block_count, kept_edits, conflicts, created, changed } = answer;
  const outcome = created ? "added" : changed ? "changed" : "unchanged";
  return {
    file: file.name,
    slug,
    title,
    url,
    public: answer.public,
    outcome,
    block_count,
    images,
    kept_edits,
    conflicts,
    notes,
  };
}

function describe(article: Imported): string[] {
  const { file, outcome, url, block_count, images, kept_edits, conflicts, notes } = article;
  const facts = [
    article.public ? "public" : "private",
    counted(block_count, "block"),
    counted(images, "image"),
  ];
  const remarks = [
    ...(kept_edits ? ["Edits made here since the last import were kept."] : []),
    ...conflicts.map(
      (conflict) =>
        `Line ${conflict.line} changed in both. Kept ${quoted(conflict.article)}, not the file's ${quoted(conflict.file)}; --overwrite takes the file's.`,
    ),
    ...notes,
  ];
  return [`  ${outcome} ${file}: ${url} (${facts.join(", ")})`, ...remarks.map((remark) => `    ${remark}`)];
}
