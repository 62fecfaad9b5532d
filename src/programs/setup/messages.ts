import { shellWord } from "../../doors/cli/text.js";
import type { Obstacle } from "./find.js";
import type { PlannedServer } from "./naming.js";

/** A file's text on one line, so that it cannot pass for our own words. */
export const oneLine = (text: string): string =>
  text.replace(/\p{Cc}/gu, (char) => JSON.stringify(char).slice(1, -1));

/** What is started or reached, with vault names where the secrets were. */
export function describeServer({ server, auth, secrets }: PlannedServer): string[] {
  const pairs = (texts: Record<string, string> = {}, joint: string): string[] =>
    Object.entries(texts).map(([name, text]) => name + joint + shellWord(text));
  const words =
    "url" in server
      ? [server.url, ...pairs(server.headers, ": "), ...(auth ? [`(auth ${auth})`] : [])]
      : [
          ...pairs(server.env, "="),
          ...[server.command, ...(server.args ?? [])].map(shellWord),
          ...(server.cwd ? [`(in ${server.cwd})`] : []),
        ];
  const named = secrets.map(
    ({ name, isHeld, value }) =>
      `${name} (${isHeld ? "there already" : value === undefined ? "not set" : "new"})`,
  );
  return [words.join(" "), ...(named.length > 0 ? [`vault: ${named.join(", ")}`] : [])].map(oneLine);
}

export function describeObstacle(lead: string, { reason, fix, last_output }: Obstacle): string[] {
  return [
    `${oneLine(lead)}: ${reason}`,
    ...(last_output?.trim()
      ? [
          "  Its last output:",
          ...last_output
            .trim()
            .split("\n")
            .slice(-12)
            .map((line) => `    ${line}`),
        ]
      : []),
    ...(fix ? [`  Next: ${fix}`] : []),
  ];
}

export const canAsk = (): boolean => Boolean(process.stdin.isTTY && process.stderr.isTTY);
