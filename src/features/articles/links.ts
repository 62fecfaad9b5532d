import { GrammarError } from "../../kernel/errors.js";
import type { Database } from "../../kernel/store/store.js";
import { MARKDOWN, slugOf } from "./file-names.js";
import { requireArticle } from "./queries.js";
import { type Rights, readBy } from "./rights.js";
import type { ArticleRecord } from "./tables.js";

/** Where a link leads from a file. It keeps the `..` of one that leaves the top folder. */
function resolve(file: string, link: string): string {
  const folders = link.startsWith("/") ? [] : file.split("/").slice(0, -1);
  for (const step of link.split("/")) {
    if (step === ".." && folders.length > 0 && folders.at(-1) !== "..") folders.pop();
    else if (step !== "." && step !== "") folders.push(step);
  }
  return folders.join("/");
}

/** The files that a path may mean. A site's links drop the extension, or name a folder. */
function filesFor(path: string): string[] {
  if (MARKDOWN.test(path)) return [path];
  const stem = path.replace(/\.html$/, "");
  return [`${stem}.md`, ...["README.md", "index.md"].map((name) => (stem ? `${stem}/${name}` : name))];
}

/** Whether a link climbs into a folder of its own file's by name, which would test a guess at that name. */
function reenters(source: string, link: string): boolean {
  const steps = resolve("", link).split("/");
  const climbed = steps.lastIndexOf("..") + 1;
  return link.startsWith("/") || (climbed > 0 && source.split("/").at(-1 - climbed) === steps[climbed]);
}

/** The article that a relative link leads to, if there is one that the caller may read. */
export async function linkedArticle(
  db: Database,
  from: string | undefined,
  link: string,
  rights: Rights,
): Promise<ArticleRecord[]> {
  if (!from)
    throw new GrammarError(
      "invalid",
      "A link is relative to an article.",
      "Give that article's slug as from.",
      {
        argument: "from",
      },
    );
  await requireArticle(db, from, rights);
  const own = await db
    .selectFrom("article_imports")
    .select(["file", "source"])
    .where("slug", "=", from)
    .executeTakeFirst();
  const files = filesFor(resolve(own?.file ?? "", link));
  // Files that were imported one by one have only their whole paths in common.
  const sources =
    own?.source && !reenters(own.source, link) ? filesFor(resolve(own.source, resolve("", link))) : [];
  const imports = await db
    .selectFrom("article_imports")
    .select(["slug", "file", "source"])
    .where((row) => row.or([row("file", "in", files), ...sources.map((path) => row("source", "=", path))]))
    .execute();
  const slugs = [
    ...sources.flatMap((path) => imports.filter(({ source }) => source === path).map(({ slug }) => slug)),
    ...files.flatMap((path) => imports.filter(({ file }) => file === path).map(({ slug }) => slug)),
    ...files.filter((path) => !path.startsWith("../")).map(slugOf),
  ];
  if (slugs.length === 0) return [];
  const readable = await db
    .selectFrom("articles")
    .selectAll()
    .where("slug", "in", slugs)
    .where(readBy(rights))
    .execute();
  return slugs.flatMap((slug) => readable.filter((article) => article.slug === slug)).slice(0, 1);
}
