import {
  type Connection,
  type Send,
  sendInProcess,
  sendOverHttp,
  serverUrl,
} from "../../client/transport.js";
import {
  type AnnouncedServer,
  announcedServers,
  isListening,
  isRunning,
} from "../../hosts/node/announcements.js";
import { AS_SYSTEM_OWNER, DataFolder } from "../../hosts/node/data-folder.js";
import { Deployment } from "../../hosts/node/deployments.js";
import type { Settings } from "../../hosts/node/settings.js";
import { CONFIRMED_HEADER, NOTHING_CONFIRMED } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { recordedByRoot } from "../service/system/owner.js";

type Credential = Pick<Connection, "headers" | "ifRefused">;

/** Reaches GRAMMAR_URL, or else the local server, or else a server opened in this process on the data folder. */
export async function connect(settings: Settings, env: NodeJS.ProcessEnv): Promise<Connection> {
  return (await connectToRunning(settings, env)) ?? openInProcess(settings, env);
}

/** A server announces its loopback address by number. */
export const withoutLocalhost = (url: string): string => url.replace("//localhost:", "//127.0.0.1:");

const isSameServer = (named: string, url: string | undefined): boolean => withoutLocalhost(named) === url;

/** The owner key that this computer keeps for the server that commands reach. */
export function localOwnerKey(settings: Settings, env: NodeJS.ProcessEnv): string {
  const remote = remoteServer(settings, env);
  const deployment = remote && Deployment.at(remote, settings.data);
  if (!deployment) return new DataFolder(settings.data).key("owner");
  const saved = deployment.savedKey("owner");
  if (saved) return saved;
  throw new GrammarError(
    "not_found",
    `The owner key of ${remote} is not on this computer.`,
    "Run this on the computer that made it, or replace it with `npm run deploy -- --rotate owner`.",
  );
}

/** The address of the server that commands reach, unless that is one which this account runs on its data folder. */
export function remoteServer({ data }: Settings, env: NodeJS.ProcessEnv): string | undefined {
  const folder = new DataFolder(data);
  const moved = recordedByRoot().url ?? folder.move()?.url;
  const named = env.GRAMMAR_URL?.trim() && checkedUrl(env.GRAMMAR_URL.trim());
  if (!named || isSameServer(named, moved)) return moved;
  return announcedServers(data).some(({ url }) => isSameServer(named, url)) ? undefined : named;
}

export async function connectToRunning(
  settings: Settings,
  env: NodeJS.ProcessEnv,
): Promise<Connection | undefined> {
  const folder = new DataFolder(settings.data);
  const named = env.GRAMMAR_URL?.trim() ? checkedUrl(env.GRAMMAR_URL.trim()) : undefined;
  const given = givenCredential(settings, env);
  const overHttp = (url: string, credential: Credential): Connection => ({
    url,
    ...credential,
    send: sendOverHttp,
    close: async () => {},
  });
  const moved = folder.move()?.url;
  if (moved && (!named || isSameServer(named, moved))) {
    return {
      ...overHttp(moved, given ?? { headers: {}, ifRefused: AS_SYSTEM_OWNER }),
      ifAbsent: "It runs as a user of its own. See `sudo grammar service status`.",
    };
  }
  if (named && given) return overHttp(named, given);

  const local = (server: AnnouncedServer): Connection => ({
    ...overHttp(server.url, given ?? foundCredential(folder.key("owner"))),
    send: sendWhileRunning(settings.data, server),
  });
  if (named) {
    // The data folder's key goes only to an address that one of the folder's own servers announced.
    const own = announcedServers(settings.data).find(({ url }) => isSameServer(named, url));
    if (own) return local(own);
    const ifRefused = `Set GRAMMAR_TOKEN or TERMINAL_KEY for ${named}.`;
    const saved = Deployment.at(named, settings.data)?.savedKey("owner");
    return overHttp(named, { headers: saved ? foundCredential(saved).headers : {}, ifRefused });
  }
  for (const server of announcedServers(settings.data, settings.databaseUrl))
    if (await isListening(server.url)) return local(server);
  return undefined;
}

/** A command can outlive its server, and whatever program takes the port then must get no credential. */
const sendWhileRunning =
  (data: string, server: AnnouncedServer): Send =>
  async (url, request) => {
    const hasRestarted = (): boolean => announcedServers(data).some((later) => later.url === server.url);
    if (isRunning(server) || hasRestarted()) return sendOverHttp(url, request);
    throw Object.assign(new Error("it has stopped."), { code: "ECONNREFUSED" });
  };

