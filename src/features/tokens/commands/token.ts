import { type Command, Option } from "commander";
import { segment } from "../../../client/client.js";
import { action, type Context, examples, repeated } from "../../../doors/cli/command.js";
import { asGiven, namedValues } from "../../../doors/cli/pairs.js";
import { table } from "../../../doors/cli/text.js";
import { secondsOf } from "../../../doors/cli/times.js";
import { GrammarError } from "../../../kernel/errors.js";

type MintOptions = { scope?: string[]; vault?: string[]; ttl?: number } & Partial<
  Record<"uses" | "name" | "approve" | "rate", string>
>;

/** The owner's own credential has an id and nothing else. */
type TokenView = {
  id: string;
  scope?: string[];
  ancestor_scopes?: string[][];
  vault?: Record<string, string>;
  uses_left?: number | null;
  rate?: number | null;
} & Partial<Record<"name" | "state" | "parent" | "approve" | "expires_at", string | null>>;

export function addToken(program: Command): void {
  const token = program
    .command("token")
    .description("hand out narrow credentials, and take them back")
    .addHelpText("after", examples("grammar token mint read --ttl 1h", "grammar token list"));
  token
    .command("mint")
    .description("make a token, and print it this once")
    .argument("[scope...]", "read, act, row:KEY, rows:A,B, pfx:X_, provider:x, ontology:x or article:slug")
    .option("--scope <scope>", "the same, as an option", repeated)
    .option(
      "--ttl <time>",
      "how long it lasts: seconds, or such as 30m, 1h, 7d (default: for ever)",
      secondsOf,
    )
    .option("--uses <count>", "how many calls it may make")
    .option("--name <label>", "a label for lists")
    .addOption(
      new Option("--approve <effect>", "calls with this effect or a stronger one wait for the owner").choices(
        ["write", "destructive"],
      ),
    )
    .option("--rate <count>", "calls a minute")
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
    .command("list")
    .description("list tokens, newest first")
    .option("--limit <count>", "how many (default: 100)")
    .option("--cursor <next>", "go on from an earlier page")
    .addHelpText("after", examples("grammar token list"))
    .action(action(list));
  token
    .command("revoke")
    .description("revoke a token, and all that were minted from it")
    .argument("<id>", "its id, which starts tok_")
    .addHelpText("after", examples("grammar token revoke tok_…"))
    .action(action(revoke));
  token
    .command("self")
    .description("explain the credential in use")
    .addHelpText("after", examples("GRAMMAR_TOKEN=… grammar token self"))
    .action(action(self));
}

const vaultText = ({ vault = {} }: TokenView): string =>
  Object.entries(vault)
    .map((pair) => pair.join("="))
    .join(" ");

function factsOf(token: TokenView): string[][] {
  const facts = {
    id: token.id,
    name: token.name,
    state: token.state,
    scope: token.scope?.join(" "),
    parent: token.parent,
    within: token.ancestor_scopes?.map((terms) => terms.join(" ")).join("; ") || null,
    vault: vaultText(token) || null,
    expires: token.scope && (token.expires_at ?? "never"),
    "uses left": token.uses_left,
    "calls a minute": token.rate,
    "approval from": token.approve,
  };
  return Object.entries(facts).flatMap(([name, value]) =>
    value === null || value === undefined ? [] : [[name, String(value)]],
  );
}

async function mint({ client, output, options }: Context<MintOptions>, words: string[]): Promise<void> {
  const { scope: named = [], ttl, uses, name, approve, rate } = options;
  const scope = [...words, ...named].join(" ");
  if (scope.trim() === "") {
    throw new GrammarError(
      "bad_request",
      "A token needs a scope.",
      "Name one, as in `grammar token mint read` or `grammar token mint row:ECHO`.",
    );
  }
  const pairs = [...namedValues("--vault", options.vault ?? [])];
  const vault = options.vault && Object.fromEntries(pairs.map(([from, to]) => [from, asGiven(to)]));
  const minted = await client.request<TokenView & { token: string; warnings: string[] }>(
    "POST",
    "/api/tokens",
    { scope, ttl, uses, name, approve, rate, vault },
  );
  output.result(minted, () => minted.token);
  if (output.json) return;
  output.note([table(factsOf(minted)), ...minted.warnings, "The token cannot be shown again."].join("\n"));
}

async function list({
  client,
  output,
  options,
}: Context<{ limit?: string; cursor?: string }>): Promise<void> {
  const { limit, cursor } = options;
  const page = await client.get<{ tokens: TokenView[]; total: number; next: string | null }>("/api/tokens", {
    limit,
    cursor,
  });
  const lines = page.tokens.map((token) => {
    const { id, state, expires_at, uses_left, name, scope } = token;
    const facts = [id, state, expires_at ?? "never", uses_left ?? "any", name ?? "", scope?.join(" ")];
    return [...facts.map(String), ...(vaultText(token) ? [vaultText(token)] : [])];
  });
  const vaultHeading = page.tokens.some(vaultText) ? ["VAULT"] : [];
  output.result(page, () =>
    lines.length > 0
      ? table([["ID", "STATE", "EXPIRES", "USES LEFT", "NAME", "SCOPE", ...vaultHeading], ...lines])
      : "There are no tokens.",
  );
  if (!output.json && page.next !== null) {
    output.note(`${lines.length} of ${page.total}. For older ones, add --cursor ${page.next}.`);
  }
}

async function revoke({ client, output }: Context, id: string): Promise<void> {
  const answer = await client.request("DELETE", `/api/tokens/${segment(id)}`);
  output.result(answer, () => `Revoked ${id}, and every token minted from it.`);
}

async function self({ client, output }: Context): Promise<void> {
  const answer = await client.get<TokenView & { rows_reached: number; rows: string[] }>("/api/tokens/self");
  const { rows, rows_reached } = answer;
  const reached = `${rows_reached}: ${rows.join(", ")}${rows.length < rows_reached ? ", …" : ""}`;
  output.result(answer, () => table([...factsOf(answer), ["rows", reached]]));
}
