import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const ACCESS_SECONDS = 1;
const LONGEST_ANSWER_MS = 20;

/**
 * A loopback OAuth provider that rotates refresh tokens, with an API at any other path than `/token`. A spent refresh
 * token ends its grant, unless the grant `isLenient` and nothing that was given for that token has been used.
 *
 * `onRefresh(grant)` is called between the rotation and its answer, and what it gives is kept as the pair's `note`.
 * `onReuse(pair)` is given the pair that a spent token had already been traded for.
 */
export async function startProvider({ random, onRefresh, onReuse }) {
  const [byCode, byAccess, byRefresh] = [new Map(), new Map(), new Map()];

  function issue(grant, note) {
    const pair = { grant, note, isUsed: false };
    const answer = { access_token: randomUUID(), refresh_token: randomUUID() };
    byAccess.set(answer.access_token, pair);
    byRefresh.set(answer.refresh_token, pair);
    return { pair, answer: { ...answer, token_type: "Bearer", expires_in: ACCESS_SECONDS } };
  }

  function trade({ code, refresh_token }) {
    if (code) return issue(byCode.get(code)).answer;
    const spent = byRefresh.get(refresh_token);
    const { grant, next } = spent;
    if (grant.hasEnded) return undefined;
    spent.isUsed = true;
    if (next) {
      onReuse(next);
      grant.hasEnded = !grant.isLenient || next.isUsed;
      if (grant.hasEnded) return undefined;
    }
    const { pair, answer } = issue(grant, onRefresh(grant));
    spent.next = pair;
    return answer;
  }

  const server = createServer(async (request, response) => {
    const send = (status, body) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (request.url !== "/token") {
      const pair = byAccess.get(request.headers.authorization?.replace("Bearer ", ""));
      if (pair) pair.isUsed = true;
      return send(pair && !pair.grant.hasEnded ? 200 : 401, {});
    }
    const form = await text(request).catch(() => undefined);
    if (!form) return;
    const answer = trade(Object.fromEntries(new URLSearchParams(form)));
    await sleep(random.below(LONGEST_ANSWER_MS));
    send(answer ? 200 : 400, answer ?? { error: "invalid_grant" });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Stands for the owner's consent, and gives its code. */
    consent(grant) {
      const code = randomUUID();
      byCode.set(code, grant);
      return code;
    },
    close: () => server.close().closeAllConnections(),
  };
}