/** Reaches the local server for as long as this process lives, and starts it whenever none is running. */
export async function connectOrStart(settings: Settings, env: NodeJS.ProcessEnv): Promise<Connection> {
  const given = givenCredential(settings, env);
  const [{ findServer }, { ensureServer }, { followServer }] = await Promise.all([
    import("./background/find.js"),
    import("./background/start.js"),
    import("./background/follow.js"),
  ]);
  const finder = { find: () => findServer(settings), ensure: () => ensureServer(settings, env) };
  const server = await finder.ensure();
  return {
    url: server.url,
    ...(given ?? foundCredential(new DataFolder(settings.data).key("owner"))),
    send: followServer(server, finder),
    close: async () => {},
  };
}

async function openInProcess(settings: Settings, env: NodeJS.ProcessEnv): Promise<Connection> {
  const { openServer } = await import("../../hosts/node/open.js");
  // A model that --embeddings names and a log of calls are for a server that stays.
  const logLevel = settings.logLevel === "off" ? "off" : "error";
  const { fetch, ownerKey, close } = await openServer({
    ...settings,
    embeddings: settings.embeddings && "off",
    logLevel,
    isCommand: true,
  });
  return {
    url: `http://127.0.0.1:${settings.port}`,
    ...(givenCredential(settings, env) ?? foundCredential(ownerKey)),
    isInProcess: true,
    send: sendInProcess(fetch),
    close: closeOnSignal(close),
  };
}

/** Commands that a call started are in process groups of their own, and would outlive an interrupted process. */
function closeOnSignal(close: () => Promise<void>): () => Promise<void> {
  let closing: Promise<void> | undefined;
  const closeOnce = (): Promise<void> =>
    (closing ??= close().finally(() => process.off("SIGINT", stop).off("SIGTERM", stop)));
  function stop(signal: NodeJS.Signals): void {
    if (process.stderr.isTTY)
      process.stderr.write("\nStopping. Press Ctrl-C again not to wait for running calls.\n");
    void closeOnce().finally(() => process.kill(process.pid, signal));
  }
  process.once("SIGINT", stop).once("SIGTERM", stop);
  return closeOnce;
}

/** Nobody gave the key, so whoever runs the command may be an agent. The server is told, and then approves nothing unasked. */
const foundCredential = (key: string): Credential => ({
  headers: { "x-terminal-key": key, [CONFIRMED_HEADER]: NOTHING_CONFIRMED },
  ifRefused: "The server was started with its own TERMINAL_KEY. Set the same one here.",
});

const ownerCredential = (key: string, ifRefused: string): Credential => ({
  headers: { "x-terminal-key": key },
  ifRefused,
});

function givenCredential({ ownerKey }: Settings, env: NodeJS.ProcessEnv): Credential | undefined {
  const token = env.GRAMMAR_TOKEN?.trim();
  // This is what a failed `GRAMMAR_TOKEN=$(grammar token mint …)` leaves, and it must not fall back to the owner.
  if (token === "")
    throw new GrammarError(
      "bad_request",
      "GRAMMAR_TOKEN is set, but empty.",
      "Set it to a token, or unset it to act as the owner.",
    );
  if (!/^[ -~]*$/.test(token || ownerKey || "")) {
    throw new GrammarError(
      "bad_request",
      `${token ? "GRAMMAR_TOKEN" : "TERMINAL_KEY"} holds characters that no credential has.`,
      "Set it again, on one line.",
    );
  }
  if (token) {
    return {
      headers: { authorization: `Bearer ${token}` },
      ifRefused:
        "Set GRAMMAR_TOKEN to a token of this server, or unset it. The owner key goes in TERMINAL_KEY.",
    };
  }
  return ownerKey
    ? ownerCredential(
        ownerKey,
        "Set TERMINAL_KEY to this server's owner key, or unset it to use the local one.",
      )
    : undefined;
}

function checkedUrl(text: string): string {
  const url = serverUrl(text);
  if (url) return url;
  throw new GrammarError(
    "bad_request",
    "GRAMMAR_URL is not a server's address.",
    "Write it like http://127.0.0.1:8787, or unset it to use the local server.",
  );
}
