import { type Json, stringifyJson } from "../kernel/json.js";

const UNSEEN = /(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** A model reads characters that a browser or a terminal would not draw, so whoever approves must see them too. */
export const textToApprove = (text: string): string =>
  text.replace(UNSEEN, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);

export const jsonToApprove = (value: Json): string => textToApprove(stringifyJson(value, 2));
