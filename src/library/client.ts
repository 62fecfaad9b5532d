import { setTimeout as sleep } from "node:timers/promises";
import { Client as HttpClient } from "../client/client.js";
import { sendInProcess, sendOverHttp, serverUrl } from "../client/transport.js";
import type { Call } from "../kernel/answer.js";
import { type Current, NEW } from "../kernel/compare-and-swap.js";
import { GrammarError } from "../kernel/errors.js";
import type { Answer, Arguments, CallOptions, Client, ClientOptions } from "./types.js";

const FIRST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 1000;

export function connectClient(options: ClientOptions): Client {
  const credential = credentialOf(options);
  const url = checkedUrl(String(options.url ?? "http://127.0.0.1:8787"));
  const send = options.fetch ? sendInProcess(options.fetch) : sendOverHttp;

  async function call<Result>(
    key: string,
    args: Arguments = {},
    { select, idempotencyKey, signal }: CallOptions = {},
  ): Promise<Answer<Result>> {
    signal?.throwIfAborted();
    const http = new HttpClient(async () => ({
      url,
      headers: { ...credential, ...(idempotencyKey && { "idempotency-key": idempotencyKey }) },
      ifRefused: "Give createClient a token or the ownerKey of this server.",
      ifAbsent: "Check that the server is running, and that url is its address, with no path such as /api.",
      send: (address, request) => send(address, { ...request, signal }),
      close: async () => {},
    }));
    const { result, receipt, headers } = await http
      .dispatch({ key, args, select } as Call)
      .catch((error: unknown) => {
        throw signal?.aborted ? signal.reason : error;
      });
    return {
      result: result as Result,
      receipt,
      ...(headers && { headers: headers as Record<string, string> }),
    };
  }

  const update: Client["update"] = async (path, change, { attempts = 20, signal } = {}) => {
    for (let attempt = 1; ; attempt++) {
      const read = await call<Current>("OBJECT_READ", { path }, { signal }).catch((error: unknown) => {
        if (!hasCode(error, "not_found")) throw error;
      });
      const content = await change(read?.result.content);
      try {
        const current_hash = read?.result.current_hash ?? NEW;
        return await call("OBJECT_MUTATE", { path, current_hash, content }, { signal });
      } catch (error) {
        // Another writer may also have deleted the object, or created it.
        const wasOvertaken = hasCode(error, "STALE") || hasCode(error, read ? "not_found" : "exists");
        if (!(wasOvertaken && attempt < attempts)) throw error;
      }
      await sleep(Math.random() * Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** attempt));
    }
  };

  return { call, update };
}

const hasCode = (error: unknown, code: string): boolean =>
  error instanceof GrammarError && error.code === code;

function credentialOf({ token, ownerKey }: ClientOptions = {}): Record<string, string> {
  const given = (token ?? ownerKey)?.trim() ?? "";
  if ((token !== undefined && ownerKey !== undefined) || !/^[ -~]+$/.test(given)) {
    throw new GrammarError(
      "bad_request",
      "createClient needs exactly one credential, on one line.",
      "Give it token, from `grammar token mint`, or ownerKey, from `grammar key`.",
    );
  }
  return token ? { authorization: `Bearer ${given}` } : { "x-terminal-key": given };
}

function checkedUrl(text: string): string {
  const url = serverUrl(text);
  if (url) return url;
  throw new GrammarError(
    "bad_request",
    "The url is not a server's address.",
    "Write it like http://127.0.0.1:8787.",
  );
}
