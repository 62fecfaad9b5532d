import type { Command } from "commander";
import { segment } from "../../../client/client.js";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { readSecret } from "./secret-input.js";
import { counted, table } from "../../../doors/cli/text.js";

export type VaultEntry = {
  name: string;
  hosts: string[];
  updated_at: string;
  login?: { provider: string; ended: boolean; redirect_uri?: string };
};

export function addVault(program: Command): void {
  const vault = program
    .command("vault")
    .description("keep the secrets that rows send")
    .addHelpText(
      "after",
      examples("grammar vault set GITHUB_TOKEN --host api.github.com", "grammar vault list"),
    );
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
  vault
    .command("list")
    .description("list the names and their hosts")
    .addHelpText("after", examples("grammar vault list"))
    .action(action(list));
  vault
    .command("delete")
    .description("remove a secret or an OAuth login")
    .argument("<name>", "its name")
    .addHelpText("after", examples("grammar vault delete GITHUB_TOKEN"))
    .action(action(remove));
  vault
    .command("rotate")
    .description("replace the vault key, and encrypt every secret under the new one")
    .addHelpText("after", examples("grammar vault rotate"))
    .action(action(rotate));
}

const pathOf = (name: string): string => `/api/vault/${segment(name)}`;

const placesOf = (hosts: string[]): string => hosts.join(", ") || "exec rows only (no --host)";

function loginNote({ name, login }: VaultEntry): string {
  if (!login) return "";
  return login.ended ? ` (login ended: run grammar login ${name})` : ` (login at ${login.provider})`;
}

async function set(
  { client, output, options }: Context<{ host?: string[] | false }>,
  name: string,
): Promise<void> {
  const value = await readSecret(`Value of ${name} (hidden): `);
  const hosts = options.host === false ? [] : options.host?.flatMap((listed) => listed.split(","));
  const answer = await client.request<VaultEntry>("PUT", pathOf(name), { value, hosts });
  output.result(answer, () => `Stored ${answer.name}, for ${placesOf(answer.hosts)}.`);
}

async function list({ client, output }: Context): Promise<void> {
  const answer = await client.get<{ secrets: VaultEntry[] }>("/api/vault");
  output.result(
    answer,
    () =>
      table(
        answer.secrets.map((entry) => [
          entry.name,
          entry.updated_at,
          placesOf(entry.hosts) + loginNote(entry),
        ]),
      ) || "The vault is empty.",
  );
}

async function remove({ client, output }: Context, name: string): Promise<void> {
  output.result(await client.request("DELETE", pathOf(name)), () => `Deleted ${name}.`);
}

async function rotate({ client, output }: Context): Promise<void> {
  const answer = await client.request<{ resealed: number }>("POST", "/api/keys/vault/rotate");
  output.result(answer, () =>
    [
      `The vault key is replaced, and ${counted(answer.resealed, "secret")} encrypted under the new one.`,
      "Next: Back up vault.key from the server's data folder. Earlier backups need the old key, which is kept beside it as vault.key.until-….",
    ].join("\n"),
  );
}
