import type { Command } from "commander";
import { type Json, type JsonObject, stringifyJson, textOf } from "../../core/json.js";
import { segment } from "../client.js";
import { action, type Context, examples } from "../command.js";
import { deliverResult, type ResultOptions } from "../result.js";
import { table } from "../text.js";

type Receipt = JsonObject & { args: Json; result: Json };
type Summary = Record<"id" | "at" | "key" | "actor" | "state" | "error", string | null>;
type ListOptions = { key?: string; limit?: string; cursor?: string };

const MOST_SHOWN_CHARS = 4000;

export function addReceipt(program: Command): void {
  const receipt = program
    .command("receipt")
    .description("look at the records of calls")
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
    .option("--limit <count>", "how many (default: 50)")
    .option("--cursor <next>", "go on from an earlier page")
    .addHelpText("after", examples("grammar receipt list --key ECHO --limit 5"))
    .action(action(list));
  receipt
    .command("read")
    .description("print a call's whole result, without running it again")
    .argument("<id>", "the receipt's id")
    .option("--select <jmespath>", "print only this part")
    .option("-o, --output <file>", "save it, binary or not")
    .addHelpText("after", examples("grammar receipt read inv_… --select 'items[0]'"))
    .action(action(read));
}

const pathOf = (id: string): string => `/api/receipts/${segment(id)}`;

async function show({ client, output, commandLine }: Context, id: string): Promise<void> {
  const receipt = await client.get<Receipt>(pathOf(id));
  const { ok: _ok, args, result, ...facts } = receipt;
  const shortened = (value: Json, whole: string): string => {
    const text = stringifyJson(value, 2);
    return text.length > MOST_SHOWN_CHARS ? `${text.slice(0, MOST_SHOWN_CHARS)}…\nThe rest: ${whole}` : text;
  };
  output.result(receipt, () =>
    [
      table(
        Object.entries(facts).flatMap(([name, value]) => (inWords(value) ? [[name, inWords(value)]] : [])),
      ),
      `args: ${shortened(args, commandLine("receipt", id, "--json"))}`,
      `result: ${shortened(result, commandLine("receipt", "read", id))}`,
    ].join("\n\n"),
  );
}

const inWords = (value: Json | undefined): string => [value ?? []].flat().map(textOf).join(", ");

async function list({ client, output, options }: Context<ListOptions>): Promise<void> {
  const { key, limit, cursor } = options;
  const page = await client.get<{ receipts: Summary[]; total: number; next: number | null }>(
    "/api/receipts",
    {
      key,
      limit,
      cursor,
    },
  );
  const lines = page.receipts.map(({ id, at, key, actor, state, error }) =>
    [id, at, key, actor, state, error].map(inWords),
  );
  output.result(page, () => table(lines) || "There are no receipts.");
  if (!output.json && page.next !== null) {
    output.note(`${lines.length} of ${page.total}. For older ones, add --cursor ${page.next}.`);
  }
}

/** RECEIPT_READ cuts a long result into pages for a model, and a terminal wants all of it. */
async function read(context: Context<ResultOptions>, id: string): Promise<void> {
  const { select } = context.options;
  const pick = select ? (await import("../../core/select.js")).compileSelect(select) : undefined;
  const { result } = await context.client.get<Receipt>(pathOf(id));
  await deliverResult(context, { ok: true, receipt: id, result: pick ? pick(result) : result });
}
