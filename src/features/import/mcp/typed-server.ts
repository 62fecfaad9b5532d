import { GrammarError } from "../../../kernel/errors.js";
import type { ServerFields } from "../../../kernel/syntax/mcp-server.js";
import { isUrl } from "../../../util/url.js";
import { unusedName } from "../text.js";
import { isMarked, SecretExtractor, withNames } from "./secret-extractor.js";

/** The fields of the form that adds an MCP server. */
interface TypedServer {
  name: string;
  /** A command line or a URL. */
  address: string;
  /** One variable or header a line. */
  settings: string;
}

const VAULT_NAME = /\$\{([A-Z_][A-Z\d_]*)\}|(?<=^|\s)\$([A-Z_][A-Z\d_]*)$/g;

export const wordsOf = (line: string): string[] =>
  (line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));

const badField = (field: string, message: string, fix: string): GrammarError =>
  new GrammarError("bad_request", message, fix, { field });

/** Parses the form, and replaces its secrets with vault names that are not yet `taken`. */
export function readTypedServer(
  { name, address, settings }: TypedServer,
  taken: string[],
): { server: ServerFields; secrets: { name: string; value: string; hosts: string[] }[] } {
  if (isMarked(address + settings))
    throw badField("address", "The text holds a NUL character.", "Type it again.");
  const hidden = new SecretExtractor();
  const withReferences = (text: string): string =>
    text.replace(VAULT_NAME, (_, braced, bare) => hidden.mark(braced ?? bare));
  const { renumber, used } = hidden.settle();
  const names: string[] = [];
  const named = (text: string): string => {
    const marked = renumber(text);
    for (const { label, value } of used.slice(names.length))
      names.push(value === undefined ? label : freeName(name, label, [...taken, ...names]));
    return withNames(marked, names);
  };
  const pairs = pairsIn(settings).map(([label, value]) => [
    label,
    named(hidden.inValue(label, withReferences(value))),
  ]);
  const given = pairs.length > 0 ? Object.fromEntries(pairs) : undefined;

  const [, origin, path = "", query = ""] =
    /^(https?:\/\/[^/?#]*)([^?#]*)(\?[^#]*)?/i.exec(address.trim()) ?? [];
  if (origin && (origin.includes("@") || !isUrl(origin)))
    throw badField("address", "The URL needs a host, and no password.", "Give a credential as a header.");
  const [command = "", ...args] = wordsOf(address.replace(/\\\r?\n/g, " "));
  if (!origin && !/^[^={]+$/.test(command))
    throw badField(
      "address",
      "This is neither a command nor a URL.",
      "Start with the program's name, and give its variables in their own field.",
    );
  const server: ServerFields = origin
    ? {
        url:
          new URL(origin).origin +
          named(hidden.inPathAndQuery(withReferences(path), withReferences(query), decoded)),
        headers: given,
      }
    : {
        command,
        args: args.length > 0 ? hidden.inArguments(args.map(withReferences)).map(named) : undefined,
        env: given,
      };
  const hosts = origin ? [new URL(origin).host] : [];
  return {
    server,
    secrets: used.flatMap(({ value }, index) =>
      value === undefined ? [] : { name: names[index] as string, value, hosts },
    ),
  };
}

function pairsIn(settings: string): [string, string][] {
  return settings.split(/\r?\n/).flatMap((written, index): [string, string][] => {
    if (/^\s*(?:#|$)/.test(written)) return [];
    const [, name, value] = /^(?:export +)?([\w.-]+) *[=:](.*)$/.exec(written.trim()) ?? [];
    // The error does not quote the line, since it may hold a secret.
    if (name === undefined || value === undefined)
      throw badField(
        "settings",
        `Line ${index + 1} is not a name and a value.`,
        "Write NAME=value, or Header: value.",
      );
    return [[name, value.trim().replace(/^(["'])(.*)\1$/, "$2")]];
  });
}

function freeName(server: string, label: string, taken: string[]): string {
  const [prefix = "", rest = ""] = [server, label].map((text) =>
    text
      .toUpperCase()
      .replace(/[^A-Z\d]+/g, "_")
      .replace(/^_|_$/g, ""),
  );
  const stem = (rest.startsWith(`${prefix}_`) ? rest : `${prefix}_${rest}`)
    .replace(/^(?![A-Z])/, "MCP_")
    .slice(0, 58);
  return unusedName(stem, (name) => taken.includes(name), "_");
}

export function decoded(text: string, inQuery: boolean): string {
  try {
    return decodeURIComponent(inQuery ? text.replaceAll("+", " ") : text);
  } catch {
    return text;
  }
}
