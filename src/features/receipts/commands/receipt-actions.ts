import type { Command } from "commander";
import { segment } from "../../../client/client.js";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { escapeControls } from "../../../doors/cli/output.js";
import { deliverResult, type ResultOptions } from "../../../doors/cli/result.js";
import { table } from "../../../doors/cli/text.js";
import type { ErrorCode } from "../../../kernel/errors.js";
import { GrammarError } from "../../../kernel/errors.js";
import { type Json, type JsonObject, stringifyJson } from "../../../kernel/json.js";
import type { Signed } from "../../../kernel/ledger/signer.js";
import { checkSignature, publicKeyOf } from "./audit/signatures.js";

export type Receipt = JsonObject & { args: Json; result: Json };
type Decision = { id: string; key: string; state: string; failure?: { error: ErrorCode; message: string } };

export const receiptPath = (id: string): string => `/api/receipts/${segment(id)}`;

export function addReceiptActions(receipt: Command): void {
  const subcommand = (name: string, description: string): Command =>
    receipt
      .command(name)
      .description(description)
      .argument("<id>", "the receipt's id")
      .addHelpText("after", examples(`grammar receipt ${name} inv_…`));
  subcommand("approve", "run a pending call, showing its request and its outcome").action(action(approve));
  subcommand("deny", "refuse a pending call")
    .option("--reason <text>", "what to tell the caller")
    .action(action(deny));
  subcommand("replay", "really make a call again, and say what changed")
    .option("--as-owner", "use the owner's reach and accounts, and not the first caller's")
    .option("-o, --output <file>", "save the result, binary or not")
    .action(action(replay));
  subcommand("verify", "fetch the server's signed word for a call, and check the signature")
    .option("--public-key <hex>", "the key that must have signed it", publicKeyOf)
    .action(action(verify));
}

async function approve(context: Context, id: string): Promise<void> {
  const { client, output, commandLine } = context;
  const { key, actor, state, request } = await client.get<Receipt>(receiptPath(id));
  if (state === "pending" && !output.json) {
    output.note(`Approving ${key} for ${actor}:\n${escapeControls(stringifyJson(request, 2))}`);
  }
  const decision = await output.during(
    `Calling ${key}`,
    client.request<Decision>("POST", `${receiptPath(id)}/approve`),
  );
  const { result } = await client.get<Receipt>(receiptPath(id));
  if (decision.failure) {
    throw new GrammarError(
      decision.failure.error,
      `${key} was approved, but did not succeed: ${decision.failure.message}`,
      `It cannot be approved again. The whole failure is in \`${commandLine("receipt", "show", id)}\`.`,
      { receipt: id, state: decision.state, ran: (result as JsonObject | null)?.ran },
    );
  }
  const answer = { ...decision, ok: true as const, receipt: id, request, result };
  await deliverResult(context, answer);
  if (!output.json) output.note(`${key} ran, and ${id} is ${decision.state}.`);
}

async function deny({ client, output, options }: Context<{ reason?: string }>, id: string): Promise<void> {
  const decision = await client.request<Decision>("POST", `${receiptPath(id)}/deny`, {
    reason: options.reason,
  });
  output.result(decision, () => `Denied ${id}: ${decision.key} will not run.`);
}

async function replay(context: Context<ResultOptions & { asOwner?: boolean }>, id: string): Promise<void> {
  const { client, output } = context;
  const answer = await output.during(
    `Replaying ${id}`,
    client.dispatch({ key: "RECEIPT_REPLAY", args: { id, as_owner: context.options.asOwner } }),
  );
  await deliverResult(context, answer);
  if (output.json) return;
  const [row, result] = [answer.row_changed, answer.result_changed].map((changed) =>
    changed ? "has changed" : "is the same",
  );
  output.note(`receipt ${answer.receipt}, ${answer.ms} ms. The row ${row}, and the result ${result}.`);
}

async function verify(
  { client, output, options }: Context<{ publicKey?: string }>,
  id: string,
): Promise<void> {
  const answer = await client.get<Signed<JsonObject>>(`${receiptPath(id)}/verify`);
  const { ok: _ok, ...statement } = answer;
  await checkSignature(statement, "receipt", options.publicKey);
  if (statement.id !== id) {
    throw new GrammarError(
      "invalid",
      `The server signed for another receipt than ${id}.`,
      "Do not rely on this answer.",
      { kind: "forged" },
    );
  }
  const facts = ["id", "key", "at", "state", "preview", "seq", "entry_hash", "public_key"]
    .filter((name) => name in statement)
    .map((name) => [name, String(statement[name])]);
  const verdict = options.publicKey
    ? "The signature is valid, and made by the key that you named."
    : "The signature is valid. To check whose it is, add --public-key with the key from a checkpoint that you trust.";
  output.result(answer, () => `${table(facts)}\n\n${verdict}`);
}
