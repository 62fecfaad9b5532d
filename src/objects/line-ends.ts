const BYTE_ORDER_MARK = "\uFEFF";

export const toCrlf = (text: string): string => text.replace(/\r?\n/g, "\r\n");

export const toLf = (text: string): string => text.replaceAll("\r\n", "\n");

export const isAllCrlf = (text: string): boolean => text.includes("\r\n") && !/(?<!\r)\n/.test(text);

/** Puts back the carriage returns and byte-order mark of `before`, which a model cannot see and so drops. */
export function inStyleOf(before: string, after: string): string {
  const text = isAllCrlf(before) ? toCrlf(after) : after;
  const lostMark = before.startsWith(BYTE_ORDER_MARK) && text !== "" && !text.startsWith(BYTE_ORDER_MARK);
  return lostMark ? BYTE_ORDER_MARK + text : text;
}
