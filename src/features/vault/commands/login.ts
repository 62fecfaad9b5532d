import { type Command, Option } from "commander";
import type { Reply } from "../../../client/client.js";
import { openBrowser } from "../../../doors/cli/browser.js";
import { action, type Context, examples, repeated } from "../../../doors/cli/command.js";
import { readSecret } from "../../../doors/cli/input.js";
import { addRowCommand } from "../../../doors/cli/row-command.js";

interface LoginOptions {
  resource?: string;
  issuer?: string;
  authorizationUrl?: string;
  tokenUrl?: string;
  clientId?: string;
  clientSecretStdin?: boolean;
  clientAuth?: string;
  clientCredentials?: boolean;
  scope?: string[];
  host?: string[];
  port?: string;
  redirectUri?: string;
  browser?: boolean;
}

type LoggedIn = Reply<"VAULT_LOGIN_FINISH">;

/**
 * @reference command login
 * It waits ten minutes for the browser on a loopback port of its own, so the server may be remote. Without
 * `--resource`, `--issuer`, `--token-url` or `--client-id`, it repeats the name's last login. The old tokens work
 * until it succeeds.
 *
 * The scopes default to the resource's, with `offline_access` if the provider lists it. Put a parameter such as
 * `access_type=offline` in the query of `--authorization-url`. If the provider's metadata does not list PKCE's `S256`,
 * give both endpoints, with `--issuer` or `--client-id`. [`VAULT_LOGIN`](rows.md#vault_login) has the protocol.
 */
export function addLogin(program: Command): void {
  program
    .command("login")
    .description("log in to an upstream by OAuth, for the rows whose auth is oauth:NAME")
    .argument("<name>", "the login's name in the vault")
    .option("--resource <url>", "the server to log in to, where no row names it yet")
    .option("--issuer <url>", "the authorization server, in place of the one that is discovered")
    .option("--authorization-url <url>", "the consent page of a provider with no metadata")
    .option("--token-url <url>", "the token endpoint of a provider with no metadata")
    .option("--client-id <id>", "a client that you registered; with none, one is registered for you")
    .option("--client-secret-stdin", "read that client's secret from standard input")
    .addOption(
      new Option("--client-auth <how>", "send the secret in a header or the body").choices(["basic", "post"]),
    )
    .option("--client-credentials", "log in as the client, with no browser; reads its secret")
    .option("--scope <scopes>", "what to ask for; may be repeated", repeated)
    .option("--host <host>", "where the token may be sent; may be repeated", repeated)
    .addOption(
      new Option("--port <port>", "come back to http://127.0.0.1:PORT/callback").conflicts("redirectUri"),
    )
    .option("--redirect-uri <url>", "come back to this loopback address")
    .option("--no-browser", "only print the address to open")
    .addHelpText(
      "after",
      `
With the name alone, it repeats the last login, or discovers the provider from the login's rows.
${examples(
  "grammar login TRACKER",
  "grammar login NOTES --resource https://mcp.example.com/mcp",
  "grammar login BILLING --client-credentials --client-id reports --issuer https://id.example.com < secret.txt",
)}`,
    )
    .action(action(login));
}

export function addLogout(program: Command): void {
  addRowCommand(program, "logout", {
    row: "VAULT_LOGOUT",
    operands: [{ argument: "name", help: "the login's name in the vault" }],
    examples: ["grammar logout TRACKER"],
    progress: "Logging out",
    print: (reply) =>
      reply.revoked
        ? `Logged out of ${reply.name}. The provider has revoked its tokens.`
        : `Logged out of ${reply.name}. Its tokens are erased here, but were not revoked. ${reply.reason}`,
  });
}

async function login(context: Context<LoginOptions>, name: string): Promise<void> {
  const answer = await obtainLogin(context, name);
  const warning = answer.refreshes
    ? ""
    : "\nThe provider gave no refresh token. Log in again when this one expires.";
  context.output.result(answer, () => `Logged in as ${name}, for ${answer.hosts.join(", ")}.${warning}`);
}

async function obtainLogin(context: Context<LoginOptions>, name: string): Promise<LoggedIn> {
  const { client, output, options } = context;
  const { resource, issuer, tokenUrl, clientId, clientCredentials } = options;
  const readsSecret = options.clientSecretStdin || (clientCredentials && clientId);
  const request = {
    name,
    resource,
    issuer,
    authorization_url: options.authorizationUrl,
    token_url: tokenUrl,
    client_id: clientId,
    client_secret: readsSecret ? await readSecret(context, "Client secret (hidden): ") : undefined,
    client_auth: options.clientAuth,
    client_credentials: clientCredentials,
    scope: options.scope?.join(" "),
    hosts: options.host?.flatMap((listed) => listed.split(",")),
  };
  // Client credentials need no consent, so the first answer is the login.
  if (clientCredentials)
    return (await output.during("Logging in", client.call("VAULT_LOGIN", request))) as LoggedIn;

  const isRepeat = !(resource ?? issuer ?? tokenUrl ?? clientId ?? options.port);
  const held = isRepeat ? (await client.call("VAULT_LIST")).secrets : [];
  const registered = held.find((entry) => entry.name === name)?.login?.redirect_uri;
  const { listenForRedirect } = await import("./login-redirect.js");
  const redirect = await listenForRedirect(
    context,
    options.redirectUri ?? registered ?? `http://127.0.0.1:${options.port ?? 0}/callback`,
  );
  try {
    const beginning = client.call("VAULT_LOGIN", { ...request, redirect_uri: redirect.uri });
    const begun = await output.during("Finding the provider", beginning);
    if (begun.logged_in) return begun;
    const arrival = redirect.arrival(new URL(begun.url).searchParams.get("state"), begun.expires_at);
    output.note(`To log in to ${begun.hosts.join(", ")}, open:\n${begun.url}`);
    if (context.stdin.isTTY)
      output.note("If the browser is on another machine, paste the address where it ends up.");
    if (options.browser !== false && output.stderr.isTTY) openBrowser(begun.url, context.env);
    return await client.call("VAULT_LOGIN_FINISH", { name, ticket: begun.ticket, callback: await arrival });
  } finally {
    redirect.close();
  }
}
