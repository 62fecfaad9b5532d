import { type Json, stringifyJson } from "../json.js";

export const shellQuoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/** A dispatch call that runs as pasted in bash and zsh. With no address, it reads `$GRAMMAR_URL`. */
export function curlCommand(call: Json, baseUrl?: string): string {
  const address = baseUrl ? shellQuoted(`${baseUrl}/api/dispatch`) : '"$GRAMMAR_URL/api/dispatch"';
  // A terminal acts on control and formatting characters as they are pasted, so they go as JSON escapes.
  const data = stringifyJson(call).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (char) =>
    char.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
  return (
    `curl -sS -X POST ${address} -H 'content-type: application/json' ` +
    `-H "x-terminal-key: $TERMINAL_KEY" --data ${shellQuoted(data)}`
  );
}
