import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { escapeControls } from "../../../doors/cli/output.js";
import { deliverResult, type ResultOptions } from "../../../doors/cli/result.js";
import { table } from "../../../doors/cli/text.js";
import { timeOf } from "../../../doors/cli/times.js";
import { type Json, stringifyJson, textOf } from "../../../kernel/json.js";
import { addReceiptActions, type Receipt, receiptPath } from "./receipt-actions.js";

type Summary = Record<"id" | "at" | "key" | "actor" | "state" | "error", string | null> & { preview?: true };
type ListOptions = Partial<
  Record<"key" | "outcome" | "actor" | "task" | "since" | "until" | "search" | "limit" | "cursor", string>
>;

const MOST_SHOWN_CHARS = 4000;

export function addReceipt(program: Command): void {
  const receipt = program
    .command("receipt")
    .description("read, approve, replay and verify the records of calls")
    .addHelpText(
      "after",
      examples("grammar receipt list", "grammar receipt inv_…   # short for receipt show"),
    );
  receipt
    .command("show", { isDefault: true })
    .description("show who called what, and how it ended")
    .argument("<id>", "the receipt's id")
    .addHelpText("after", examples("grammar receipt show inv_…"))
    .action(action(show));
  receipt
    .command("list")
    .description("list receipts, newest first")
    .option("--key <key>", "only calls of this row")
    .option("--outcome <state>", "only pending, running, ok, failed, denied, expired or interrupted")
    .option("--actor <actor>", "only calls by owner, or by this token's id")
    .option("--task <id>", "only calls made for this task")
    .option("--since <time>", "at or after this time, or this long ago, such as 2h", timeOf)
    .option("--until <time>", "before this time", timeOf)
    .option("--search <text>", "only calls with this text in their arguments or result")
    .option("--limit <count>", "how many (default: 50)")
    .option("--cursor <next>", "go on from an earlier page")
    .addHelpText(
      "after",
      examples(
        "grammar receipt list --key ECHO --limit 5",
        "grammar receipt list --outcome pending",
        "grammar receipt list --since 2h --search invoice",
      ),
    )
    .action(action(list));
  receipt
    .command("read")
    .description("print a call's whole result, without running it again")
    .argument("<id>", "the receipt's id")
    .option("--select <jmespath>", "print only this part")
    .option("-o, --output <file>", "save it, binary or not")
    .addHelpText("after", examples("grammar receipt read inv_… --select 'items[0]'"))
    .action(action(read));
  addReceiptActions(receipt);
}

async function show({ client, output, commandLine }: Context, id: string): Promise<void> {
  const receipt = await client.get<Receipt>(receiptPath(id));
  const { ok: _ok, args, request, result, ...facts } = receipt;
  const shortened = (value: Json, whole: string): string => {
    const text = escapeControls(stringifyJson(value, 2));
    return text.length > MOST_SHOWN_CHARS ? `${text.slice(0, MOST_SHOWN_CHARS)}…\nThe rest: ${whole}` : text;
  };
  const payloads = (): string[] => {
    if (receipt.pruned && result === null) return ["The arguments and result have been pruned."];
    const shownArgs = `args: ${shortened(args, commandLine("receipt", id, "--json"))}`;
    if (request === undefined)
      return [shownArgs, `result: ${shortened(result, commandLine("receipt", "read", id))}`];
    // What someone is asked to approve is never cut short.
    const shownRequest = `request: ${escapeControls(stringifyJson(request, 2))}`;
    if (receipt.state !== "pending") return [shownArgs, shownRequest];
    const [approve, deny] = ["approve", "deny"].map((decision) => commandLine("receipt", decision, id));
    return [shownArgs, shownRequest, `To run it: ${approve}\nTo refuse it: ${deny}`];
  };
  output.result(receipt, () =>
    [
      table(
        Object.entries(facts).flatMap(([name, value]) => (inWords(value) ? [[name, inWords(value)]] : [])),
      ),
      ...payloads(),
    ].join("\n\n"),
  );
}

const inWords = (value: Json | undefined): string => [value ?? []].flat().map(textOf).join(", ");

async function list({ client, output, options }: Context<ListOptions>): Promise<void> {
  const { key, outcome, actor, task, since, until, search, limit, cursor } = options;
  const page = await client.get<{ receipts: Summary[]; total: number | null; next: number | null }>(
    "/api/receipts",
    { key, outcome, actor, task, since, until, q: search, limit, cursor },
  );
  const lines = page.receipts.map(({ id, at, key, actor, state, preview, error }) =>
    [id, at, key, actor, preview && state === "ok" ? "preview" : state, error].map(inWords),
  );
  output.result(page, () => table(lines) || "No receipts were found.");
  if (!output.json && page.next !== null) {
    const shown = page.total === null ? `${lines.length} found so far` : `${lines.length} of ${page.total}`;
    output.note(`${shown}. For older ones, add --cursor ${page.next}.`);
  }
}

/** RECEIPT_READ cuts a long result into pages for a model, and a terminal wants all of it. */
async function read(context: Context<ResultOptions>, id: string): Promise<void> {
  const { select } = context.options;
  const pick = select ? (await import("../../../kernel/select.js")).compileSelect(select) : undefined;
  const { result } = await context.client.get<Receipt>(receiptPath(id));
  await deliverResult(context, { ok: true, receipt: id, result: pick ? pick(result) : result });
}
