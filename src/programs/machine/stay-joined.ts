import type { Settings } from "../../hosts/node/settings.js";
import { type Dialled, dial } from "../../hosts/node/sockets/dial.js";
import { endWhenSilent } from "../../hosts/node/sockets/silence.js";
import { attach } from "../../hosts/node/sockets/upgrade.js";
import { type ErrorCode, GrammarError } from "../../kernel/errors.js";
import type { Executor } from "../../kernel/host/executor.js";
import { PING, PONG } from "../../kernel/host/socket.js";
import { tryParseJson } from "../../kernel/json.js";
import {
  LINK_PATH,
  LINK_VERSION,
  Link,
  type Notice,
  notice,
  VERSION_HEADER,
} from "../../kernel/machines/link.js";
import { patienceMs } from "../../kernel/machines/remote.js";
import { sleep } from "../../util/time.js";
import { handlersFor } from "./handlers.js";
import { ServedCalls } from "./serve-call.js";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 15_000;
/** A link that lasted this long has worked, and the pauses start short again. */
const STEADY_MS = 10_000;

/** The server's refusals that trying again cannot mend. */
const FINAL: ErrorCode[] = ["unauthorized", "revoked", "forbidden", "exists", "bad_request", "not_found"];

export interface Membership {
  url: string;
  token: string;
  settings: Settings;
  env: NodeJS.ProcessEnv;
  executor: Executor;
  onJoined(name: string): void;
  onLost(reason: GrammarError): void;
}

/** Keeps a link to the server until `stop` aborts. Fails if the server will not have this machine. */
export async function stayJoined(membership: Membership, stop: AbortSignal): Promise<void> {
  for (let failures = 0; !stop.aborted; failures++) {
    const startedAt = performance.now();
    const reason = await linkOnce(membership, stop);
    if (stop.aborted) return;
    if (FINAL.includes(reason.code)) throw reason;
    membership.onLost(reason);
    if (performance.now() - startedAt > STEADY_MS) failures = 0;
    const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS);
    await sleep((pauseMs * (1 + Math.random())) / 2, stop).catch(() => {});
  }
}

const lost = (message: string, fix = "Check the server and the network."): GrammarError =>
  new GrammarError("unavailable", message, fix);

const readNotice = (text: string): Notice | undefined => notice.safeParse(tryParseJson(text)).data;

function refusalIn(said: Notice | undefined): GrammarError | undefined {
  if (!said || !("error" in said)) return undefined;
  const isOlder = said.error === "not_found";
  const fix = isOlder
    ? "Check the address. A server that is older than machines must be upgraded."
    : said.fix;
  return new GrammarError(FINAL.find((code) => code === said.error) ?? "unavailable", said.message, fix);
}

/** Gives the reason why the link ended, or never began. */
async function linkOnce(membership: Membership, stop: AbortSignal): Promise<GrammarError> {
  const { url, token, env, settings } = membership;
  const attempt = new AbortController();
  const impatience = setTimeout(
    () => attempt.abort(lost("The server did not answer.")),
    2 * patienceMs(settings.limits.machine_silence_seconds),
  );
  stop.addEventListener("abort", () => attempt.abort(lost("Stopped.")), { signal: attempt.signal });
  try {
    const headers = { authorization: `Bearer ${token}`, [VERSION_HEADER]: LINK_VERSION };
    const dialled = await dial(new URL(url + LINK_PATH), headers, env, attempt.signal);
    clearTimeout(impatience);
    if ("socket" in dialled) return await serveLink(dialled, membership);
    return (
      refusalIn(readNotice(dialled.body)) ??
      lost(`${url} answered ${dialled.status}.`, "Check the address, and that any proxy passes WebSockets.")
    );
  } catch (error) {
    if (error instanceof GrammarError) return error;
    throw error;
  } finally {
    clearTimeout(impatience);
    attempt.abort();
  }
}

/** Resolves once the link has ended, and with it every process that it started. */
async function serveLink(
  { socket, connection }: Extract<Dialled, { socket: unknown }>,
  { executor, settings, onJoined }: Membership,
): Promise<GrammarError> {
  const { limits } = settings;
  const calls = new ServedCalls(limits);
  const ping = (): void => socket.send(PING);
  let stopBeating = endWhenSilent(socket, connection, limits.machine_silence_seconds, ping);
  let reason: GrammarError | undefined;
  await new Promise((done) => {
    attach(socket, (plain) => {
      const link = new Link(plain, (channel) => calls.serve(channel, handlers));
      const handlers = handlersFor({ executor, settings, folders: new Map(), ended: link.ended });
      link.ended.addEventListener("abort", done);
      return {
        closed: () => link.close(),
        receive(frame) {
          if (typeof frame !== "string") return link.receive(frame);
          if (frame === PONG || link.ended.aborted) return;
          const said = readNotice(frame);
          if (said && "resumed" in said) return link.dropChannels();
          if (said && "joined" in said) {
            stopBeating();
            stopBeating = endWhenSilent(socket, connection, said.silence_seconds, ping);
            return onJoined(said.joined);
          }
          reason = refusalIn(said);
          link.close();
        },
      };
    });
    socket.resume();
  });
  await calls.idle();
  return reason ?? lost("The link was lost.");
}
