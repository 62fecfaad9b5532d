/** A secret that is to go in the vault. It has no `value` if the configuration only refers to it by name. */
export type HiddenValue = { label: string; value?: string };

/** What lies deeper in a=b=c is not searched, and so is hidden. */
const MOST_NESTED_PAIRS = 16;

/** No argument, variable or header can hold a NUL, so it is free to mark where a hidden value stood. */
const NUL = "\0";
const MARK = new RegExp(`${NUL}(\\d+)${NUL}`, "g");
const SCHEME = /^(?:bearer|basic|token|bot|apikey)\s+/i;
/** The server's own program fills this in from its environment, as `sh` and `mcp-remote` do. */
const REFERENCE = /^\$(?:\{\w+\}|[A-Z_][A-Z\d_]*)$/;
const ADDRESS = /\b([a-z][a-z\d+.-]{0,30}:\/\/)(?:([^\s/"']*)@)?([^\s/?#"';]*)([^\s?#"';]*)(\?[^\s#"']*)?/gi;
const INNER_PAIR =
  /(?<![\w/.-])(--[\w-]+ +(?!-)|[\w.-]+(?:\\?"|')? *(?:=|:(?!\/\/)) *)(?:\\"([^"]*)\\"|"([^"]*)"|'([^']*)'|((?:(?:bearer|basic) +)?[^\s;&,"'{}]+))/gi;
/** Each matches a lead and then a password that ADDRESS and INNER_PAIR would miss or cut short. */
const CONNECTION_PASSWORDS = [
  // ADO.NET and ODBC: Server=db;Password=two words
  /(;(?:password|pwd)=)([^;"'{\n]+)(?=;|$)/i,
  // Go: me:password@tcp(db:3306)/shop
  /^([\w.-]+:)(\S+)(?=@(?:tcp|unix)\()/,
  // Oracle: me/password@db:1521/shop
  /^((?:jdbc:oracle:\w+:)?\w+\/)([^\s@]+)(?=@(?:\/\/)?[\w.-]+:\d+[/:]\w)/,
  // A database's address whose password has a bare slash
  /^((?!http|ws)[a-z][a-z\d+]{0,30}:\/\/[\w.-]*:)(?!\d+\/)([^\s@/]*\/[^\s@]*)(?=@)/,
];

export const isMarked = (text: string): boolean => text.includes(NUL);

/** Turns marked text into a template: each mark becomes its vault name, and literal dollar signs are doubled. */
export const withNames = (text: string, names: string[]): string =>
  text.replaceAll("$", () => "$$").replace(MARK, (_, index) => `\${${names[Number(index)]}}`);

/** Extracts the secrets from one server's configuration, and leaves a numbered mark in place of each. */
export class SecretExtractor {
  private readonly values: HiddenValue[] = [];

  mark(label: string, value?: string): string {
    // The vault trims what it stores, so the space around a value stays in the text.
    const core = value?.trim();
    const known = this.values.findIndex(
      (other) => other.value === core && (core !== undefined || other.label === label),
    );
    const mark = `${NUL}${known >= 0 ? known : this.values.push({ label, value: core }) - 1}${NUL}`;
    return value && core ? value.replace(core, () => mark) : mark;
  }

  /** The text with its values back in place, unless one of them is not known. */
  reveal(text: string): string | undefined {
    const whole = text.replace(MARK, (mark, index) => this.values[Number(index)]?.value ?? mark);
    return isMarked(whole) ? undefined : whole;
  }

  /** The value of a variable, header or flag. `name` is empty for a bare argument. */
  inValue(name: string, text: string): string {
    if (namesIdentifier(name, text)) return text;
    if (/^[a-z][a-z\d+.:-]*:\/\/\S*$/i.test(text)) {
      const address = this.inText(text);
      return isMarked(address) || !namesSecret(name, text) ? address : this.mark(name, text);
    }
    return this.isSecret(name, text) ? this.whole(name, text) : this.inText(text);
  }

  inArguments(args: string[]): string[] {
    return args.map((arg, index) => {
      const flag = /^--?([\w-]+)$/.exec(args[index - 1] ?? "")?.[1] ?? "";
      if (/^(?:u|user)$/.test(flag) && /^[^:]+:(?!\d+$)(?!\$\().+/.test(arg))
        return arg.replace(/(?<=:).+/s, (password) => this.whole("password", password));
      if (/^(?:[il]*c|Command)$/.test(flag) && /\s/.test(arg)) return this.inText(arg);
      if (namesIdentifier(flag, arg)) return arg;
      const isPackage = /^@[\w.-]+\/|^-/.test(arg);
      return !isPackage && namesSecret(flag, arg) ? this.inValue(flag, arg) : this.inArgument(arg);
    });
  }

  /** `decode` is for an address whose values are encoded again when they are sent. */
  inPathAndQuery(path: string, query: string, decode = (text: string, _inQuery: boolean) => text): string {
    const piece = (name: string, text: string, inQuery: boolean): string => {
      const value = decode(text, inQuery);
      return !isMarked(text) && this.isSecret(name, value) ? this.mark(name || "key", value) : text;
    };
    return (
      path.replace(/[^/]+/g, (segment) => piece("", segment, false)) +
      query.replace(/(?<=[?&])(?:([^&=]*)=)?([^&]*)/g, (_, name, value) =>
        name === undefined ? piece("", value, true) : `${name}=${piece(name, value, true)}`,
      )
    );
  }

  /** `renumber` numbers the marks afresh as it meets them, so that `used` has no value that was dropped. */
  settle(): { renumber(text: string): string; used: HiddenValue[] } {
    const used: HiddenValue[] = [];
    const renumber = (text: string): string =>
      text.replace(MARK, (_, index) => {
        const value = this.values[Number(index)] as HiddenValue;
        if (!used.includes(value)) used.push(value);
        return `${NUL}${used.indexOf(value)}${NUL}`;
      });
    return { renumber, used };
  }

  private inArgument(arg: string, depth = 0): string {
    if (depth > MOST_NESTED_PAIRS) return this.whole("key", arg);
    const [, lead, name = "", value = ""] =
      /^(-{0,2}([\w.-]+)(?:=(?!=*$)|: *(?!\/\/)))(.+)$/s.exec(arg) ?? [];
    if (lead === undefined) return this.inValue("", arg);
    if (namesIdentifier(name, value)) return arg;
    if (namesSecret(name, value)) return lead + this.inValue(name, value);
    if (lead.endsWith(":") && looksRandom(arg)) return this.mark("key", arg);
    return (
      lead +
      (looksRandom(value) && !value.includes("=")
        ? this.mark(name, value)
        : this.inArgument(value, depth + 1))
    );
  }

  private isSecret(name: string, text: string): boolean {
    if (namesIdentifier(name, text)) return false;
    return namesSecret(name, text) || looksRandom(text) || /PRIVATE KEY-----/.test(text);
  }

  private whole(name: string, text: string): string {
    const scheme = SCHEME.exec(text)?.[0] ?? "";
    const rest = text.slice(scheme.length);
    if (REFERENCE.test(rest) || rest.trim() === "") return text;
    const value = this.reveal(rest);
    const label = /^(?:auth|authorization)$/i.test(name) ? "token" : name || "key";
    return value === undefined ? text : scheme + this.mark(label, value);
  }

  /** Addresses, connection strings, JSON and shell commands hold their secrets among other things. */
  private inText(text: string, depth = 0): string {
    if (depth > MOST_NESTED_PAIRS) return this.whole("key", text);
    return CONNECTION_PASSWORDS.reduce(
      (rest, form) => rest.replace(form, (_, lead, password) => lead + this.whole("password", password)),
      text,
    )
      .replace(ADDRESS, (_, scheme: string, user: string | undefined, host, path, query = "") => {
        const rest = /^http|^ws/i.test(scheme)
          ? this.inPathAndQuery(path, query)
          : path + this.inPathAndQuery("", query);
        return `${scheme}${user === undefined ? "" : `${this.inUser(user)}@`}${host}${rest}`;
      })
      .replace(INNER_PAIR, (pair: string, lead: string, escaped, double, single, bare) => {
        const value: string = escaped ?? double ?? single ?? bare;
        if (isMarked(value) || value.includes("://") || namesIdentifier(lead, value)) return pair;
        const hidden = namesSecret(lead, value) ? this.whole(lead, value) : this.inText(value, depth + 1);
        return lead + pair.slice(lead.length).replace(value, () => hidden);
      })
      .replace(/[^\s"',;]+/g, (word) => (looksRandom(word) ? this.mark("key", word) : word));
  }

  private inUser(user: string): string {
    if (!user.includes(":")) return looksRandom(user) ? this.mark("token", user) : user;
    return user.replace(/^([^:]*):(.*)/s, (_, name: string, password: string) =>
      [this.inUser(name), this.whole("password", password)].join(":"),
    );
  }
}

const PASSWORD_WORD = /(?:password|passwd|passphrase|secret)$|^(?:pass|pwd|pw)$/;
const SECRET_WORD =
  /(?:token|apikey|accesskey|authkey|privatekey)$|^(?:key|pat|jwt|auth|authorization|bearer|cookie|credentials?|sig|signature)$/;
/** A name that ends in one of these is a setting about a secret and not the secret itself, as in TOKEN_FILE. */
const SETTING_WORD =
  /^(?:file|path|dir|url|uri|endpoint|host|port|mode|type|method|scheme|provider|enabled|limit|name|header|prefix|region|scopes?|timeout|ttl|user|username|env|var|id)$/;
/** Names in which "key" or "token" does not mean a secret, such as a sort key. */
const HOMONYM = /\b(?:(?:project|space|issue|team|sort|order|partition|cache) key|max token)$/;
/** Ids that are safe to show. An app's or a session's id is not listed, since it can be the only credential. */
const IDENTIFIER =
  /\b(?:(?:tenant|subscription|account|org|organization|workspace|team|project|space|site|zone|base|database|board|channel|guild|page|folder|drive|spreadsheet) (?:ids?|ref)|bucket(?: name)?|sha256)$/;
const SWITCH =
  /^(?:true|false|yes|no|on|off|none|null|auto|enabled|disabled|required|optional|basic|bearer|oauth2?|\d{1,4})$/i;
const KEY_FILE = /^[\w./\\-]+\.(?:json|pem|p8|p12|pfx|ya?ml|txt)$|(?:^|[\\/])id_(?:rsa|ecdsa|ed25519)$/;
const WITH_SCHEME = /^(?:Bearer +\S+|Basic +[A-Za-z\d+/]{12,}=*)$/;
const PATH = /^(?:~?\/|\.\.?[\\/]|[a-z]:[\\/]|\\\\)/i;
const ISSUED =
  /^(?:[sprx]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|AKIA|AIza|eyJ|hf_|ntn_)\S{12,}$/;
const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i;

const wordsOf = (name: string): string[] =>
  name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .match(/[a-z\d]+/g) ?? [];

/** Whether a variable, header or flag of this name holds a secret, given what it holds. */
export function namesSecret(name: string, value: string): boolean {
  const words = wordsOf(name);
  if (value.trim() === "" || /^(?:OLD)?PWD$/.test(name)) return false;
  if (WITH_SCHEME.test(value) && words.some((word) => /^(?:auth|authorization|header)$/.test(word)))
    return true;
  if (SETTING_WORD.test(words.at(-1) ?? "") || words[0] === "no") return false;
  if (words.some((word) => PASSWORD_WORD.test(word))) return !/^(?:true|false)$/i.test(value);
  if (!words.some((word) => SECRET_WORD.test(word)) || SWITCH.test(value)) return false;
  if (HOMONYM.test(words.join(" ")) || KEY_FILE.test(value)) return false;
  // A key in Base64 may begin with a slash.
  return !PATH.test(value) || (/^[a-z\d+/=]{32,}$/i.test(value) && hasRandomCase(value));
}

/** Whether this is the id of an account or a resource. It looks random, but redacting it would make results useless. */
const namesIdentifier = (name: string, value: string): boolean =>
  IDENTIFIER.test(wordsOf(name).join(" ")) &&
  /^[\w.,-]+$/.test(value) &&
  !ISSUED.test(value) &&
  !wordsOf(name).some((word) => PASSWORD_WORD.test(word) || SECRET_WORD.test(word));

/** Whether a value looks generated, as an API key does. This finds secrets whose name gives no hint. */
function looksRandom(value: string): boolean {
  if (!/^[\w+/=.~:|!*%-]{16,}$/.test(value) || PATH.test(value) || /^\w+:\/\/|^--?[a-z-]+$/i.test(value))
    return false;
  if (UUID.test(value) || (ISSUED.test(value) && /[\dA-Z]/.test(value))) return true;
  const runs = value.match(/[a-z\d]{16,}/gi) ?? [];
  return runs.some((run) => /\d[a-z]+\d|[a-z]\d{6}/i.test(run)) || [value, ...runs].some(hasRandomCase);
}

/** Words are long stretches of one case. Random text changes case every letter or two. */
function hasRandomCase(text: string): boolean {
  const pieces = text.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g) ?? [];
  const { length } = pieces.join("");
  return length >= 16 && /[a-z]/.test(text) && /[A-Z]/.test(text) && length / pieces.length < 3.2;
}
