import { once } from "node:events";
import { text } from "node:stream/consumers";
import { type PipedProcess, start } from "../../executor/start.js";
import { errorOf, type Failure } from "../../kernel/answer.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { parseStored } from "../../kernel/json.js";

/** Runs one of the system's own programs. `output` is its standard output if it succeeded, and otherwise why not. */
export async function tryTool(argv: string[], env = process.env): Promise<{ ok: boolean; output: string }> {
  const child = start({
    command: { argv },
    env,
    cwd: "/",
    stdio: ["ignore", "pipe", "pipe"],
  }) as PipedProcess;
  try {
    const [[code], out, err] = await Promise.all([
      once(child, "exit"),
      text(child.stdout),
      text(child.stderr),
    ]);
    return { ok: code === 0, output: (code === 0 ? out : err || out).trim() };
  } catch (error) {
    return { ok: false, output: messageOf(error) };
  }
}

export async function runTool(argv: string[], env = process.env): Promise<string> {
  const { ok, output } = await tryTool(argv, env);
  if (ok) return output;
  throw new GrammarError(
    "unavailable",
    `\`${argv.join(" ")}\` failed: ${output}`,
    "Mend that, and run this command again.",
  );
}

/** The failure that one of our commands printed under --json, or else what it said. */
export function failureIn(output: string): GrammarError {
  const line = output.split("\n").find((line) => line.startsWith('{"ok":false'));
  return line
    ? errorOf(parseStored<Failure>(line))
    : new GrammarError(
        "unavailable",
        `Root's part did not finish. ${output}`.trim(),
        "Check that this account may use sudo, and run the command again.",
      );
}
