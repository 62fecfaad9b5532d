import { quoted } from "../../../kernel/errors.js";
import { type Json, type JsonObject, member, objectOr, stringifyJson, textOf } from "../../../kernel/json.js";
import { parseAuth } from "../../../kernel/syntax/auth.js";
import { plainText, shorten, wordsOf } from "../text.js";
import type { Description, Operation } from "./description.js";

interface Security {
  auth: string | null;
  /** What the user must store under each vault name. */
  holds: Record<string, string>;
  /** The operation's parameters without those that only carry the credential. */
  parameters: JsonObject[];
  /** Why each scheme that the operation asks for, and that `auth` lacks, cannot be sent. */
  unsent: string[];
}

type Kind = "TOKEN" | "API_KEY" | "LOGIN";

const KEY_NAME = /^(?:x[-_])?(?:authorization|api[-_]?(?:key|token)|(?:access|o?auth)[-_]?token)$/i;

/** Maps an operation's security schemes to `auth`. `prefix` starts every vault name. */
export function securityOf(
  description: Description,
  operation: Operation,
  parameters: JsonObject[],
  prefix: string,
  override?: string,
): Security {
  const { schemes, unsent } =
    override === undefined ? chosenSchemes(description, operation, prefix) : { schemes: [], unsent: [] };
  const declared = Object.values(schemesOf(description)).filter((scheme) => kindOf(scheme) === "API_KEY");
  const overridden = parseAuth(override ?? null).map((form) =>
    "query" in form
      ? { in: "query", name: form.query }
      : { in: "header", name: "header" in form ? form.header : "authorization" },
  );
  const isSecured = schemes.length > 0 || override !== undefined;
  const carriers = parameters.filter(
    (parameter) =>
      (isSecured && [...declared, ...overridden].some((scheme) => isSamePlace(scheme, parameter))) ||
      (looksLikeKey(parameter) &&
        (isSecured || (parameter.required === true && parameter.in !== "formData"))),
  );
  const rest = parameters.filter((parameter) => !carriers.includes(parameter));
  if (override !== undefined) return { auth: override, holds: {}, parameters: rest, unsent };

  const bearer = schemes.find(({ scheme }) => kindOf(scheme) === "TOKEN");
  for (const carrier of carriers.filter(({ required }) => required === true)) {
    const isAuthorization = isSamePlace(carrier, { in: "header", name: "authorization" });
    if (
      carrier.in === "formData" ||
      schemes.some(
        ({ scheme }) => isSamePlace(scheme, carrier) || (isAuthorization && kindOf(scheme) !== "API_KEY"),
      )
    )
      continue;
    // A bearer token is not repeated in the URL, where it would be logged and where many APIs now refuse it.
    if (bearer && carrier.in === "query") continue;
    const variable =
      bearer?.variable ??
      `${prefix}_${wordsOf(textOf(carrier.name).replace(/^x-/i, "")).join("_").toUpperCase()}`;
    schemes.push({ scheme: { ...carrier, type: "apiKey" }, variable });
  }
  return {
    auth: schemes.map(authOf).join("\n") || null,
    holds: Object.assign({}, ...schemes.map(contentsOf).reverse()),
    parameters: rest,
    unsent,
  };
}

const isSamePlace = (first: JsonObject, second: JsonObject): boolean =>
  first.in === second.in && textOf(first.name).toLowerCase() === textOf(second.name).toLowerCase();

/**
 * A parameter named `token` is often a page cursor or an invitation, so it counts only if its description
 * mentions authentication.
 */
function looksLikeKey({ name, in: place, description }: JsonObject): boolean {
  if (place === "path" || place === "body") return false;
  const saysSo = /\bauth(?:entication|orization)? (?:token|key)|\bto authenticate/i.test(textOf(description));
  if (KEY_NAME.test(textOf(name))) return place !== "formData" || saysSo;
  return /^token$/i.test(textOf(name)) && (place === "header" || saysSo);
}

interface Chosen {
  scheme: JsonObject;
  variable: string;
}

function schemesOf({ root, refs }: Description): Record<string, JsonObject> {
  const object = (node: Json | undefined): JsonObject => objectOr(refs.optional(node));
  const declared = object(root.securityDefinitions ?? object(root.components).securitySchemes);
  return Object.fromEntries(Object.entries(declared).map(([name, scheme]) => [name, object(scheme)]));
}

function kindOf({ type, scheme, name: keyName }: JsonObject): Kind | undefined {
  const name = textOf(type === "http" ? scheme : type).toLowerCase();
  if (name === "basic") return "LOGIN";
  if (name === "apikey") return keyName === undefined ? undefined : "API_KEY";
  return ["bearer", "oauth2", "openidconnect"].includes(name) ? "TOKEN" : undefined;
}

