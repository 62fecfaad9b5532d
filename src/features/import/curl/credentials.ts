import { GrammarError } from "../../../kernel/errors.js";
import { unusedName, wordsOf } from "../text.js";

/**
 * Marks a vault name inside a word with two Unicode noncharacters, so the word can still be split and decoded
 * as plain text.
 */
export const mark = (name: string): string => `\uFDD0${name}\uFDD1`;
export const MARK = /\uFDD0(\w+)\uFDD1/g;

export const hasMark = (text: string): boolean => /[\uFDD0\uFDD1]/.test(text);
export const markedName = (text: string): string | undefined => /^\uFDD0(\w+)\uFDD1$/.exec(text)?.[1];

/** Changes the text between the marks. */
const mapLiterals = (text: string, change: (literal: string) => string): string =>
  text
    .split(MARK)
    .map((piece, index) => (index % 2 === 1 ? mark(piece) : change(piece)))
    .join("");

/** The text as a row's template writes it. */
export const asTemplate = (text: string): string =>
  text.replaceAll("$", "$$$$").replace(MARK, (_, name) => `\${${name}}`);

export const percentEncoded = (text: string): string =>
  mapLiterals(text, (literal) => encodeURIComponent(literal.toWellFormed()));

/** Undefined when the bytes are not UTF-8. */
export function percentDecoded(text: string): string | undefined {
  try {
    return decodeURIComponent(text.replace(/%(?![0-9a-f]{2})/gi, "%25"));
  } catch {
    return undefined;
  }
}

/** The message must not quote a value from the command, since any of them may be a secret. */
export const badCommand = (message: string, fix: string): GrammarError =>
  new GrammarError("bad_request", message, fix, { argument: "command" });

const MOST_SECRET_CHARS = 8192;
const MOST_SECRETS = 100;
/** A shorter secret would be found by chance in other text. */
const LEAST_SEARCHED_CHARS = 8;

const SECRET_ENDING =
  /(?:token|secret|password|passwd|passphrase|passcode|credentials?|signature|authorization|authentication|assertion|cookie|csrf|xsrf|jwt|sessionid|(?:api|app|access|auth|secret|private|license|subscription|client|consumer|master|admin|account|application|service|functions|developer|user|session|signing)key)$/;
const SECRET_WORD = /^(?:auth|pass|pwd|pw|sig|sid|session|otp|bearer|appid)$/;
const NOT_SECRET = /(?:max|page|next|continuation|sync|pagination|idempotency)(?:token|key)$/;
/** What documentation writes where the reader's own key goes. */
const PLACEHOLDER =
  /^(?:<[\w -]+>|\{\{?[\w -]+\}\}?|\[[\w -]+\]|(?:YOUR|MY|INSERT|REPLACE)[_-][A-Z_-]+|your[_-][a-z_-]+|(?:[A-Z]+_)*(?:TOKEN|KEY|SECRET|PASSWORD)|[xX*.…]{3,})$/;
/**
 * A credential that is just `$NAME` is read as a variable, even in single quotes, where a shell would not
 * expand it.
 */
const VARIABLE = /^(?:\$([A-Z][A-Z0-9_]{0,63})|\$\{([A-Z][A-Z0-9_]{0,63})\}|%([A-Z][A-Z0-9_]{0,63})%)$/;
/** API keys with a recognisable format, which are found under any name. */
const KNOWN_SHAPE =
  /(?<![\w-])(?:(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza|hf_)[\w-]{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)|(?<=^bot)\d{6,}:[\w-]{30,}/g;
/** A named value inside text: an address's pair, an XML element, or a quoted member. */
const NAMED_VALUE =
  /([?&]([\w-]{1,64})=)([^&#\s"'<]+)|(<(?:\w{1,20}:)?([\w-]{1,64})(?: [^<>]{0,200})?>)([^<]+)|(\b([\w-]{1,64})["']? ?[:=] ?["'])([^"'\n]+)/g;

/** A bare `key` is an API key in a header or a query, and usually an ordinary field in a body. */
export function isCredentialName(name: string, inBody = false): boolean {
  const words = wordsOf(name.slice(-100));
  const joined = words.join("");
  const last = words.at(-1) ?? "";
  if (NOT_SECRET.test(joined) || /(?:sort|order|partition|project|issue)key$/.test(joined)) return false;
  return SECRET_ENDING.test(joined) || SECRET_WORD.test(last) || (last === "key" && !inBody);
}

/** The secrets found in one command, each under the vault name that takes its place. */
export class Credentials {
  /** A name has no value where the command held only a placeholder. */
  readonly values = new Map<string, string | undefined>();
  private readonly names = new Map<string, string>();

  constructor(private readonly prefix: string) {}

  /** Records a credential, and returns the marked vault name that replaces it. */
  take(label: string, value: string): string {
    if (value.trim() === "") return value;
    if (hasMark(value)) return this.extractFrom(value);
    const variable = VARIABLE.exec(value)?.slice(1).find(Boolean);
    if (variable) return mark(variable);
    if (value.length > MOST_SECRET_CHARS || value !== value.trim() || this.names.size > MOST_SECRETS) {
      throw badCommand(
        `The vault cannot hold the command's ${label}.`,
        `It takes up to ${MOST_SECRETS} values of ${MOST_SECRET_CHARS} characters, with no space around them. Leave out what is not needed.`,
      );
    }
    const isKnown = !isPlaceholder(value);
    const identity = isKnown ? value : `${label} ${value}`;
    const name = this.names.get(identity) ?? this.freeName(label);
    this.names.set(identity, name);
    this.values.set(name, isKnown ? value : undefined);
    return mark(name);
  }

  /** Replaces the credentials that occur inside a longer text. */
  extractFrom(text: string): string {
    let rest = text;
    for (const [name, value = ""] of [...this.values].sort(([, a = ""], [, b = ""]) => b.length - a.length)) {
      if (value.length >= LEAST_SEARCHED_CHARS)
        rest = mapLiterals(rest, (literal) => literal.replaceAll(value, mark(name)));
    }
    rest = mapLiterals(rest, (literal) => literal.replace(KNOWN_SHAPE, (key) => this.take("key", key)));
    return rest.replace(NAMED_VALUE, (whole, ...groups: (string | undefined)[]) => {
      const [before, name = "", value = ""] = groups.slice(0, 9).filter((group) => group !== undefined);
      if (hasMark(value) || value.trim() === "" || !isCredentialName(name, true)) return whole;
      return before + value.replace(value.trim(), (secret) => this.take(name, secret));
    });
  }

  /** Replaces the whole value if its name is a credential's, and otherwise any credentials inside it. */
  extractNamed(name: string, value: string, inBody = false): string {
    const isCredential = isCredentialName(name, inBody && !/^[\w-]{20,}$/.test(value));
    return isCredential ? this.take(name, value) : this.extractFrom(value);
  }

  private freeName(label: string): string {
    const ending = wordsOf(label.replace(/^x-/i, "")).join("_").toUpperCase().replace(/\W/g, "") || "SECRET";
    const stem = `${this.prefix.slice(0, 40)}_${ending}`.slice(0, 60);
    return unusedName(stem, (name) => this.values.has(name), "_");
  }
}

export const isPlaceholder = (value: string): boolean =>
  hasMark(value) || (value.length < 100 && (PLACEHOLDER.test(value) || VARIABLE.test(value)));
