import type { Command } from "commander";
import { action, type Context, examples, repeated } from "../../../doors/cli/command.js";
import { asGiven, namedValues } from "../../../doors/cli/pairs.js";
import { addRowCommand } from "../../../doors/cli/row-command.js";
import { secondsOf, table } from "../../../doors/cli/text.js";
import type { StorageUse } from "../../../kernel/authority/allowances.js";
import { scopeText } from "../../../kernel/authority/presets.js";
import type { TokenView } from "../../../kernel/authority/token.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { textOf } from "../../../kernel/json.js";
import { BYTES_IN, sizeText } from "../../../util/wording.js";
import { addSignInCommands } from "./sign-in.js";

type MintOptions = { scope?: string[]; approve?: string[]; vault?: string[]; ttl?: number } & Partial<
  Record<"uses" | "name" | "rate" | "allowance", string>
>;

/** The owner's own credential has an id and nothing else. */
type Credential = Partial<TokenView & StorageUse>;

const APPROVE_HELP = "which calls wait for the owner: write, destructive, or scope terms";

type EditOptions = { scope?: string[]; add?: string[]; approve?: string[] } & Partial<
  Record<"ttl" | "uses" | "name" | "rate" | "allowance", string>
>;

export function addToken(program: Command): void {
  const token = program
    .command("token")
    .description("hand out narrow credentials, and take them back")
    .addHelpText("after", examples("grammar token mint read --ttl 1h", "grammar token list"));
  /**
   * @reference command token mint
   * Standard output is the token alone. Commands use a token that is in `GRAMMAR_TOKEN`.
   */
  token
    .command("mint")
    .description("make a token, and print it this once")
    .argument(
      "[scope...]",
      "viewer, member, approver, read, act, row:KEY, rows:A,B, pfx:X_, provider:x, ontology:x, article:slug, decide:TERM or except:TERM",
    )
    .option("--scope <scope>", "the same, as an option", repeated)
    .option(
      "--ttl <time>",
      "how long it lasts: seconds, or such as 30m, 1h, 7d (default: for ever)",
      secondsOf,
    )
    .option("--uses <count>", "how many calls it may make")
    .option("--name <label>", "a label for lists")
    .option("--approve <terms>", APPROVE_HELP, repeated)
    .option("--rate <count>", "calls a minute")
    .option("--allowance <size>", "how much it may store in a day, such as 50MB or 5GB")
    .option("--vault <name=other>", "use the secret OTHER wherever a row names NAME", repeated)
    .addHelpText(
      "after",
      `
Standard output is the token alone.
${examples(
  "export GRAMMAR_TOKEN=$(grammar token mint read --ttl 1h)",
  "grammar token mint provider:github row:ECHO --approve write --name reviewer",
  "grammar token mint provider:github --vault GITHUB_TOKEN=GITHUB_TOKEN_BOT",
)}`,
    )
    .action(action(mint));
  token
    .command("edit")
    .description("change a token's name, scope or limits, and keep its secret")
    .argument("<id>", "its id, which starts tok_, or its name")
    .argument("[scope...]", "its whole new scope")
    .option("--scope <scope>", "the same, as an option", repeated)
    .option("--add <terms>", "add these to its scope, and keep what that reaches and denies", repeated)
    .option("--name <label>", "a label for lists")
    .option("--approve <terms>", `${APPROVE_HELP}; or none`, repeated)
    .option("--ttl <time>", "how long it lasts from now, or none")
    .option("--uses <count>", "how many more calls it may make, or none for no limit")
    .option("--rate <count>", "calls a minute, or none")
    .option("--allowance <size>", "how much it may store in a day, such as 5GB, or default")
    .addHelpText(
      "after",
      examples(
        "grammar token edit reviewer provider:github except:row:GITHUB_REPOS_DELETE",
        "grammar token edit tok_… --approve pfx:SLACK_ --ttl none",
      ),
    )
    .action(action(edit));
  addSignInCommands(token);
  addRowCommand(token, "list", {
    row: "TOKEN_LIST",
    description: "list tokens, newest first",
    options: [
      { argument: "limit", help: "how many (default: 100)" },
      { argument: "cursor", flags: "--cursor <next>", help: "go on from an earlier page" },
    ],
    examples: ["grammar token list"],
    print: ({ tokens }) => (tokens.length > 0 ? tableOf(tokens) : "There are no tokens."),
    note: ({ tokens, total, next }) =>
      next === null ? undefined : `${tokens.length} of ${total}. For older ones, add --cursor ${next}.`,
  });
  addRowCommand(token, "usage", {
    row: "AUDIT_STATS",
    description: "show each caller's calls, failures and model tokens",
    options: [{ argument: "period", flags: "--period <period>", help: "hour, day or week (default: day)" }],
    examples: ["grammar token usage --period week"],
    print: ({ actors, period }) =>
      actors.length === 0
        ? `There were no calls in the last ${period}.`
        : table([
            ["CALLER", "CALLS", "FAILURES", "MODEL TOKENS"],
            ...actors.map(({ name, calls, failures, model_tokens }) =>
              [name, calls, failures, model_tokens].map(String),
            ),
          ]),
  });
  addRowCommand(token, "revoke", {
    row: "TOKEN_REVOKE",
    description: "revoke a token, and all that were minted from it",
    operands: [{ argument: "id", help: "its id, which starts tok_, or its name" }],
    examples: ["grammar token revoke tok_…"],
    print: (_reply, { id }) => `Revoked ${id}, and every token minted from it.`,
  });
  addRowCommand(token, "sign-out", {
    row: "SESSION_REVOKE",
    description: "sign a token out of every browser, and cancel its unused link",
    operands: [{ argument: "token", help: "its id, which starts tok_, or its name" }],
    examples: ["grammar token sign-out Dana"],
    print: (_reply, { token }) =>
      `Signed ${token} out of every browser. \`grammar token link\` lets them in again.`,
  });
  addRowCommand(token, "self", {
    row: "TOKEN_SELF",
    description: "explain the credential in use",
    examples: ["GRAMMAR_TOKEN=… grammar token self"],
    print({ rows, rows_reached, ...credential }) {
      const reached = `${rows_reached}: ${rows.join(", ")}${rows.length < rows_reached ? ", …" : ""}`;
      return table([...factsOf(credential), ["rows", reached]]);
    },
  });
}

