import { sha256 } from "../../kernel/hash.js";
import { isReservedKey } from "../../kernel/row.js";
import { wordsOf } from "./text.js";

const MOST_KEY_CHARS = 48;
const MOST_PREFIX_CHARS = 24;
const DIGEST_CHARS = 6;

/** What a provider's keys and vault names start with. */
export function prefixOf(provider: string): string {
  const name = wordsOf(provider)
    .join("_")
    .toUpperCase()
    .replace(/^\d/, "API_$&")
    .slice(0, MOST_PREFIX_CHARS)
    .replace(/_$/, "");
  return isReservedKey(`${name}_X`) ? name.replace(/^[^_]*/, "$&API") : name;
}

export const digestOf = (text: string): string => sha256(text).slice(0, DIGEST_CHARS).toUpperCase();

interface Naming<Item> {
  wordsOf(item: Item): string[];
  /** A text that is unique to the item. */
  identityOf(item: Item): string;
  isTaken?(key: string, item: Item): boolean;
}

/**
 * Makes a key from each item's words. A key that is shared, taken or too long gets a digest of the item's identity
 * as a suffix, and not a counter, so that keys do not depend on the order of the items.
 */
export function distinctKeys<Item>(prefix: string, items: Item[], naming: Naming<Item>): Map<Item, string> {
  const plain = new Map(
    items.map((item) => [item, [prefix, ...naming.wordsOf(item)].join("_").toUpperCase()]),
  );
  const counts = new Map<string, number>();
  for (const key of plain.values()) counts.set(key, (counts.get(key) ?? 0) + 1);
  return new Map(
    [...plain].map(([item, key]) => {
      const isFree = counts.get(key) === 1 && !isReservedKey(key) && !naming.isTaken?.(key, item);
      if (isFree && key.length <= MOST_KEY_CHARS) return [item, key];
      const digest = digestOf(naming.identityOf(item));
      return [item, `${abridge(key, prefix, MOST_KEY_CHARS - DIGEST_CHARS - 1)}_${digest}`];
    }),
  );
}

/** Drops words from the middle, since the first and the last say most: the verb and its object. */
function abridge(key: string, prefix: string, length: number): string {
  const words = key.slice(prefix.length + 1).split("_");
  const joined = (): string => [prefix, ...words].join("_");
  while (joined().length > length && words.length > 2) words.splice(Math.floor((words.length - 1) / 2), 1);
  return joined().slice(0, length).replace(/_$/, "");
}

/** Jobs that many APIs share, and the words that indicate them. A shared name lets one filter span providers. */
const WORDS_BY_JOB = {
  messaging: "message chat sms mms conversation channel thread reaction emoji dm",
  email: "email mail inbox broadcast newsletter",
  telephony: "call phone sip conference voice voip dial",
  payments: "payment pay refund payout charge checkout overpayment prepayment",
  billing: "billing invoice subscription",
  accounting: "accounting ledger journal tax expense budget bank",
  commerce: "order cart product inventory shipment catalog",
  contacts: "contact customer lead audience",
  calendar: "calendar meeting reminder appointment",
  files: "file filesystem upload folder attachment document",
  storage: "volume bucket snapshot backup storage",
  databases: "database sql replica",
  compute: "vm autoscale serverless",
  containers: "container kubernetes pod swarm registry",
  networking: "network firewall vpc ip cdn dns domain",
  monitoring: "monitoring metric alert uptime log audit",
  analytics: "analytics report usage statistics",
  ai: "completion embedding assistant ai inference llm eval tuning agent vector",
  media: "audio video photo recording transcription speech",
  identity: "user member role permission invite team profile account",
  auth: "auth oauth token credential login password secret certificate",
  webhooks: "webhook",
  search: "search",
  code: "repository repo commit branch",
  issues: "issue ticket milestone",
};

// A stemmer would go too far: it makes one word of "account" and "accounting".
const singular = (word: string): string => word.replace(/ies$/, "y").replace(/(?<=ch|x)es$|s$/, "");

const JOB_BY_WORD = new Map(
  Object.entries(WORDS_BY_JOB).flatMap(([job, words]) =>
    words.split(" ").map((word) => [singular(word), job] as const),
  ),
);

/** Chooses a row's ontology: the job whose words have the greatest total weight. */
export function jobOf(evidence: [words: string[], weight: number][]): string | undefined {
  const scores = new Map<string, number>();
  for (const [words, weight] of evidence) {
    for (const job of new Set(words.flatMap((word) => JOB_BY_WORD.get(singular(word)) ?? []))) {
      scores.set(job, (scores.get(job) ?? 0) + weight);
    }
  }
  return [...scores].sort((first, second) => second[1] - first[1])[0]?.[0];
}
