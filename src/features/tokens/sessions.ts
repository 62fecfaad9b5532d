import { z } from "zod";
import { cannotSignItselfIn, spentLink } from "../../kernel/authority/refusals.js";
import type { Token } from "../../kernel/authority/token.js";
import { TokenCaller, tokenOf } from "../../kernel/authority/token-caller.js";
import { type Caller, OWNER_ACTOR, requireOwner } from "../../kernel/caller.js";
import { Change, capability } from "../../kernel/capability.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Database } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import { tokenBeneath } from "./beneath.js";
import { personalAmong } from "./personal.js";

const SESSIONS = { ontology: "sessions", tier: "deep", sensitive: true, effect: "write" } as const;

const isSignedIn = (caller: Caller): boolean => caller instanceof TokenCaller && caller.inSession;

async function requirePersonal(db: Database, token: Token): Promise<void> {
  if (token.refusal)
    throw new GrammarError(
      "invalid",
      `Nobody can sign in with it. ${token.refusal.message}`,
      "Mint a new one.",
    );
  if ((await personalAmong(db, [token])).length === 0)
    throw new GrammarError(
      "scope_mismatch",
      "That token was made for a program's one job, and nobody can sign in with it.",
      "Give the person a token of their own, with `grammar token invite NAME viewer`.",
    );
}

export function sessionCapabilities({ authority: { sessions, ownerKey }, store, allowances }: Services) {
  async function linkable(caller: Caller, named: string): Promise<Token> {
    if (tokenOf(caller)?.isCounted && !isSignedIn(caller)) throw cannotSignItselfIn();
    const token = await tokenBeneath(store.db, caller, named);
    await requirePersonal(store.db, token);
    return token;
  }

  return [
    capability({
      ...SESSIONS,
      key: "SESSION_LINK",
      what: "Make a link that signs one browser in, once, as a token or as the owner.",
      whenToUse: "a person is to use the console. `grammar open` and `grammar token link` call it.",
      args: {
        token: z
          .string()
          .optional()
          .describe("the id or name of your token or one beneath it; without it, the link is the owner's"),
      },
      example: "",
      tests: ["the link.", "expect url != null"],
      secret: ["url"],
      routes: ["POST /api/session/link"],
      access: "session",
      async run({ token: named }, { caller, baseUrl }) {
        if (named === undefined) requireOwner(caller, "make a link that names no token");
        const token = named === undefined ? undefined : await linkable(caller, named);
        const actor = token?.record.id ?? OWNER_ACTOR;
        return new Change(async ({ db }) => {
          const { value, expires_at } = await sessions.issue(db, "link", actor);
          return { url: `${baseUrl}/web/open?code=${value}`, actor, expires_at: sooner(expires_at, token) };
        });
      },
    }),
    capability({
      ...SESSIONS,
      key: "SESSION_START",
      what: "Start a browser session that stands for your credential.",
      whenToUse: "a browser trades a key, a token or a link for a cookie, at POST /api/session or /web/open.",
      args: { code: z.string().optional().describe("a sign-in link's code, to use up") },
      example: "",
      tests: ["the cookie's value, and the proof that goes with it.", "expect session != null"],
      secret: ["code", "session", "proof"],
      access: "session",
      async run({ code }, { caller }) {
        if (!isSignedIn(caller)) requireOwner(caller, "start a session except at POST /api/session");
        const token = tokenOf(caller);
        if (token) await requirePersonal(store.db, token);
        if (code !== undefined && (await sessions.actorOf(store.db, "link", code)) !== caller.actor)
          throw spentLink();
        return new Change(async ({ db }) => {
          if (code !== undefined && !(await sessions.end(db, code))) throw spentLink();
          const { value, expires_at } = await sessions.issue(db, "session", caller.actor);
          return { session: value, proof: sessions.proofOf(value), expires_at };
        });
      },
    }),
    capability({
      ...SESSIONS,
      key: "SESSION_END",
      what: "End a browser session.",
      whenToUse: "a browser signs out, at DELETE /api/session.",
      args: { session: z.string().describe("the cookie's value") },
      example: "a-cookie",
      tests: ["whether there was such a session.", "expect ended != null"],
      secret: ["session"],
      access: "session",
      async run({ session }, { caller, address }) {
        const isOwn = (await sessions.actorOf(store.db, "session", session)) === caller.actor;
        const mayEnd = isOwn || caller.kind === "owner";
        // This row runs without room, which repeating it must not turn into a way to store more.
        if (!mayEnd) allowances.requireRoom(allowances.accountsOf(caller, address));
        return new Change(async ({ db }) => ({ ended: mayEnd && (await sessions.end(db, session)) }));
      },
    }),
    capability({
      ...SESSIONS,
      key: "SESSION_REVOKE",
      what: "Sign a token out of every browser, and cancel its unused link. The token itself goes on.",
      whenToUse: "a person has lost a device, or their link went to someone else.",
      args: { token: z.string().describe("the id or name of your token or one beneath it") },
      example: "Dana",
      tests: ["how many sessions and links were ended.", "expect ended >= `0`"],
      routes: ["POST /api/session/revoke"],
      access: "session",
      async run({ token }, { caller }) {
        const { id } = (await tokenBeneath(store.db, caller, token)).record;
        return new Change(async ({ db }) => ({ id, ended: await sessions.endAllOf(db, id) }));
      },
    }),
    capability({
      ...SESSIONS,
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

const sooner = (time: string, token?: Token): string =>
  token?.expiresAt && token.expiresAt < time ? token.expiresAt : time;
