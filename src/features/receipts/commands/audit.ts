import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { counted } from "../../../doors/cli/text.js";
import { timeOf } from "../../../doors/cli/times.js";
import type { Checkpoint } from "../../../kernel/ledger/verify.js";
import { exportChain } from "./audit/export.js";
import { publicKeyOf } from "./audit/signatures.js";
import type { VerifyOptions } from "./audit/verify.js";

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
  audit
    .command("checkpoint")
    .description("print the chain's head, signed, to keep somewhere else")
    .addHelpText("after", examples("grammar audit checkpoint > checkpoint.json"))
    .action(action(checkpoint));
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
  audit
    .command("prune")
    .description("delete old calls' arguments and results for good; the chain still verifies")
    .requiredOption("--before <time>", "a date or time, or this long ago, such as 90d", timeOf)
    .addHelpText(
      "after",
      examples("grammar audit prune --before 2026-01-01", "grammar audit prune --before 90d"),
    )
    .action(action(prune));
}

async function checkpoint({ client, output }: Context): Promise<void> {
  const answer = await client.get<{ checkpoint: Checkpoint }>("/api/work/audit/checkpoint");
  output.result(answer, () => JSON.stringify(answer.checkpoint));
  if (!output.json)
    output.note("Keep this where whoever can write to the server's database cannot change it.");
}

async function verify(context: Context<VerifyOptions>, file: string | undefined): Promise<void> {
  const { verifyChain } = await import("./audit/verify.js");
  await verifyChain(context, file);
}

async function correct({ client, output }: Context, seq: string, words: string[]): Promise<void> {
  const answer = await client.dispatch({
    key: "AUDIT_CORRECT",
    args: { supersedes: seq, note: words.join(" ") },
  });
  output.result(answer, () => `Entry ${seq} is superseded by the correction in ${answer.receipt}.`);
}

async function prune({ client, output, options: { before } }: Context<{ before: string }>): Promise<void> {
  const answer = await output.during(
    "Pruning",
    client.request<{ pruned: number }>("POST", "/api/work/audit/prune", { before }),
  );
  output.result(
    answer,
    () => `Pruned ${counted(answer.pruned, "payload")} from before ${before}. Their entries stay.`,
  );
}
