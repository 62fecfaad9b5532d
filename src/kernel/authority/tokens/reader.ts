import { Batcher } from "../../../util/batcher.js";
import type { Database } from "../../store/store.js";
import type { Token } from "./token.js";
import { findToken } from "./tokens.js";

/** Requests that arrive together with one token share a read of it. The read starts after they came, so it misses no revocation. */
export function createTokenReader(db: Database): (secret: string) => Promise<Token | undefined> {
  const reads = new Batcher<string, Token | undefined>((secrets) => {
    const distinct = new Map([...new Set(secrets)].map((secret) => [secret, findToken(db, { secret })]));
    return Promise.all(secrets.map((secret) => distinct.get(secret)));
  });
  return (secret) => reads.add(secret);
}
