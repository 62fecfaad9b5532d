import { createHash, randomUUID } from "node:crypto";
import { RECOVERY_MS, within } from "../client.js";
import { inState } from "../compare.js";

const CALLBACK = "http://127.0.0.1/callback";

/** A client that has logged in to the server itself. When a refresh gets no answer, it sends the same token again. */
export class Grant {
  counts = { refreshes: 0, unanswered: 0 };
  refusals = [];
  callers = [[() => this.refresh(), 100]];

  constructor(rig) {
    this.rig = rig;
  }

  /** Gives `{}` if no answer came. */
  async post(path, body, headers) {
    try {
      const response = await fetch(this.rig.front.url + path, { method: "POST", body, headers });
      return { ...(await response.json()), status: response.status };
    } catch {
      return {};
    }
  }

  trade(form) {
    return this.post("/oauth/token", new URLSearchParams({ client_id: this.client_id, ...form }));
  }

  async prepare() {
    const { ownerKey } = this.rig;
    const metadata = JSON.stringify({ client_name: "Harness", redirect_uris: [CALLBACK] });
    const { client_id } = await this.post("/oauth/register", metadata, {
      "content-type": "application/json",
    });
    this.client_id = client_id;
    const code_verifier = randomUUID() + randomUUID();
    const request = new URLSearchParams({
      response_type: "code",
      client_id,
      redirect_uri: CALLBACK,
      code_challenge: createHash("sha256").update(code_verifier).digest("base64url"),
      code_challenge_method: "S256",
    }).toString();
    const consent = JSON.stringify({ key: "GRANT_ALLOW", args: { request, scope: ["read"] } });
    const { result } = await this.post("/api/dispatch", consent, { "x-terminal-key": ownerKey });
    const code = new URL(result.redirect).searchParams.get("code");
    this.tokens = await this.trade({ grant_type: "authorization_code", code, code_verifier });
  }

  get hasSucceeded() {
    return this.counts.refreshes > 0;
  }

  /** Uses the last access token that it was given, and then asks for the next. Gives whether both worked. */
  async refresh() {
    const { front, moments } = this.rig;
    if (this.refusals.length > 0) return false;
    const { access_token, refresh_token } = this.tokens;
    const echo = JSON.stringify({ key: "ECHO", args: ["granted"] });
    const used = await this.post("/api/dispatch", echo, { authorization: `Bearer ${access_token}` });
    moments.emit("clientLogin", front.server);
    const renewed = await this.trade({ grant_type: "refresh_token", refresh_token });
    this.refusals.push(...[used, renewed].filter(({ status }) => status >= 400 && status < 500));
    if (!renewed.status) this.counts.unanswered++;
    if (renewed.status !== 200) return false;
    this.tokens = renewed;
    this.counts.refreshes++;
    return used.ok;
  }

  async settle() {
    if (!(await within(RECOVERY_MS, async () => this.refusals.length > 0 || (await this.refresh()), 100)))
      this.rig.problems.push("The client that logged in can no longer refresh its token.");
  }

  check({ receipts, none }) {
    none("Refusals of the client that logged in", this.refusals);
    // One renewal traded the code.
    const answersLost = inState(receipts, "GRANT_RENEW", "ok").length - 1 - this.counts.refreshes;
    return { ...this.counts, answersLost };
  }
}
