import type { Command } from "commander";
import { jsonToApprove } from "../../../doors/approval-text.js";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { confirmAsOwner, describeHeldCall } from "../../../doors/cli/confirmation.js";
import { escapeControls } from "../../../doors/cli/output.js";
import { deliverResult, type ResultOptions } from "../../../doors/cli/result.js";
import { addRowCommand } from "../../../doors/cli/row-command.js";
import { numberedCode, table, timeOf } from "../../../doors/cli/text.js";
import { errorOf } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject, type Json, objectOr, stringifyJson, textOf } from "../../../kernel/json.js";
import {
  codeOf,
  labelOfState,
  type ReceiptSummary,
  type ReceiptView,
} from "../../../kernel/ledger/receipt-view.js";
import { checkSignature, publicKeyOf } from "./signatures.js";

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
  /**
   * @reference command receipt list
   * A time is a date, an ISO 8601 time, or an age. A date alone is midnight in UTC, and a time with no zone is local.
   */
  addRowCommand(receipt, "list", {
    row: "RECEIPT_LIST",
    description: "list receipts, newest first",
    options: [
      { argument: "key", flags: "--key <key>" },
      {
        argument: "outcome",
        flags: "--outcome <state>",
        help: "only pending, running, ok, failed, denied, expired or interrupted",
      },
      {
        argument: "actor",
        flags: "--actor <actor>",
        help: "only calls by owner, or by the token with this name or id",
      },
      { argument: "task", flags: "--task <id>" },
      {
        argument: "since",
        flags: "--since <time>",
        help: "at or after this time, or this long ago, such as 2h",
        parse: timeOf,
      },
      { argument: "until", flags: "--until <time>", parse: timeOf },
      {
        argument: "q",
        flags: "--search <text>",
        help: "only calls with this text in their arguments or result",
      },
      { argument: "limit", help: "how many (default: 50)" },
      { argument: "cursor", flags: "--cursor <next>", help: "go on from an earlier page" },
    ],
    examples: [
      "grammar receipt list --key ECHO --limit 5",
      "grammar receipt list --outcome pending",
      "grammar receipt list --since 2h --search invoice",
    ],
    print: ({ receipts }) => table(receipts.map(lineOf)) || "No receipts were found.",
    note({ receipts: { length }, total, next }) {
      if (next === null) return undefined;
      const shown = total === null ? `${length} found so far` : `${length} of ${total}`;
      return `${shown}. For older ones, add --cursor ${next}.`;
    },
  });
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

