import { GrammarError, quoted } from "../../../kernel/errors.js";
import { member, objectOr, stringsOf, textOf } from "../../../kernel/json.js";
import { methodNamed } from "../../../kernel/syntax/http-template.js";
import { PATH_PLACEHOLDER } from "../../../kernel/syntax/placement.js";
import { isUrl } from "../../../util/url.js";
import type { Description, Operation, Warn } from "./description.js";
import { plainPlaceholder } from "./parameters.js";

export const NEEDS_BASE_URL = "It needs a base URL, base path included.";

const isWebAddress = (text: string): boolean =>
  /^https?:\/\/[^/{}$]+(?:\/[^{}]*)?$/i.test(text) && isUrl(text);

export function checkBaseUrl(baseUrl: string): void {
  if (isWebAddress(baseUrl) && !/^[^/]*\/\/[^/]*@/.test(baseUrl)) return;
  throw new GrammarError(
    "bad_request",
    "The base URL is not an http or https address, or holds a user name.",
    "Write it in full, base path included, such as https://api.example.com/v1. Credentials go in --auth.",
    { argument: "base_url" },
  );
}

/** The method and address of a row. `{name}` placeholders stay for the path's arguments. */
export function targetOf(
  description: Description,
  operation: Operation,
  baseUrl: string | undefined,
  warn: Warn,
): string {
  if (!methodNamed(operation.method))
    throw new Error(`A row cannot send the method ${quoted(operation.method)}.`);
  if (baseUrl !== undefined && hasOwnServer(description, operation))
    warn("It has a server of its own, which the base URL replaces too.");
  const base = new URL(baseUrl ?? serverOf(description, operation));
  // Descriptions add a query or a fragment to a path to tell operations apart.
  const [, path = "", query] = /^\/?([^?#]*)(?:\?([^#]*))?/.exec(operation.path) ?? [];
  const search = [base.search.slice(1), query].filter(Boolean).join("&");
  const address = `${base.pathname.replace(/\/+$/, "")}/${path}${search && `?${search}`}`;
  const encoded = address.replace(/\{[^{}/]+\}|[^\x21-\x7e]+/g, (text) =>
    /^\{/.test(text) ? `{${plainPlaceholder(text.slice(1, -1))}}` : encodeURIComponent(text.toWellFormed()),
  );
  return `${operation.method} ${base.origin}${encoded.replaceAll("$", "$$$$")}`;
}

function hasOwnServer({ root, refs }: Description, { definition, pathItem }: Operation): boolean {
  const [own, shared] = [definition.servers ?? pathItem.servers, root.servers].map((servers) =>
    [refs.optional(servers)]
      .flat()
      .map((server) => objectOr(server).url)
      .filter(Boolean),
  );
  return Boolean(own?.length && shared?.length && !shared.includes(own[0]));
}

function serverOf(description: Description, operation: Operation): string {
  const { location, isSwagger } = description;
  const written = isSwagger ? swaggerServers(description, operation) : openApiServers(description, operation);
  const addresses = written.map((url) => {
    if (location.protocol === "file:") return url.replace(/^\/\//, "https://");
    return !url.includes("{") && isUrl(url, location.href) ? new URL(url, location).href : url;
  });
  const address = addresses.find(isWebAddress);
  if (address) return address;
  throw new Error(
    `The description gives no full server address, only ${quoted(written[0] ?? "/")}. ${NEEDS_BASE_URL}`,
  );
}

function swaggerServers({ root, location }: Description, { definition }: Operation): string[] {
  const basePath = `/${(stringsOf(root.basePath)[0] ?? "").replace(/^\//, "")}`;
  if (typeof root.host !== "string") return [basePath];
  const schemes = stringsOf(definition.schemes ?? root.schemes);
  const isPlain = schemes.length > 0 ? !schemes.includes("https") : location.protocol === "http:";
  return [`${isPlain ? "http" : "https"}://${root.host.replace(/^https?:\/\/|\/$/g, "")}${basePath}`];
}

function openApiServers({ root, refs }: Description, { definition, pathItem }: Operation): string[] {
  const servers = [definition, pathItem, root]
    .map((holder) => refs.list(holder.servers))
    .find((list) => list.length > 0);
  return (servers ?? [{ url: "/" }]).map(({ url, variables }) =>
    refs
      .text(url)
      .replace(PATH_PLACEHOLDER, (placeholder, name) =>
        textOf(refs.object(member(refs.object(variables), name)).default ?? placeholder),
      ),
  );
}
