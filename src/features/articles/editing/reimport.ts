import { GrammarError } from "../../../kernel/errors.js";
import { type Hunk, hunksBetween, linesOf, overlap } from "../../../util/merge-lines.js";
import type { ImportConflict } from "../views.js";

type Sided = Hunk & { side: "file" | "article" };

/**
 * Merges the file's and the article's changes since the last import. The article wins a conflict, because the
 * file's version is still on disk. Returns undefined when the texts differ too much to compare.
 */
export function mergeImport(
  imported: string,
  file: string,
  article: string,
): { text: string; conflicts: ImportConflict[] } | undefined {
  if (article === imported || article === file) return { text: file, conflicts: [] };
  if (file === imported) return { text: article, conflicts: [] };
  const base = linesOf(imported);
  const inFile = hunksBetween(base, linesOf(file));
  const inArticle = inFile && hunksBetween(base, linesOf(article));
  if (!inFile || !inArticle) return undefined;
  const hunks = [
    ...inFile.map((hunk): Sided => ({ ...hunk, side: "file" })),
    ...inArticle.map((hunk): Sided => ({ ...hunk, side: "article" })),
  ];

  const conflicts: ImportConflict[] = [];
  let [text, position, fileShift] = ["", 0, 0];
  for (const cluster of clustersOf(hunks)) {
    const start = cluster[0]?.start ?? 0;
    const end = Math.max(...cluster.map((hunk) => hunk.end));
    const fromFile = cluster.filter(({ side }) => side === "file");
    const fromArticle = cluster.filter(({ side }) => side === "article");
    const [filed, held] = [applied(base, start, end, fromFile), applied(base, start, end, fromArticle)];
    if (fromFile.length > 0 && fromArticle.length > 0 && filed !== held)
      conflicts.push({ line: start + fileShift + 1, file: filed, article: held });
    text += base.slice(position, start).join("") + (fromArticle.length > 0 ? held : filed);
    position = end;
    for (const hunk of fromFile) fileShift += hunk.lines.length - (hunk.end - hunk.start);
  }
  return { text: text + base.slice(position).join(""), conflicts };
}

function clustersOf(hunks: Sided[]): Sided[][] {
  const clusters: Sided[][] = [];
  for (const hunk of hunks.sort((first, second) => first.start - second.start)) {
    const last = clusters.at(-1);
    if (last?.some((earlier) => overlap(earlier, hunk))) last.push(hunk);
    else clusters.push([hunk]);
  }
  return clusters;
}

function applied(base: string[], start: number, end: number, hunks: Hunk[]): string {
  let [text, position] = ["", start];
  for (const hunk of hunks) {
    text += base.slice(position, hunk.start).join("") + hunk.lines.join("");
    position = hunk.end;
  }
  return text + base.slice(position, end).join("");
}

interface ImportedFile {
  markdown: string;
  /** Where the file was. Earlier versions did not record it. */
  source?: string | null;
}

/**
 * Two folders can each have a README.md, which then want one slug. A file from a new place continues an article only
 * if it is recognisably the same text, as after a move or an export, and changes a public one only when told to.
 */
export function requireSameFile(
  last: ImportedFile,
  file: ImportedFile,
  article: { slug: string; markdown: string; wouldPublish: boolean },
): void {
  if (!file.source || file.source === last.source) return;
  const known = [last.markdown, article.markdown];
  if (known.includes(file.markdown)) return;
  const came = `${article.slug} came from ${last.source ?? "an earlier import"}`;
  if (!known.some((text) => isMostlyShared(text, file.markdown))) {
    throw new GrammarError(
      "exists",
      `The article ${came}, and this file has another text.`,
      "Import it with a prefix to keep both, or with overwrite to replace the article's text.",
    );
  }
  if (article.wouldPublish && last.source) {
    throw new GrammarError(
      "exists",
      `The public article ${came}, and this file is elsewhere.`,
      "Import it as public to publish its changes, or with a prefix to keep both.",
    );
  }
}

/** Compares pairs of neighbouring words, since any two texts in one language share single words. */
function isMostlyShared(first: string, second: string): boolean {
  const pairsOf = (text: string): Set<string> =>
    new Set((text.match(/\S+/g) ?? []).map((word, at, words) => `${words[at - 1] ?? ""} ${word}`));
  const [before, after] = [pairsOf(first), pairsOf(second)];
  return 2 * [...before].filter((pair) => after.has(pair)).length >= before.size;
}
