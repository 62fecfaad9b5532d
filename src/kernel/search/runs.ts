const SLOTS = 2 ** 16;
const LONGEST_REMEMBERED = 40;
const USUAL_TEXT_BYTES = 16 * 1024;
/** 1 for a byte of an ASCII letter or digit, or of any character beyond ASCII. */
const IN_RUN = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(byte > 127 || /[a-z\d]/i.test(String.fromCharCode(byte))),
);

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/**
 * Does `text.split(ASCII punctuation and spaces).flatMap(read)`, and remembers what `read` gave. A directory repeats
 * the same few thousand runs, and finding them by their bytes is much quicker than making a string of each.
 */
export function byRuns(read: (run: string) => string[]): (text: string) => string[] {
  const slots = new Array<{ run: number[]; terms: string[] } | undefined>(SLOTS).fill(undefined);
  const usual = new Uint8Array(USUAL_TEXT_BYTES);

  function termsAt(bytes: Uint8Array, start: number, end: number, slot: number): string[] {
    const known = slots[slot];
    if (known?.run.length === end - start) {
      let at = start;
      while (at < end && bytes[at] === known.run[at - start]) at++;
      if (at === end) return known.terms;
    }
    const run = bytes.subarray(start, end);
    const terms = read(decoder.decode(run));
    if (run.length <= LONGEST_REMEMBERED) slots[slot] = { run: [...run], terms };
    return terms;
  }

  return (text) => {
    const mostBytes = 3 * text.length + 1;
    const bytes = mostBytes <= usual.length ? usual : new Uint8Array(mostBytes);
    const { written } = encoder.encodeInto(text, bytes);
    bytes[written] = 0;
    const terms: string[] = [];
    for (let at = 0, start = 0, slot = 0; at <= written; at++) {
      const byte = bytes[at] as number;
      if (IN_RUN[byte] === 1) {
        slot = (slot * 31 + byte) & (SLOTS - 1);
        continue;
      }
      if (at > start) for (const term of termsAt(bytes, start, at, slot)) terms.push(term);
      start = at + 1;
      slot = 0;
    }
    return terms;
  };
}
