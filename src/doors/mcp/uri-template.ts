export const LONGEST_URI = 16_384;

/**
 * Whether a URI could come from an RFC 6570 template. It keeps every place that the parts so far can end at. The
 * SDK's matcher backtracks, so a caller's URI could hold the thread for minutes.
 */
export function fitsTemplate(template: string, uri: string): boolean {
  if (template === uri) return true;
  let ends = uri.length > LONGEST_URI ? [] : [0];
  for (const [, expression, literal = ""] of template.matchAll(/\{([^{}]*)\}|([^{]+|\{)/g)) {
    if (ends.length === 0) return false;
    ends =
      expression === undefined ? afterLiteral(literal, uri, ends) : afterExpression(expression, uri, ends);
  }
  return ends.includes(uri.length);
}

function afterLiteral(literal: string, uri: string, starts: number[]): number[] {
  const encoded = literal.toWellFormed().replace(/[^!-~]+/g, encodeURIComponent);
  return [...new Set([literal, encoded])].flatMap((text) =>
    starts.filter((start) => uri.startsWith(text, start)).map((start) => start + text.length),
  );
}

function afterExpression(expression: string, uri: string, starts: number[]): number[] {
  const prefix = /^[./;?&#]/.exec(expression)?.[0] ?? "";
  const crossesSlashes = /^[+#?&]|^\/.*[*,]/.test(expression);
  const valueStarts = new Set(afterLiteral(prefix, uri, starts));
  const ends: number[] = [];
  for (let at = 0, isInValue = false; at < uri.length; at++) {
    isInValue = (isInValue || valueStarts.has(at)) && (crossesSlashes || uri[at] !== "/");
    if (isInValue) ends.push(at + 1);
  }
  return ends;
}
