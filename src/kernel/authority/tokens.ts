import { randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import { Batcher } from "../../util/concurrency.js";
import { now } from "../../util/time.js";
import { GrammarError } from "../errors.js";
import { newId, sha256 } from "../hash.js";
import { parseStored } from "../json.js";
import { prepared } from "../store/queries.js";
import type { TokenRecord } from "../store/schema.js";
import type { Database, Store, Transaction } from "../store/store.js";
import type { ApprovalRule } from "./approval-rule.js";
import type { Scope } from "./scope.js";
import { exhausted, MAX_GENERATIONS, Token, type VaultMap } from "./token.js";

export const looksLikeToken = (text: string): boolean => /^gt_[\w-]{43}$/.test(text);

/** OAuth's secrets have a token's form too, so whatever hides or refuses a token does the same for them. */
export const newSecret = (): string => `gt_${randomBytes(32).toString("base64url")}`;

export interface Grant {
  scope: Scope;
  name?: string;
  /** In seconds. */
  ttl?: number;
  uses?: number;
  rate?: number;
  /** In bytes a day. */
  allowance?: number;
  approve?: ApprovalRule;
  /** Only the owner may give one. */
  vault?: VaultMap;
  lease?: { task: string; holder?: string };
  /** The slug of an article. Such a token may travel in a URL, and only a visitor's reads come free with it. */
  invitation?: string;
}

/** Makes a token. Only its hash is stored, so the secret can be shown just this once. */
export async function mintToken(
  transaction: Transaction,
  grant: Grant,
  parent?: Token,
): Promise<{ secret: string; token: Token }> {
  const ancestors = parent?.chain ?? [];
  if (parent?.canMint === false) {
    throw new GrammarError(
      "too_large",
      `Tokens go at most ${MAX_GENERATIONS} generations deep.`,
      "Mint from a token nearer the owner.",
    );
  }
  const secret = newSecret();
  const id = newId("tok");
  const created_at = now();
  const ownExpiry = grant.ttl && new Date(Date.parse(created_at) + grant.ttl * 1000).toISOString();
  const record: TokenRecord = {
    id,
    hash: sha256(secret),
    name: grant.name ?? null,
    scope: JSON.stringify(grant.scope.terms),
    parent: parent?.record.id ?? null,
    lineage: [...ancestors.map((ancestor) => ancestor.id), id].join(" "),
    approve: grant.approve?.stored ?? null,
    rate: grant.rate ?? null,
    uses: grant.uses ?? null,
    uses_left: grant.uses ?? null,
    allowance: grant.allowance ?? null,
    created_at,
    expires_at:
      [ownExpiry, parent?.record.expires_at].filter((time) => typeof time === "string").sort()[0] ?? null,
    revoked_at: null,
    task: grant.lease?.task ?? null,
    holder: grant.lease?.holder ?? null,
    invitation: grant.invitation ?? null,
    vault: await vaultMapFor(transaction.db, grant, parent),
  };
  await transaction.insert("tokens", [record]);
  return { secret, token: new Token([...ancestors, record]) };
}

/** A lease is minted from its task's creator but used by its worker, whose own accounts come first. */
async function vaultMapFor(db: Database, { vault, lease }: Grant, parent?: Token): Promise<string | null> {
  const worker = lease?.holder
    ? await db.selectFrom("tokens").select("vault").where("id", "=", lease.holder).executeTakeFirst()
    : undefined;
  const map = { ...vault, ...parent?.vault, ...parseStored<VaultMap>(worker?.vault ?? "{}") };
  return Object.keys(map).length > 0 ? JSON.stringify(map) : null;
}

const byId = prepared((db) => db.selectFrom("tokens").selectAll().where("id", "=", ""));
const byHash = prepared((db) => db.selectFrom("tokens").selectAll().where("hash", "=", ""));
const accessByHash = prepared((db) => db.selectFrom("access_secrets").selectAll().where("hash", "=", ""));

/** From the database, so that a revocation holds at once on every node. */
export async function findToken(
  db: Database,
  by: { id: string } | { secret: string },
): Promise<Token | undefined> {
  const [record] = await ("id" in by ? byId(db, by.id) : byHash(db, sha256(by.secret)));
  if (!record && "secret" in by) return findByAccessSecret(db, by.secret);
  const [token] = record ? await withAncestors(db, [record]) : [];
  const holder = token?.chain.find((link) => link.holder !== null)?.holder;
  return token && holder ? new Token(token.chain, await findToken(db, { id: holder })) : token;
}

async function findByAccessSecret(db: Database, secret: string): Promise<Token | undefined> {
  const [access] = await accessByHash(db, sha256(secret));
  const token = access && (await findToken(db, { id: access.token }));
  return token && new Token(token.chain, token.holder, access);
}

export async function withAncestors(db: Database, records: TokenRecord[]): Promise<Token[]> {
  const ids = [...new Set(records.flatMap(({ lineage }) => lineage.split(" ").slice(0, -1)))];
  const ancestors =
    ids.length > 0 ? await db.selectFrom("tokens").selectAll().where("id", "in", ids).execute() : [];
  const known = new Map([...ancestors, ...records].map((record) => [record.id, record]));
  return records.map(
    ({ lineage }) => new Token(lineage.split(" ").map((id) => known.get(id) as TokenRecord)),
  );
}

/** Spends a use of the token and of each ancestor. Root first, so that two spenders cannot deadlock. */
export async function spendUse({ db }: Transaction, token: Token): Promise<void> {
  for (const { id } of token.chain.filter(({ uses }) => uses !== null)) {
    const spent = await db
      .updateTable("tokens")
      .set((column) => ({ uses_left: column("uses_left", "-", 1) }))
      .where("id", "=", id)
      // An edit may have lifted the limit since the token was read.
      .where((where) => where.or([where("uses_left", ">", 0), where("uses_left", "is", null)]))
      .returning("id")
      .executeTakeFirst();
    if (!spent) throw exhausted();
  }
}

/** One write revokes all beneath it too, since every use checks the ancestors. */
export async function revokeToken({ db }: Transaction, id: string): Promise<void> {
  await db
    .updateTable("tokens")
    .set({ revoked_at: now() })
    .where("id", "=", id)
    .where("revoked_at", "is", null)
    .execute();
}

const REMEMBERED_TOKENS = 1000;

/**
 * Requests that arrive together with one token share a read of it, and so do later ones while the store is
 * unchanged. The store is asked after they came, so no revocation is missed. A read for each call would be slow, since
 * every commit of receipts empties the reading connection's cache.
 */
export function createTokenReader(store: Store): (secret: string) => Promise<Token | undefined> {
  const known = new LRUCache<string, { revision: number; token: Token }>({ max: REMEMBERED_TOKENS });
  async function read(secret: string, revision: number | undefined): Promise<Token | undefined> {
    const hash = sha256(secret);
    const last = known.get(hash);
    if (last && last.revision === revision) {
      last.token.readAt = performance.now();
      return last.token;
    }
    const token = await findToken(store.db, { secret });
    if (token && revision !== undefined) known.set(hash, { revision, token });
    return token;
  }
  const reads = new Batcher<string, Token | undefined>(async (secrets) => {
    const revision = store.revision?.();
    const distinct = new Map([...new Set(secrets)].map((secret) => [secret, read(secret, revision)]));
    return Promise.all(secrets.map((secret) => distinct.get(secret)));
  });
  return (secret) => reads.add(secret);
}
