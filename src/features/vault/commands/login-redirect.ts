import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createInterface } from "node:readline";
import type { Context } from "../../../doors/cli/command.js";
import { GrammarError, messageOf, quoted } from "../../../kernel/errors.js";
import { isLoopback } from "../../../util/loopback.js";
import { parseUrl } from "../../../util/url.js";

interface Redirect {
  uri: string;
  /** The address to which the browser comes back with this state, or the same address pasted at a terminal. */
  arrival(state: string | null, until: string): Promise<string>;
  close(): void;
}

/** Listens for the browser on this machine, wherever the server is. Port 0 stands for any free one. */
export async function listenForRedirect({ stdin, output }: Context, wanted: string): Promise<Redirect> {
  const url = parseUrl(wanted);
  if (url?.protocol !== "http:" || !isLoopback(url.hostname)) {
    throw new GrammarError(
      "bad_request",
      `This command cannot listen at ${quoted(wanted)}.`,
      "Give a --port up to 65535, or a --redirect-uri such as http://127.0.0.1:8976/callback.",
    );
  }
  let offer = (_address: string): boolean => false;
  let stopWaiting = (): void => {};
  const server = createServer((request, response) => {
    const isAwaited = offer(url.origin + request.url);
    response
      .writeHead(isAwaited ? 200 : 404, { "content-type": "text/plain; charset=utf-8", connection: "close" })
      .end(
        isAwaited ? "Close this page. The terminal has the outcome.\n" : "No login waits for this address.\n",
      );
  });
  const host = url.hostname === "localhost" ? "127.0.0.1" : url.hostname.replace(/[[\]]/g, "");
  await once(server.listen(Number(url.port || 80), host), "listening").catch((error: unknown) => {
    throw new GrammarError(
      "unavailable",
      `This command cannot listen at ${url.host}: ${messageOf(error)}`,
      "Stop what uses that port, or give another with --port.",
    );
  });
  const isFixed = url.port !== "0";
  url.port = String((server.address() as AddressInfo).port);

  return {
    // Providers compare it letter by letter with the one that was registered.
    uri: isFixed ? wanted : url.href,
    arrival: (state, until) =>
      new Promise((resolve, reject) => {
        offer = (address) => {
          const isAwaited = parseUrl(address)?.searchParams.get("state") === state;
          if (isAwaited) resolve(address);
          return isAwaited;
        };
        const late = new GrammarError("timeout", "The browser did not come back in time.", "Log in again.");
        const timer = setTimeout(() => reject(late), Date.parse(until) - Date.now());
        const pasted = stdin.isTTY ? createInterface({ input: stdin }) : undefined;
        pasted?.on("line", (line) => {
          if (!offer(line.trim())) output.note("That is not this login's answer. Paste the whole address.");
        });
        stopWaiting = () => {
          clearTimeout(timer);
          pasted?.close();
        };
      }),
    close() {
      stopWaiting();
      server.close().closeAllConnections();
    },
  };
}
