import { z } from "zod";
import type { Authority } from "../../../kernel/authority/authority.js";
import { spentLink } from "../../../kernel/authority/refusals.js";
import { Change, capability } from "../../../kernel/capability.js";

const OWNERS = { ontology: "sessions", tier: "deep", sensitive: true, effect: "write" } as const;

/** Each of these hands out the owner's own authority, so no scope reaches them. */
export function ownerCapabilities({ sessions, ownerKey }: Authority) {
  return [
    capability({
      ...OWNERS,
      key: "SESSION_LINK",
      what: "Make a link that signs one browser in as the owner, once, within five minutes.",
      whenToUse: "the owner wants to use the server's pages. `grammar open` calls it.",
      args: {},
      example: "",
      tests: ["the link.", "expect url != null"],
      secret: ["url"],
      routes: ["POST /api/session/link"],
      access: "owner",
      run(_args, { baseUrl }) {
        return new Change(async ({ db }) => {
          const { value, expires_at } = await sessions.issue(db, "link");
          return { url: `${baseUrl}/web/open?code=${value}`, expires_at };
        });
      },
    }),
    capability({
      ...OWNERS,
      key: "SESSION_START",
      what: "Start a browser session as the owner.",
      whenToUse: "a browser trades the owner key or a link for a cookie, at POST /api/session or /web/open.",
      args: { code: z.string().optional().describe("a sign-in link's code, to use up") },
      example: "",
      tests: ["the cookie's value, and the proof that goes with it.", "expect session != null"],
      secret: ["code", "session", "proof"],
      access: "owner",
      run({ code }) {
        return new Change(async ({ db }) => {
          if (code !== undefined && !(await sessions.end(db, code))) throw spentLink();
          const { value, expires_at } = await sessions.issue(db, "session");
          return { session: value, proof: sessions.proofOf(value), expires_at };
        });
      },
    }),
    capability({
      ...OWNERS,
      key: "SESSION_END",
      what: "End a browser session.",
      whenToUse: "a browser signs out, at DELETE /api/session.",
      args: { session: z.string().describe("the cookie's value") },
      example: "a-cookie",
      tests: ["whether there was such a session.", "expect ended != null"],
      secret: ["session"],
      access: "owner",
      run({ session }) {
        return new Change(async ({ db }) => ({ ended: await sessions.end(db, session) }));
      },
    }),
    capability({
      ...OWNERS,
      key: "OWNER_KEY_ROTATE",
      what: "Replace the owner key. The old one, and every browser session, stops working; tokens do not.",
      whenToUse: "the owner key may have leaked.",
      args: {},
      example: "",
      tests: ["the new key.", "expect key != null"],
      effect: "destructive",
      ontology: "secrets",
      secret: ["key"],
      reachesOutside: true,
      routes: ["POST /api/keys/owner/rotate"],
      access: "owner",
      run() {
        return { key: ownerKey.rotate() };
      },
    }),
  ];
}
