import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { WebSocket } from "ws";
import { LARGEST_FRAME } from "../../../kernel/machines/link.js";
import { untilAborted } from "../../../util/time.js";
import { endpointOf } from "../../shared/outbound/request.js";
import { proxyFor } from "../outbound/addresses.js";
import { openSocket } from "../outbound/connections.js";
import { trustedAuthorities } from "../outbound/outbound.js";
import { explainFailure, type Route } from "../outbound/route.js";

const LONGEST_REFUSAL = 16_384;

export type Dialled = { socket: WebSocket; connection: Duplex } | { status: number; body: string };

/**
 * Asks for a WebSocket, by the proxies and certificate authorities that `env` names. It follows no redirect. The
 * socket comes paused, so that its first frame waits for a listener. Aborting the signal ends the connection.
 */
export async function dial(
  url: URL,
  headers: Record<string, string>,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<Dialled> {
  const target = endpointOf(url);
  const route: Route = { target, proxy: proxyFor(target, env), needsTunnel: true };
  try {
    const connection = await openSocket(route, { authorities: trustedAuthorities(env), signal });
    const socket = new WebSocket(url, {
      headers,
      createConnection: () => connection,
      maxPayload: LARGEST_FRAME,
      perMessageDeflate: false,
    });
    const answered = new Promise<Dialled>((resolve, reject) => {
      socket.on("error", reject).once("open", () => {
        socket.pause();
        resolve({ socket, connection });
      });
      socket.once("unexpected-response", (_, response) => refusalIn(response).then(resolve, reject));
    });
    return await untilAborted(answered, signal);
  } catch (error) {
    signal.throwIfAborted();
    throw explainFailure(error, route, false);
  }
}

async function refusalIn(response: IncomingMessage): Promise<Dialled> {
  let body = "";
  for await (const text of response.setEncoding("utf8")) {
    body += text;
    if (body.length > LONGEST_REFUSAL) break;
  }
  return { status: response.statusCode ?? 502, body };
}
