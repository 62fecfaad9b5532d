import { badCommand, percentEncoded } from "./credentials.js";

/** What a command asks curl to send. */
export interface CurlCommand {
  urls: string[];
  method?: string;
  /** As written after -H. */
  headers: string[];
  /** Those that other options imply, which -H overrides. */
  impliedHeaders: Map<string, string>;
  data?: string;
  /** The body would have been read from a file. */
  readsFile?: boolean;
  /** The name of the file to upload, which curl adds to a path that ends in a slash. */
  uploadName?: string;
  forms: { text: string; isLiteral: boolean }[];
  query: string[];
  user?: string;
  flags: Set<string>;
  timeoutMs?: number;
  notes: string[];
}

const names = (list: string): string[] => list.split(" ");

const LONG_BY_SHORT = new Map(
  names(
    "X:request H:header d:data F:form G:get I:head u:user A:user-agent e:referer b:cookie r:range T:upload-file m:max-time g:globoff k:insecure s:silent S:show-error v:verbose i:include L:location f:fail o:output O:remote-name J:remote-header-name R:remote-time w:write-out D:dump-header c:cookie-jar N:no-buffer #:progress-bar 4:ipv4 6:ipv6 0:http1.0 q:disable Z:parallel y:speed-time Y:speed-limit x:proxy E:cert K:config n:netrc",
  ).map((pair) => [pair.charAt(0), pair.slice(2)]),
);
/** These change only what curl prints, or how it connects. */
const HARMLESS = names(
  "silent show-error show-headers verbose include location fail fail-with-body fail-early remote-name remote-header-name remote-time create-dirs no-buffer progress-bar no-progress-meter compressed ipv4 ipv6 http1.0 http1.1 http2 http3 tlsv1 tlsv1.2 tlsv1.3 disable parallel basic no-keepalive tcp-nodelay retry-all-errors retry-connrefused trace-time ssl-no-revoke",
);
const HARMLESS_WITH_VALUE = names(
  "output output-dir write-out dump-header cookie-jar connect-timeout retry retry-delay retry-max-time max-redirs max-filesize limit-rate speed-time speed-limit keepalive-time trace trace-ascii stderr proto",
);
const WARNED = names("insecure location-trusted path-as-is post301 post302 post303");
const WARNED_WITH_VALUE = names("cacert capath noproxy");

type Apply = (command: CurlCommand, value: string) => unknown;

const implying =
  (name: string, write = (value: string): string => value): Apply =>
  ({ impliedHeaders }, value) =>
    impliedHeaders.set(name, write(value));

function addData(command: CurlCommand, text: string, joiner = "&"): void {
  command.data = command.data === undefined ? text : command.data + joiner + text;
}

const dataOrFile = (command: CurlCommand, value: string, joiner?: string): void => {
  if (value.startsWith("@")) command.readsFile = true;
  else addData(command, value, joiner);
};

function encodedPair(value: string, option: string): string {
  const equals = value.indexOf("=");
  if (equals === -1 && value.includes("@")) throw fileRead(option);
  return value.slice(0, equals + 1).replace(/^=$/, "") + percentEncoded(value.slice(equals + 1));
}

const fileRead = (option: string): Error =>
  badCommand(`${option} names a file, and no file is read here.`, "Write the file's text in the command.");

const WITH_VALUE = new Map<string, Apply>(
  Object.entries({
    url: ({ urls }, value) => urls.push(value),
    request: (command, value) => Object.assign(command, { method: value }),
    header({ headers }, value) {
      if (value.startsWith("@")) throw fileRead("--header");
      headers.push(value);
    },
    data: dataOrFile,
    "data-ascii": dataOrFile,
    "data-binary": dataOrFile,
    "data-raw": addData,
    "data-urlencode": (command, value) => addData(command, encodedPair(value, "--data-urlencode")),
    json(command, value) {
      command.impliedHeaders.set("content-type", "application/json").set("accept", "application/json");
      dataOrFile(command, value, "");
    },
    "upload-file"(command, file) {
      const uploadName = /^[-.]$/.test(file) ? undefined : file.split(/[\\/]/).at(-1);
      Object.assign(command, { readsFile: true, uploadName }).flags.add("upload-file");
    },
    "url-query": ({ query }, value) =>
      query.push(value.startsWith("+") ? value.slice(1) : encodedPair(value, "--url-query")),
    form: ({ forms }, text) => forms.push({ text, isLiteral: false }),
    "form-string": ({ forms }, text) => forms.push({ text, isLiteral: true }),
    user: (command, user) => Object.assign(command, { user }),
    "oauth2-bearer": implying("authorization", (token) => `Bearer ${token}`),
    "user-agent": implying("user-agent"),
    referer: implying("referer", (address) => address.replace(/;auto$/, "")),
    range: implying("range", (range) => `bytes=${range}`),
    cookie({ impliedHeaders }, value) {
      if (value === "") return;
      if (!/[=\uFDD0]/.test(value)) throw fileRead("--cookie");
      impliedHeaders.set("cookie", [impliedHeaders.get("cookie") ?? [], value].flat().join(";"));
    },
    "max-time": (command, seconds) =>
      Object.assign(command, { timeoutMs: Math.ceil(Number(seconds) * 1000) || undefined }),
  } satisfies Record<string, Apply>),
);

export function readOptions([program = "", ...words]: string[]): CurlCommand {
  if (!/(?:^|[\\/])curl(?:\.exe)?$/i.test(program))
    throw badCommand(
      "The command does not start with curl.",
      "Give the curl command alone, with nothing before it.",
    );
  const command: CurlCommand = {
    urls: [],
    headers: [],
    impliedHeaders: new Map(),
    forms: [],
    query: [],
    flags: new Set(),
    notes: [],
  };
  const remaining = words.reverse();

  /** Says whether the option took a value. `attached` is the rest of its word. */
  function apply(name: string, written: string, attached: string | undefined): boolean {
    const takesValue = WITH_VALUE.has(name) || [...HARMLESS_WITH_VALUE, ...WARNED_WITH_VALUE].includes(name);
    if ([...WARNED, ...WARNED_WITH_VALUE].includes(name))
      command.notes.push(`--${name} was left out: a row has no such setting.`);
    else if (["get", "head", "globoff"].includes(name)) command.flags.add(name);
    else if (!takesValue && !HARMLESS.includes(name)) {
      throw badCommand(
        `The option ${written} cannot be kept in a row.`,
        "If the request works without it, leave it out. Otherwise write an exec row that runs curl.",
      );
    }
    if (!takesValue) return false;
    const value = attached ?? remaining.pop();
    if (value === undefined)
      throw badCommand(`${written} has no value.`, "Check that the whole command was pasted.");
    WITH_VALUE.get(name)?.(command, value);
    return true;
  }

  for (let word = remaining.pop(); word !== undefined; word = remaining.pop()) {
    const [, long, attached] = /^--([a-z\d.-]{1,40})(?:=(.*))?$/s.exec(word) ?? [];
    if (word === "--") command.urls.push(...remaining.splice(0));
    else if (long) apply(long, `--${long}`, attached);
    else if (!word.startsWith("-")) command.urls.push(word);
    else {
      for (let at = 1; at < word.length; at++) {
        const letter = word.charAt(at);
        if (apply(LONG_BY_SHORT.get(letter) ?? "", `-${letter}`, word.slice(at + 1) || undefined)) break;
      }
    }
  }
  return command;
}
