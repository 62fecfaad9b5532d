import { isMarked } from "../../features/import/mcp/hidden.js";
import { decoded } from "../../features/import/mcp/typed-server.js";
import { unfit } from "./entry-fields.js";
import { expanded, type Marked, type Pairs, type Reader, withoutSecrets } from "./reader.js";

export function remoteOf(written: string, { fields, at, hidden, variables }: Reader): Marked {
  const [, scheme, user, host = "", path = "", query = ""] =
    /^(https?:\/\/)(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(\?[^#]*)?/i.exec(variables.expand(written.trim())) ?? [];
  if (!scheme || isMarked(host) || !URL.canParse(scheme + host)) {
    throw unfit(
      "Its url is not an http or https address with a known host.",
      "Correct it, or set the variables that it names.",
    );
  }
  const bearer = fields.bearer_token_env_var
    ? variables.fromEnvironment(fields.bearer_token_env_var)
    : fields.bearer_token;
  const headers: Pairs = [
    ...expanded({ ...fields.headers, ...fields.http_headers }, variables),
    ...Object.entries(fields.env_http_headers ?? {}).map(([name, variable]): Pairs[0] => [
      name,
      variables.fromEnvironment(variable),
    ]),
    ...(bearer ? ([["authorization", `Bearer ${bearer}`]] as Pairs) : []),
  ];
  // VS Code's http, like Gemini CLI's url, falls back to SSE.
  const isHttp = fields.httpUrl || (fields.type?.endsWith("http") && at.client !== "vscode");
  const login = user && hidden.reveal(decoded(user.includes(":") ? user : `${user}:`, false));
  return {
    server: {
      url: new URL(scheme + host).origin + hidden.inPathAndQuery(path, query, decoded),
      transport: isHttp ? "http" : fields.type === "sse" ? "sse" : undefined,
      headers: withoutSecrets(
        headers.map(([name, text]) => [name.toLowerCase(), text]),
        hidden,
      ),
    },
    basic: user ? hidden.mark("user_and_password", login) : undefined,
  };
}
