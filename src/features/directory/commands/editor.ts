import { spawn } from "node:child_process";
import { once } from "node:events";
import { shellWord } from "../../../doors/cli/text.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";

/** Opens the user's editor on a file and waits. A shell runs it, since the setting may carry options. */
export async function runEditor(file: string): Promise<void> {
  const onWindows = process.platform === "win32";
  const editor =
    process.env.VISUAL || process.env.EDITOR || (onWindows ? "notepad" : process.stdin.isTTY && "vi");
  if (!editor) {
    throw new GrammarError(
      "bad_request",
      "There is no terminal, and no editor is set.",
      "Set EDITOR, or write a file and use `grammar import rows`.",
    );
  }
  const child = spawn(`${editor} ${onWindows ? `"${file}"` : shellWord(file)}`, {
    shell: true,
    stdio: "inherit",
  });
  const [status, signal] = await once(child, "exit");
  if (status === 0) return;
  throw new GrammarError(
    "cancelled",
    `The editor ${quoted(editor)} ended with ${signal ?? `status ${status}`}, so nothing was saved.`,
    "Check VISUAL and EDITOR.",
  );
}
