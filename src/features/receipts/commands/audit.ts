import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { addRowCommand } from "../../../doors/cli/row-command.js";
import { counted, timeOf } from "../../../doors/cli/text.js";
import type { RowArguments } from "../../../kernel/capability.js";
import { exportChain } from "./audit-export.js";
import type { VerifyOptions } from "./audit-verify.js";
import { publicKeyOf } from "./signatures.js";

export function addAudit(program: Command): void {
  const audit = program
    .command("audit")
    .description("sign, export and verify the chain of everything done")
    .addHelpText(
      "after",
      examples(
        "grammar audit checkpoint > checkpoint.json",
        "grammar audit export --output audit.jsonl",
        "grammar audit verify audit.jsonl --checkpoint checkpoint.json",
      ),
    );
  addRowCommand(audit, "checkpoint", {
    row: "AUDIT_CHECKPOINT",
    description: "print the chain's head, signed, to keep somewhere else",
    examples: ["grammar audit checkpoint > checkpoint.json"],
    print: ({ checkpoint }) => JSON.stringify(checkpoint),
    note: () => "Keep this where whoever can write to the server's database cannot change it.",
  });
  audit
    .command("export")
    .description("print the chain as JSON Lines")
    .option("--payloads", "with calls' arguments and results, each after its entry")
    .option("-o, --output <file>", "save it")
    .addHelpText(
      "after",
      examples(
        "grammar audit export --output audit.jsonl",
        "grammar audit export --payloads | gzip > audit.jsonl.gz",
      ),
    )
    .action(action(exportChain));
  /**
   * @reference command audit verify
   * A file may be UTF-8 or UTF-16, and is read a line at a time. The first fault exits with status 1, and gives a
   * `kind` and a `seq`:
   *
   * | `kind` | Meaning |
   * |---|---|
   * | `edited` | The entry or its payload does not match its hash, or the next entry does not link to it. In that case either may have changed |
   * | `removed` | The entry is missing, and later ones are there |
   * | `reordered` | An entry or payload is moved or repeated |
   * | `truncated` | The chain is empty, or ends before the checkpoint or within a line |
   * | `rewritten` | Every link holds, but the checkpoint's entry has another hash |
   * | `forged` | The checkpoint does not match its signature or `--public-key`. There is no `seq` |
   */
  audit
    .command("verify")
    .description("check the chain, and name the first fault")
    .argument("[file]", "an export, or - for standard input (default: the server's own chain)")
    .option("--checkpoint <file>", "an earlier checkpoint, which shows a cut tail or a rewritten chain")
    .option("--public-key <hex>", "the key that must have signed the checkpoint", publicKeyOf)
    .option("--payloads", "check the server's payloads too; a file's always are")
    .addHelpText(
      "after",
      `
A file needs no server, key or data folder.
${examples("grammar audit verify --checkpoint checkpoint.json", "gunzip < audit.jsonl.gz | grammar audit verify -")}`,
    )
    .action(action(verify));
  audit
    .command("correct")
    .description("append a note that supersedes an entry, which stays as it is")
    .argument("<seq>", "the earlier entry's seq")
    .argument("<note...>", "what is true instead")
    .addHelpText(
      "after",
      examples("grammar audit correct 41 'The bank shows that this payment went through.'"),
    )
    .action(action(correct));
  addRowCommand(audit, "prune", {
    row: "AUDIT_PRUNE",
    description: "delete old calls' arguments and results for good; the chain still verifies",
    options: [
      {
        argument: "before",
        flags: "--before <time>",
        help: "a date or time, or this long ago, such as 90d",
        parse: timeOf,
        required: true,
      },
    ],
    examples: ["grammar audit prune --before 2026-01-01", "grammar audit prune --before 90d"],
    progress: "Pruning",
    print: ({ pruned }, { before }) =>
      `Pruned ${counted(pruned, "payload")} from before ${before}. Their entries stay.`,
  });
}

async function verify(context: Context<VerifyOptions>, file: string | undefined): Promise<void> {
  const { verifyChain } = await import("./audit-verify.js");
  await verifyChain(context, file);
}

async function correct({ client, output }: Context, seq: string, words: string[]): Promise<void> {
  const answer = await client.dispatch({
    key: "AUDIT_CORRECT",
    args: { supersedes: seq, note: words.join(" ") } satisfies RowArguments<"AUDIT_CORRECT">,
  });
  output.result(answer, () => `Entry ${seq} is superseded by the correction in ${answer.receipt}.`);
}