export function bytesIn(text: string): number {
  const [, count, prefix = ""] = /^(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?$/.exec(text.trim().toUpperCase()) ?? [];
  const bytes = Math.round(Number(count) * BYTES_IN[`${prefix}B` as keyof typeof BYTES_IN]);
  if (bytes >= 1 && Number.isSafeInteger(bytes)) return bytes;
  const fault = bytes >= 1 ? "is too large" : "is not a size";
  throw new GrammarError("bad_request", `${quoted(text)} ${fault}.`, "Write a size such as 50MB or 5GB.");
}

const storedText = ({ stored_today, allowance_left }: Credential): string | undefined =>
  stored_today === undefined ? undefined : `${sizeText(stored_today)}, ${sizeText(allowance_left ?? 0)} left`;

const vaultText = ({ vault = {} }: Credential): string =>
  Object.entries(vault)
    .map((pair) => pair.join("="))
    .join(" ");

function factsOf(token: Credential): string[][] {
  const facts = {
    id: token.id,
    name: token.name,
    state: token.state,
    scope: token.scope && scopeText(token.scope),
    parent: token.parent,
    within: token.ancestor_scopes?.map(scopeText).join("; ") || null,
    vault: vaultText(token) || null,
    expires: token.scope && (token.expires_at ?? "never"),
    "uses left": token.uses_left,
    "calls a minute": token.rate,
    allowance: token.allowance && `${sizeText(token.allowance)} a day`,
    "stored today": storedText(token),
    "approval for": token.approve && [token.approve].flat().join(" "),
  };
  return Object.entries(facts).flatMap(([name, value]) =>
    value === null || value === undefined ? [] : [[name, String(value)]],
  );
}

async function mint({ client, output, options }: Context<MintOptions>, words: string[]): Promise<void> {
  const { scope: named = [], ttl, uses, name, approve, rate, allowance } = options;
  const scope = [...words, ...named].join(" ");
  if (scope.trim() === "") {
    throw new GrammarError(
      "bad_request",
      "A token needs a scope.",
      "Name one, as in `grammar token mint read` or `grammar token mint row:ECHO`.",
    );
  }
  const pairs = [...namedValues("--vault", options.vault ?? [])];
  const vault = options.vault && Object.fromEntries(pairs.map(([from, to]) => [from, textOf(asGiven(to))]));
  const minted = await client.call("TOKEN_MINT", {
    scope,
    ttl,
    uses,
    name,
    approve: approve?.join(" "),
    rate,
    vault,
    allowance: allowance === undefined ? undefined : bytesIn(allowance),
  });
  output.result(minted, () => minted.token);
  if (output.json) return;
  output.note([table(factsOf(minted)), ...minted.warnings, "The token cannot be shown again."].join("\n"));
}

async function edit(
  { client, output, options }: Context<EditOptions>,
  id: string,
  words: string[],
): Promise<void> {
  const { scope = [], add, name, approve, ttl, uses, rate, allowance } = options;
  const orNone = (text: string | undefined): string | null | undefined => (text === "none" ? null : text);
  const edited = await client.call("TOKEN_UPDATE", {
    id,
    scope: words.length + scope.length > 0 ? [...words, ...scope].join(" ") : undefined,
    add: add?.join(" "),
    name,
    approve: orNone(approve?.join(" ")),
    ttl: ttl === undefined || ttl === "none" ? orNone(ttl) : secondsOf(ttl),
    uses: orNone(uses),
    rate: orNone(rate),
    allowance: allowance === undefined ? undefined : allowance === "default" ? null : bytesIn(allowance),
  });
  output.result(edited, () => table(factsOf(edited)));
  if (!output.json) output.note(edited.warnings.join("\n"));
}

function tableOf(tokens: (TokenView & StorageUse)[]): string {
  const lines = tokens.map((token) => {
    const { id, state, expires_at, uses_left, name, scope } = token;
    const usesLeft = String(uses_left ?? "any");
    return [
      id,
      state,
      expires_at ?? "never",
      usesLeft,
      name ?? "",
      scopeText(scope),
      storedText(token) ?? "",
      vaultText(token),
    ];
  });
  const vaultHeading = tokens.some(vaultText) ? "VAULT" : "";
  return table([
    ["ID", "STATE", "EXPIRES", "USES LEFT", "NAME", "SCOPE", "STORED TODAY", vaultHeading],
    ...lines,
  ]);
}