/** The first of the operation's alternatives whose schemes can all be sent, or else the one that lacks the fewest. */
function chosenSchemes(
  description: Description,
  { definition }: Operation,
  prefix: string,
): { schemes: Chosen[]; unsent: string[] } {
  const schemes = schemesOf(description);
  const schemeNamed = (name: string): JsonObject => (member(schemes, name) ?? {}) as JsonObject;
  const alternatives = description.refs
    .list(definition.security ?? description.root.security)
    // OpenAPI 3.2 can also name a scheme by its address.
    .map((requirement) =>
      Object.keys(requirement).map((name) => name.replace(/^#\/components\/securitySchemes\//, "")),
    );
  const lacking = (names: string[]): string[] => names.filter((name) => !kindOf(schemeNamed(name)));
  const sendable = (names: string[]): string[] => names.filter((name) => kindOf(schemeNamed(name)));
  const [names = []] = alternatives.sort(
    (first, second) =>
      lacking(first).length - lacking(second).length ||
      Math.sign(sendable(second).length) - Math.sign(sendable(first).length),
  );
  const wanted = sendable(names);
  const lastInPlaceOf = (name: string): string =>
    wanted.findLast((other) => isSamePlace(placeOf(schemeNamed(other)), placeOf(schemeNamed(name)))) ?? name;
  // One access token can satisfy several schemes. Any other two credentials cannot share a place.
  const displaced = wanted.filter(
    (name) =>
      lastInPlaceOf(name) !== name &&
      [name, lastInPlaceOf(name)].some((each) => kindOf(schemeNamed(each)) !== "TOKEN"),
  );
  const chosen = wanted
    .filter((name) => lastInPlaceOf(name) === name)
    .map((name) => {
      const scheme = schemeNamed(name);
      const kind = kindOf(scheme);
      const isFirstOfKind = Object.values(schemes).find((other) => kindOf(other) === kind) === scheme;
      const own = wordsOf(name).join("_").toUpperCase().slice(0, 30);
      // A later scheme that is itself called "token" must not share the first one's name.
      const suffix = isFirstOfKind ? kind : /^(?:TOKEN|API_KEY|LOGIN|)$/.test(own) ? `${own}_2` : own;
      return { scheme, variable: `${prefix}_${suffix}` };
    });
  const unsent = [
    ...lacking(names).map((name) => whyUnsent(name, schemeNamed(name))),
    ...displaced.map(
      (name) =>
        `The security scheme ${quoted(name)} goes in the same place as ${quoted(lastInPlaceOf(name))}`,
    ),
  ];
  return { schemes: chosen, unsent };
}

const placeOf = (scheme: JsonObject): JsonObject =>
  kindOf(scheme) === "API_KEY" ? scheme : { in: "header", name: "authorization" };

function whyUnsent(name: string, { type, scheme }: JsonObject): string {
  const kind = quoted(textOf(type === "http" ? scheme : type));
  const cause =
    type === undefined ? "is not defined" : `is of the kind ${kind}, in a form that a row cannot send`;
  return `The security scheme ${quoted(name)} ${cause}`;
}

const loginNames = (variable: string): string[] =>
  ["USERNAME", "PASSWORD"].map((part) => `${variable.replace(/_LOGIN$/, "")}_${part}`);

function authOf({ scheme, variable }: Chosen): string {
  const kind = kindOf(scheme);
  if (kind === "TOKEN") return `bearer:${variable}`;
  if (kind === "LOGIN") return `basic:${loginNames(variable).join(":")}`;
  const name = textOf(scheme.name);
  if (scheme.in === "query") return `query:${name}=${variable}`;
  return `headers:${stringifyJson(scheme.in === "cookie" ? { Cookie: `${name.replaceAll("$", "$$$$")}=$${variable}` } : { [name]: `$${variable}` })}`;
}

function contentsOf({ scheme, variable }: Chosen): Record<string, string> {
  const kind = kindOf(scheme);
  if (kind === "LOGIN") {
    const [user = "", password = ""] = loginNames(variable);
    return {
      [user]: "the user name for basic authentication",
      [password]: "the password for basic authentication",
    };
  }
  if (kind === "TOKEN") {
    return {
      [variable]: `${scheme.type === "http" ? "a bearer token" : "an OAuth access token"}, without the word Bearer`,
    };
  }
  const prose = typeof scheme.description === "string" ? shorten(plainText(scheme.description), 120) : "";
  const prefix = /^authorization$/i.test(textOf(scheme.name))
    ? ", with any word that goes before the key"
    : "";
  return {
    [variable]: `the whole value of the ${scheme.in === "query" ? "query parameter" : scheme.in} ${textOf(scheme.name)}${prefix}${prose && ` (${prose})`}`,
  };
}
