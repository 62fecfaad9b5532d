// Who counts as one voter. Each gives the `author` that a verdict is stored under.
import { createHmac } from "node:crypto";
import { networkOf } from "../../../kernel/authority/rates.js";
import { tokenOf } from "../../../kernel/authority/token-caller.js";
import type { CallContext } from "../../../kernel/context.js";
import { hashJson } from "../../../kernel/hash.js";
import type { JsonObject } from "../../../kernel/json.js";

export type Voter = (blockId: string, version: number) => string;

export function voterOf({ caller, address = "" }: CallContext, voterKey: string): Voter {
  if (caller.kind === "anonymous") {
    // Keyed, or every IPv4 address could be tried. One for each version, so that a visitor's votes cannot be linked.
    return (blockId, version) =>
      createHmac("sha256", voterKey)
        .update(`${blockId} ${version} ${networkOf(address)}`)
        .digest("base64url");
  }
  const token = tokenOf(caller);
  // Minting a token or taking a lease must not make another voter. Inviting is meant to.
  const first = token?.record.invitation === null ? (token.holder ?? token).chain[0] : undefined;
  return () => first?.id ?? caller.actor;
}

/** An answer with no name is known by its votes on the block, so it neither replaces another's nor counts twice. */
export const pastedVoter =
  (name: string | undefined, votes: JsonObject[]): Voter =>
  (blockId) =>
    `pasted ${name?.toLowerCase() || hashJson(votes.filter(({ block_id }) => block_id === blockId))}`;
