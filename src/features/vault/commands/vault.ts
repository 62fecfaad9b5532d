import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { readSecret } from "../../../doors/cli/input.js";
import { addRowCommand } from "../../../doors/cli/row-command.js";
import { counted, table } from "../../../doors/cli/text.js";
import type { VaultEntry } from "../secrets.js";

export function addVault(program: Command): void {
  const vault = program
    .command("vault")
    .description("keep the secrets that rows send")
    .addHelpText(
      "after",
      examples("grammar vault set GITHUB_TOKEN --host api.github.com", "grammar vault list"),
    );
  /**
   * @reference command vault set
   * A piped value loses its byte order mark and one final line end.
   */
  vault
    .command("set")
    .description("store a secret, read from standard input")
    .argument("<name>", "the name that rows use")
    .option("--host <hosts...>", "where it may be sent (default: the hosts that it has)")
    .option("--no-host", "clear its hosts, so that only exec rows get it")
    .addHelpText(
      "after",
      `
On a terminal it asks for the value and hides it. A value can never be read back.
${examples(
  "grammar vault set GITHUB_TOKEN --host api.github.com --host uploads.github.com",
  "grammar vault set STRIPE_SECRET_KEY --host api.stripe.com < key.txt",
)}`,
    )
    .action(action(set));
  addRowCommand(vault, "list", {
    row: "VAULT_LIST",
    examples: ["grammar vault list"],
    print: ({ secrets }) =>
      table(
        secrets.map((entry) => [entry.name, entry.updated_at, placesOf(entry.hosts) + loginNote(entry)]),
      ) || "The vault is empty.",
  });
  addRowCommand(vault, "delete", {
    row: "VAULT_DELETE",
    operands: ["name"],
    examples: ["grammar vault delete GITHUB_TOKEN"],
    print: ({ name }) => `Deleted ${name}.`,
  });
  /**
   * @reference command vault rotate
   * An interrupted rotation is finished at the next start. The former key stays in the data folder as
   * `vault.key.until-TIME`. Earlier backups need it, as does any other database that used the folder: give it once as
   * `GRAMMAR_OLD_VAULT_KEY`.
   */
  addRowCommand(vault, "rotate", {
    row: "VAULT_KEY_ROTATE",
    examples: ["grammar vault rotate"],
    print: ({ resealed }) =>
      [
        `The vault key is replaced, and ${counted(resealed, "secret")} encrypted under the new one.`,
        "Next: Back up vault.key from the server's data folder. Earlier backups need the old key, which is kept beside it as vault.key.until-….",
      ].join("\n"),
  });
}

const placesOf = (hosts: string[]): string => hosts.join(", ") || "exec rows only (no --host)";

function loginNote({ name, login }: VaultEntry): string {
  if (!login) return "";
  return login.ended ? ` (login ended: run grammar login ${name})` : ` (login at ${login.provider})`;
}

async function set(context: Context<{ host?: string[] | false }>, name: string): Promise<void> {
  const { client, output, options } = context;
  const value = await readSecret(context, `Value of ${name} (hidden): `);
  const hosts = options.host === false ? [] : options.host?.flatMap((listed) => listed.split(","));
  const answer = await client.call("VAULT_SET", { name, value, hosts });
  output.result(answer, () => `Stored ${answer.name}, for ${placesOf(answer.hosts)}.`);
}
