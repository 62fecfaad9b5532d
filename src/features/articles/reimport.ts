import { type Hunk, hunksBetween, linesOf, overlap } from "../../util/merge-lines.js";
import type { ImportConflict } from "./views.js";

type Sided = Hunk & { side: "file" | "article" };

/**
 * The changes of both the file and the article since the last import. Where they overlap the article's stand,
 * since the file's words are still in the file. Undefined when the texts differ too much to compare.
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
