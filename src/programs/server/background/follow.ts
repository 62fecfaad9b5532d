import { type Send, sendOverHttp } from "../../../client/transport.js";
import { type AnnouncedServer, isRunning } from "../../../hosts/node/announcements.js";
import { GrammarError, messageOf } from "../../../kernel/errors.js";

interface Finder {
  find(): Promise<AnnouncedServer | undefined>;
  /** Finds the server, or starts it. */
  ensure(): Promise<AnnouncedServer>;
}

/** Sends to the data folder's server wherever it now is. A request is sent again only if it never left. */
export function followServer(first: AnnouncedServer, { find, ensure }: Finder): Send {
  let current = first;
  let ensuring: Promise<AnnouncedServer> | undefined;
  const ensureOnce = (): Promise<AnnouncedServer> =>
    (ensuring ??= ensure().finally(() => (ensuring = undefined)));

  const sendTo = ({ url: origin }: AnnouncedServer, ...[url, request]: Parameters<Send>): ReturnType<Send> =>
    // A kept connection that breaks leaves it unknown whether the call ran. A new one is refused outright.
    sendOverHttp(origin + url.slice(first.url.length), {
      ...request,
      headers: { ...request.headers, connection: "close" },
    }).catch((error: NodeJS.ErrnoException) => {
      throw error.code === "ECONNREFUSED" ? error : brokenOff(origin, error);
    });

  return async (url, request) => {
    if (isRunning(current)) {
      try {
        return await sendTo(current, url, request);
      } catch (error) {
        if (error instanceof GrammarError) throw error;
      }
    }
    // Listening for notices is no reason to undo `grammar stop`.
    const next = isOnlyListening(request) ? await find() : await ensureOnce();
    if (!next)
      throw new GrammarError("unavailable", "The server has stopped.", "The next call starts it again.");
    current = next;
    return sendTo(current, url, request);
  };
}

const isOnlyListening = ({ method, headers }: Parameters<Send>[1]): boolean =>
  method !== "POST" || headers["mcp-method"] === "subscriptions/listen";

const brokenOff = (url: string, error: Error): GrammarError =>
  new GrammarError(
    "unavailable",
    `The connection to ${url} broke before the answer came: ${messageOf(error)}.`,
    "The call may have run. Check whether it took effect before you repeat it.",
    { ran: true },
  );
