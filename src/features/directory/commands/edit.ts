import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { shellWord } from "../../../doors/cli/text.js";
import { start } from "../../../executor/start.js";
import type { RowArguments } from "../../../kernel/capability.js";
import { GrammarError, messageOf, quoted } from "../../../kernel/errors.js";
import { effectOfMethod } from "../../../kernel/row.js";
import { normalKey } from "./rows.js";

type EditContext = Context<{ resume?: string }>;

/**
 * @reference command edit
 * This opens `$VISUAL` or `$EDITOR`. If the row is refused, or changed meanwhile, the failure names a file that keeps
 * your draft. After `STALE`, compare with `grammar show KEY`, and set the draft's `expected_hash` to the new hash.
 */
export function addEdit(program: Command): void {
  program
    .command("edit")
    .description("change a row, or write a new one, in your editor")
    .argument("<key>", "the row's key; a new one starts from a skeleton")
    .option("--resume <file>", "go on with a draft that was not saved")
    .addHelpText(
      "after",
      `
The editor is $VISUAL, or else $EDITOR. If the row is refused, or someone changed it
meanwhile, your text is kept in a file.
${examples("grammar edit STRIPE_BALANCE", "EDITOR='code --wait' grammar edit MY_NEW_ROW")}`,
    )
    .action(action(edit));
}

async function edit(context: EditContext, given: string): Promise<void> {
  const { options, output } = context;
  const key = normalKey(given);
  const { readBytes } = await import("../../../doors/cli/data-file.js");
  if (options.resume !== undefined) {
    await readBytes(options.resume, context.cwd);
    await runEditor(context, options.resume);
    return save(context, key, options.resume).catch(keepDraft(context, key, options.resume));
  }
  const original = await startingText(context, key);
  const folder = await mkdtemp(join(tmpdir(), "grammar-edit-"));
  const file = join(folder, `${key.replace(/\W/g, "_").slice(0, 64)}.yaml`);
  await writeFile(file, original);
  const failure = await runEditor(context, file).catch((error: unknown) => error);
  const isEdited = (await readFile(file, "utf8")) !== original;
  if (isEdited) {
    await (failure ? Promise.reject(failure) : save(context, key, file)).catch(keepDraft(context, key, file));
  }
  await rm(folder, { recursive: true, force: true });
  if (failure) throw failure;
  if (!isEdited) output.result({ ok: true, key, written: "unchanged" }, () => "Nothing was changed.");
}

async function startingText({ client }: Context, key: string): Promise<string> {
  const { portableRow, skeletonOf, yamlOf } = await import("./write-rows.js");
  try {
    const row = await client.call("DIR_GET", { key });
    // Left out, the effect follows the method, so a GET that becomes a POST does not stay `read`.
    const follows = row.type === "http" && row.effect === effectOfMethod(row.target?.split(" ")[0] ?? "");
    return yamlOf({ ...portableRow(row), effect: follows ? undefined : row.effect });
  } catch (error) {
    if (error instanceof GrammarError && error.code === "unknown_key") return skeletonOf(key);
    throw error;
  }
}

async function save({ client, output, cwd }: Context, key: string, file: string): Promise<void> {
  const { readRowsFile } = await import("../../../doors/cli/data-file.js");
  const [first, ...others] = await readRowsFile(file, cwd);
  if (others.length > 0 || String(first?.row.key ?? key).toUpperCase() !== key) {
    throw new GrammarError("invalid_row", `The draft must be one row, with the key ${key}.`, "Correct it.");
  }
  // The server validates the fields, and its errors name the one at fault.
  const answer = await client.call("DIR_PUT", { ...first?.row, key } as RowArguments<"DIR_PUT">);
  output.result(answer, () =>
    [
      `Saved ${key}, with the hash ${answer.hash}.`,
      ...answer.warnings.map((text) => `Warning: ${text}`),
    ].join("\n"),
  );
}

/** Adds to a failure where the typed text is, and how to go on with it. */
const keepDraft =
  ({ commandLine }: Context, key: string, draft: string) =>
  (error: unknown): never => {
    const { code, message, fix, details } =
      error instanceof GrammarError ? error : new GrammarError("internal", messageOf(error), "");
    const step =
      typeof details.current_hash === "string"
        ? `Compare with \`${commandLine("show", key)}\`, and set expected_hash in your draft to current_hash.`
        : fix;
    const resume = `Your text is kept. To go on: ${commandLine("edit", key, "--resume", draft)}`;
    throw new GrammarError(code, message, `${step} ${resume}`.trim(), { ...details, draft });
  };

/** Opens the user's editor on a file and waits. A shell runs it, since the setting may carry options. */
async function runEditor({ env, cwd, stdin }: Context, file: string): Promise<void> {
  const onWindows = process.platform === "win32";
  const editor = env.VISUAL || env.EDITOR || (onWindows ? "notepad" : stdin.isTTY && "vi");
  if (!editor) {
    throw new GrammarError(
      "bad_request",
      "There is no terminal, and no editor is set.",
      "Set EDITOR, or write a file and use `grammar import rows`.",
    );
  }
  const child = start({
    command: { shell: `${editor} ${onWindows ? `"${file}"` : shellWord(file)}` },
    env,
    cwd,
    visible: true,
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