async function show({ client, output, env, commandLine }: Context, id: string): Promise<void> {
  const receipt = await client.call("RECEIPT_GET", { id });
  const { ok: _ok, args, request, result, ...facts } = receipt;
  const shortened = (value: Json | undefined, whole: string): string => {
    const text = escapeControls(stringifyJson(value, 2));
    return text.length > MOST_SHOWN_CHARS ? `${text.slice(0, MOST_SHOWN_CHARS)}…\nThe rest: ${whole}` : text;
  };
  const payloads = (): string[] => {
    if (receipt.pruned && result === null) return ["The arguments and result have been pruned."];
    const code = codeOf(receipt);
    const { line } = receipt.state === "ok" ? {} : objectOr(result);
    const whole = commandLine("receipt", id, "--json");
    const shownArgs =
      code === undefined
        ? `args: ${shortened(args, whole)}`
        : `code:\n${numberedCode(code, Number(line))}\n\ninput: ${shortened(objectOr(args).input ?? {}, whole)}`;
    if (request === undefined)
      return [shownArgs, `result: ${shortened(result, commandLine("receipt", "read", id))}`];
    // What someone is asked to approve is never cut short.
    const shownRequest = `request: ${jsonToApprove(request)}`;
    if (receipt.state !== "pending") return [shownArgs, shownRequest];
    // Whoever holds a token, or reads through a pipe, may be the agent that made the call.
    if (env.GRAMMAR_TOKEN || !output.stdout.isTTY)
      return [shownArgs, shownRequest, `To wait for its outcome: ${commandLine("receipt", "wait", id)}`];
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

const lineOf = (receipt: ReceiptSummary): string[] => {
  const { id, at, key, actor, actor_name, error } = receipt;
  return [id, at, key, actor_name ?? actor, labelOfState(receipt), error].map(inWords);
};

/** RECEIPT_READ cuts a long result into pages for a model, and a terminal wants all of it. */
async function read(context: Context<ResultOptions>, id: string): Promise<void> {
  const { select } = context.options;
  const pick = select ? (await import("../../../kernel/select.js")).compileSelect(select) : undefined;
  const receipt = await context.client.call("RECEIPT_GET", { id });
  const result = resultOf(receipt);
  await deliverResult(context, { ok: true, receipt: id, result: pick ? pick(result) : result });
}

/** A receipt gives null for a result that it lacks, which must not pass for the call's own. */
function resultOf({ id, state, pruned, result }: ReceiptView): Json {
  const lacking = (why: string, fix: string): GrammarError =>
    new GrammarError("not_found", `${id} has no result to print: ${why}.`, fix, { state });
  if (result === undefined) throw lacking("only its caller and the owner can read it", "Ask one of them.");
  if (result !== null) return result;
  if (state === "pending" || state === "running")
    throw lacking(`it is ${state}`, `Wait for it with \`grammar receipt wait ${id}\`.`);
  if (pruned) throw lacking("it has been pruned", "Look in a backup, or in an export with payloads.");
  if (state !== "ok") throw lacking(`it is ${state}`, `See \`grammar receipt show ${id}\`.`);
  return null;
}

function addReceiptActions(receipt: Command): void {
  const subcommand = (name: string, description: string): Command =>
    receipt
      .command(name)
      .description(description)
      .argument("<id>", "the receipt's id")
      .addHelpText("after", examples(`grammar receipt ${name} inv_…`));
  subcommand("wait", "wait for a pending call, and print its outcome")
    .option("--seconds <count>", "how long at most (default: 45)")
    .option("-o, --output <file>", "save the result, binary or not")
    .action(action(wait));
  /**
   * @reference command receipt approve
   * If the command found the owner key by itself, it asks at the terminal, and is refused without one. Give a script
   * `TERMINAL_KEY` or `GRAMMAR_TOKEN`. It fails if the call does.
   */
  subcommand("approve", "run a pending call, showing its request and its outcome").action(action(approve));
  addRowCommand(receipt, "deny", {
    row: "RECEIPT_DENY",
    description: "refuse a pending call",
    operands: [{ argument: "id", help: "the receipt's id" }],
    options: ["reason"],
    examples: ["grammar receipt deny inv_…"],
    print: ({ id, key }) => `Denied ${id}: ${key} will not run.`,
  });
  subcommand("replay", "really make a call again, and say what changed")
    .option("--as-owner", "use the owner's reach and accounts, and not the first caller's")
    .option("-o, --output <file>", "save the result, binary or not")
    .action(action(replay));
  subcommand("verify", "fetch the server's signed word for a call, and check the signature")
    .option("--public-key <hex>", "the key that must have signed it", publicKeyOf)
    .action(action(verify));
}

async function wait(context: Context<ResultOptions & { seconds?: string }>, id: string): Promise<void> {
  const { client, output, options } = context;
  const outcome = await output.during(
    `Waiting for ${id}`,
    client.call("RECEIPT_WAIT", { receipt: id, seconds: options.seconds }),
  );
  const { key, state, failure, expires_at, result = null } = outcome;
  if (failure) throw errorOf(failure);
  if (state === "pending" || state === "running")
    throw new GrammarError("approval_required", `${key} is still ${state}.`, "Wait again.", {
      receipt: id,
      state,
      expires_at,
    });
  if (state !== "ok")
    throw new GrammarError(
      "denied",
      `${key} did not succeed: its state is ${state}.`,
      "Ask the owner, who can read the cause.",
      { receipt: id, state },
    );
  await deliverResult(context, { ...outcome, receipt: id, result });
}

async function approve(context: Context, id: string): Promise<void> {
  const { client, output, commandLine } = context;
  const { key, state, request } = await client.call("RECEIPT_GET", { id });
  if (state === "pending" && !(await confirmAsOwner(context, id, "")) && !output.json)
    output.note(await describeHeldCall(context, id));
  const decision = await output.during(`Calling ${key}`, client.call("RECEIPT_APPROVE", { id }));
  // One who may only decide another's call cannot read its result, and may no longer see its receipt at all.
  const { result } = await client.call("RECEIPT_GET", { id }).catch((error: unknown) => {
    if (error instanceof GrammarError && error.code === "not_found") return { result: undefined };
    throw error;
  });
  if (decision.failure) {
    throw new GrammarError(
      decision.failure.error,
      `${key} was approved, but did not succeed: ${decision.failure.message}`,
      `It cannot be approved again. The whole failure is in \`${commandLine("receipt", "show", id)}\`.`,
      { receipt: id, state: decision.state, ran: isJsonObject(result) ? result.ran : undefined },
    );
  }
  const answer = { ...decision, ok: true as const, receipt: id, request };
  if (result !== undefined) await deliverResult(context, { ...answer, result });
  else if (output.json) output.printJson(answer);
  if (!output.json) output.note(`${key} ran, and ${id} is ${decision.state}.`);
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
  const answer = await client.call("RECEIPT_VERIFY", { id });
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
  const { key, at, state, preview, seq, entry_hash, public_key } = statement;
  const facts = Object.entries({ id, key, at, state, preview, seq, entry_hash, public_key })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => [name, String(value)]);
  const verdict = options.publicKey
    ? "The signature is valid, and made by the key that you named."
    : "The signature is valid. To check whose it is, add --public-key with the key from a checkpoint that you trust.";
  output.result(answer, () => `${table(facts)}\n\n${verdict}`);
}
