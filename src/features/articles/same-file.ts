import { GrammarError } from "../../kernel/errors.js";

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

/** By pairs of neighbouring words, since any two texts in one language share single words. */
function isMostlyShared(first: string, second: string): boolean {
  const pairsOf = (text: string): Set<string> =>
    new Set((text.match(/\S+/g) ?? []).map((word, at, words) => `${words[at - 1] ?? ""} ${word}`));
  const [before, after] = [pairsOf(first), pairsOf(second)];
  return 2 * [...before].filter((pair) => after.has(pair)).length >= before.size;
}
