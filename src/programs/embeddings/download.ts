// Fetches a pinned package from an npm registry, and gives its files only if every byte is as pinned.

import { createHash } from "node:crypto";
import querystring from "node:querystring";
import { unpackTar } from "modern-tar";
import type { PinnedPackage } from "../../hosts/node/embeddings/pins.js";
import { GrammarError } from "../../kernel/errors.js";
import type { OpenStream, StreamedResponse } from "../../kernel/host/host.js";
import { isUrl } from "../../util/url.js";
import { numeral } from "../../util/wording.js";
import { tryTool } from "../service/tool.js";

const PUBLIC_REGISTRY = "https://registry.npmjs.org";
const MAX_REDIRECTS = 5;
const SILENCE_MS = 60_000;
const TRY_AGAIN = "Run the command again, or name another mirror with --registry.";

/** The registry that is named, or else the one that npm would use. */
export async function registryOf(named: string | undefined, env: NodeJS.ProcessEnv): Promise<URL> {
  const address = named ?? (env.npm_config_registry || env.NPM_CONFIG_REGISTRY || (await askNpm(env)));
  if (/^https?:\/\/[^?#]+$/i.test(address) && isUrl(address)) return new URL(address);
  throw new GrammarError(
    "bad_arguments",
    `${named === undefined ? "npm's registry setting" : "--registry"} is not an HTTP address.`,
    `Give --registry an address such as ${PUBLIC_REGISTRY}.`,
  );
}

async function askNpm(env: NodeJS.ProcessEnv): Promise<string> {
  const npm = process.platform === "win32" ? ["cmd", "/c", "npm"] : ["npm"];
  const { ok, output } = await tryTool([...npm, "config", "get", "registry", "--no-update-notifier"], env);
  if (ok) return output;
  if (!/^npm (?:error|ERR!)/m.test(output)) return PUBLIC_REGISTRY;
  // npm is there, and may be set to a mirror that must not be passed by.
  throw new GrammarError(
    "unavailable",
    "npm did not say which registry it uses, as happens when the address holds a login.",
    "Give the address in the variable npm_config_registry, or with --registry.",
  );
}

export interface Source {
  registry: URL;
  stream: OpenStream;
  signal: AbortSignal;
  onBytes(count: number): void;
}

/** The files by their pinned paths. No name in an archive is ever used as a path. */
export async function fetchFiles(pin: PinnedPackage, source: Source): Promise<[string, Uint8Array][]> {
  const archive = new Blob(await download(pin, source)).stream();
  const paths = new Map(pin.files.map(({ from, to }) => [`package/${from}`, to]));
  const entries = await unpackTar(archive.pipeThrough(new DecompressionStream("gzip")), {
    filter: ({ name }) => paths.has(name),
  });
  return entries.map(({ header, data }) => [paths.get(header.name) as string, data as Uint8Array]);
}

async function download(pin: PinnedPackage, source: Source): Promise<Uint8Array[]> {
  const refusal = (cause: string, fix = TRY_AGAIN): GrammarError =>
    new GrammarError(
      "upstream_error",
      `Nothing was installed, because ${pin.name}@${pin.version} from ${source.registry.host} ${cause}.`,
      fix,
    );
  const silent = new AbortController();
  const silence = setTimeout(() => silent.abort(), SILENCE_MS);
  const chunks: Uint8Array[] = [];
  const hash = createHash("sha512");
  let [status, size] = [0, 0];
  try {
    const response = await request(pin, {
      ...source,
      signal: AbortSignal.any([source.signal, silent.signal]),
    });
    status = response.status;
    for await (const chunk of response.body) {
      size += chunk.length;
      if (status !== 200 || size > pin.bytes) break;
      silence.refresh();
      chunks.push(chunk);
      hash.update(chunk);
      source.onBytes(chunk.length);
    }
  } catch (error) {
    source.signal.throwIfAborted();
    if (silent.signal.aborted) throw refusal(`sent nothing for ${SILENCE_MS / 1000} seconds`);
    if (!(error instanceof GrammarError)) throw error;
    if (status === 0)
      throw refusal(`could not be fetched. ${error.message.replace(/\.$/, "")}`, `${error.fix} ${TRY_AGAIN}`);
  } finally {
    clearTimeout(silence);
  }
  if (status === 401 || status === 403)
    throw refusal(
      `was refused with ${status}`,
      "If the mirror needs a login, give --registry https://USER:TOKEN@HOST.",
    );
  if (status !== 200) throw refusal(`was answered with ${status}`);
  if (size > pin.bytes) throw refusal(`is larger than the pinned ${numeral(pin.bytes)} bytes`);
  if (size < pin.bytes) throw refusal(`ended after ${numeral(size)} of ${numeral(pin.bytes)} bytes`);
  if (`sha512-${hash.digest("base64")}` !== pin.integrity)
    throw refusal("does not have the pinned hash", `It was damaged or altered. ${TRY_AGAIN}`);
  return chunks;
}

/** Follows redirects. A login in the registry's address goes to that registry alone. */
async function request(
  { name, version }: PinnedPackage,
  { registry, stream, signal }: Source,
): Promise<StreamedResponse> {
  const { origin, pathname, username, password } = registry;
  const login = Buffer.from(querystring.unescape(`${username}:${password}`)).toString("base64");
  let url = new URL(
    `${origin}${pathname.replace(/\/+$/, "")}/${name}/-/${name.split("/").at(-1)}-${version}.tgz`,
  );
  for (let hops = 0; ; hops++) {
    const sendsLogin = (username || password) && url.origin === origin;
    const headers: Record<string, string> = sendsLogin ? { authorization: `Basic ${login}` } : {};
    const response = await stream({ method: "GET", url, headers, signal, repeatable: true });
    const { location = "" } = response.headers;
    const isRedirect = response.status >= 300 && response.status < 400 && location !== "";
    if (!isRedirect || hops === MAX_REDIRECTS || !isUrl(location, url.href)) return response;
    for await (const _ of response.body) break;
    url = new URL(location, url);
  }
}
