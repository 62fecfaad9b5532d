import { timingSafeEqual } from "node:crypto";
import type { Caller } from "../capability/caller.js";
import type { Capability } from "../capability/capability.js";
import { GrammarError } from "../core/errors.js";
import { sha256 } from "../core/hash.js";
import type { RowFacts } from "../core/row.js";

/** What a request presents, and where. */
export interface Credentials {
  terminalKey?: string;
  bearer?: string;
  /** MCP clients can send only a Bearer header, so there it may carry the owner key. */
  atMcpDoor?: boolean;
}

const OWNER: Caller = { kind: "owner", actor: "owner", sees: () => true, mayCall: () => true };

const SEND_THE_KEY = "Send the owner key in the x-terminal-key header. `grammar key` prints it.";

export const noCredential = (): GrammarError =>
  new GrammarError("unauthorized", "This needs a credential.", SEND_THE_KEY);

/** Decides who a request comes from, and so what it may do. */
export class Authority {
  private readonly ownerDigest: Buffer;
  readonly anonymous: Caller;

  constructor(ownerKey: string, openDirectory: boolean, openTo: (key: string) => Capability["openTo"]) {
    this.ownerDigest = Buffer.from(sha256(ownerKey));
    this.anonymous = {
      kind: "anonymous",
      actor: "anonymous",
      sees: () => openDirectory,
      mayCall: ({ key }: RowFacts) =>
        openTo(key) === "anyone" || (openTo(key) === "directory_readers" && openDirectory),
    };
  }

  /** A request with no credential is anonymous; one with a wrong credential is refused. */
  async identify({ terminalKey, bearer, atMcpDoor }: Credentials): Promise<Caller> {
    if (terminalKey !== undefined) {
      if (this.isOwnerKey(terminalKey)) return OWNER;
      throw new GrammarError(
        "unauthorized",
        "The x-terminal-key header is not this server's owner key.",
        SEND_THE_KEY,
      );
    }
    if (bearer === undefined) return this.anonymous;
    if (!this.isOwnerKey(bearer))
      throw new GrammarError("unauthorized", "The Bearer token is not known.", SEND_THE_KEY);
    if (atMcpDoor) return OWNER;
    throw new GrammarError(
      "unauthorized",
      "Here the owner key goes in x-terminal-key, not in Authorization.",
      SEND_THE_KEY,
    );
  }

  /** Digests are compared, in constant time, so that neither the key's length nor its start can be learned. */
  isOwnerKey(text: string): boolean {
    return timingSafeEqual(Buffer.from(sha256(text)), this.ownerDigest);
  }
}
