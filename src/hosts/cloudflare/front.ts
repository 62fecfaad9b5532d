import { failureOf } from "../../kernel/answer.js";
import { GrammarError, messageOf, statusOf } from "../../kernel/errors.js";
import type { Environment } from "./platform.js";
import { explainQuota } from "./quotas.js";

/** Runs near the caller, and hands each request to the one object. */
export async function serveAtFront(
  request: Request,
  { SERVER, PUBLIC_NETWORK }: Environment,
): Promise<Response> {
  if (!PUBLIC_NETWORK && request.url.startsWith("http:")) return refusePlainHttp(request);
  try {
    return await SERVER.getByName("server").fetch(request);
  } catch (error) {
    if (!request.signal.aborted)
      console.error(JSON.stringify({ level: "error", event: "fault", fault: messageOf(error) }));
    return refusal(objectFailed(error));
  }
}

const refusal = (error: GrammarError): Response =>
  Response.json(failureOf(error), { status: statusOf(error.code), headers: { "cache-control": "no-store" } });

/** A browser is sent on. A program is refused, since a redirect would hide that its credential travels in the clear. */
function refusePlainHttp({ url, method, headers }: Request): Response {
  const secure = new URL(url.replace("http:", "https:"));
  if (method === "GET" && headers.get("accept")?.includes("text/html"))
    return Response.redirect(secure.href, 308);
  const fix = `Use ${secure.origin}, and replace any credential that was sent.`;
  return refusal(new GrammarError("forbidden", "This server answers only over HTTPS.", fix));
}

function objectFailed(error: unknown): GrammarError {
  const explained = explainQuota(error);
  if (explained instanceof GrammarError) return explained;
  const cause = (error as { overloaded?: boolean }).overloaded
    ? "Cloudflare finds the server overloaded."
    : "Cloudflare restarted the server, or could not reach it.";
  return new GrammarError(
    "unavailable",
    cause,
    "The call may have run. Check its effect, or send it again with the same Idempotency-Key.",
    { ran: true, retry_after: 1 },
  );
}
