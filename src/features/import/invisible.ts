import { isJsonObject, type Json } from "../../kernel/json.js";

/** England, Scotland and Wales, the only emoji that are spelled with tag characters. */
const FLAG =
  /\u{1f3f4}\u{e0067}\u{e0062}(?:\u{e0065}\u{e006e}\u{e0067}|\u{e0073}\u{e0063}\u{e0074}|\u{e0077}\u{e006c}\u{e0073})\u{e007f}/u;
const FLAG_OR_RUN = new RegExp(`(${FLAG.source})|\\p{Default_Ignorable_Code_Point}+`, "gu");
const TAG = /[\u{e0000}-\u{e007f}]/u;
/** Emoji and some scripts need a joiner, a selector or both. A longer run can spell a message. */
const LONGEST_RUN = 2;

/** Drops what a model would read and a person would not see. */
export const visibleText = (text: string): string =>
  text.replace(FLAG_OR_RUN, (run, flag) =>
    flag || (!TAG.test(run) && [...run].length <= LONGEST_RUN) ? run : "",
  );

export function visibleJson(value: Json): Json {
  if (typeof value === "string") return visibleText(value);
  if (Array.isArray(value)) return value.map(visibleJson);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [visibleText(name), item && visibleJson(item)]),
  );
}
