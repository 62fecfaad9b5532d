import { sha256 } from "../../kernel/hash.js";

export const MARKDOWN = /\.(?:md|markdown|mdown|mkd)$/i;
const SLUG_LENGTH = 80;

export const stemOf = (name: string): string => name.replace(MARKDOWN, "");

/**
 * If the slug is shortened or drops letters, a hash of the name is appended so that different names stay
 * distinct.
 */
export function slugOf(name: string): string {
  const plain = stemOf(name).normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const slug = (plain.match(/[a-z\d]+/g) ?? []).join("-");
  if (slug && slug.length <= SLUG_LENGTH && !/[^\P{L}a-z]/u.test(plain)) return slug;
  const mark = sha256(name.normalize()).slice(0, 8);
  return `${slug.slice(0, SLUG_LENGTH - 9).replace(/-$/, "") || "article"}-${mark}`;
}
