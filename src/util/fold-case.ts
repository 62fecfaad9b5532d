const ASCII = /^[\0-\x7f]*$/;
/** Folding copies a text several times, and a payload may be megabytes long. */
const CHARS_AT_ONCE = 2 ** 18;
/** No letter is written with more characters than this, in any normal form. */
const LONGEST_LETTER = 8;

/** The same for texts that differ only in case or in Unicode normal form, such as "ZOË" and "zoë", or "ß" and "SS". */
export function foldCase(text: string): string {
  if (ASCII.test(text)) return text.toLowerCase();
  const lower = text.normalize("NFD").toLowerCase().toUpperCase().toLowerCase();
  // Lower case keeps the dot of İ, and chooses a sigma by where the word ends.
  return lower.replaceAll("i\u0307", "i").replaceAll("ς", "σ").normalize();
}

/** `folded` has been through `foldCase`. */
export function includesFolded(text: string, folded: string): boolean {
  const overlap = LONGEST_LETTER * folded.length;
  for (let start = 0; start < text.length; start += CHARS_AT_ONCE)
    if (foldCase(text.slice(start, start + CHARS_AT_ONCE + overlap)).includes(folded)) return true;
  return false;
}
