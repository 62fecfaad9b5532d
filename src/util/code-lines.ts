const UNSEEN = /(?![\t\n])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;
const ENDS_A_COMMENT = "\r\u2028\u2029";

/**
 * A script's lines for a person who vouches for it, with what would not be drawn spelt out. A line breaks within itself
 * wherever JavaScript ends one, so that code cannot pass for the rest of a `//` comment.
 */
export const linesOfCode = (code: string): string[] =>
  code
    .replace(/\r?\n$/, "")
    .split(/\r?\n/)
    .map((line) =>
      line.replace(
        UNSEEN,
        (char) => `\\u{${char.codePointAt(0)?.toString(16)}}${ENDS_A_COMMENT.includes(char) ? "\n" : ""}`,
      ),
    );
