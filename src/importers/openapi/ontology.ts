import { type Operation, stringsOf } from "./description.js";
import { wordsOfOperation } from "./keys.js";
import { wordsOf } from "./text.js";

/** Jobs that many APIs share, with words that mean little else. Sharing a name lets one filter span providers. */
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
  files: "file upload folder attachment document",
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
const FILLER = /^(?:api|apis|rest|default|controller|json|(?:v|api)?\d+)$/;

/** The job that an operation's words point to, or else its first tag, or else its first path segment. */
export function ontologyOf(operation: Operation): string {
  const tag = wordsOf(stringsOf(operation.definition.tags)[0] ?? "").filter((word) => !FILLER.test(word));
  const segments = operation.path.split("/").filter((segment) => !segment.includes("{"));
  const path = segments
    .map((segment) => wordsOf(segment).filter((word) => !FILLER.test(word)))
    .filter((words) => words.length > 0);
  const group = tag.length > 0 ? tag : (path[0] ?? []);
  const scores = new Map<string, number>();
  for (const [words, weight] of [
    [group, 3],
    [wordsOfOperation(operation), 2],
    [path.at(-1) ?? [], 1],
  ] as const) {
    for (const job of new Set(words.flatMap((word) => JOB_BY_WORD.get(singular(word)) ?? []))) {
      scores.set(job, (scores.get(job) ?? 0) + weight);
    }
  }
  const [best] = [...scores].sort((first, second) => second[1] - first[1]);
  return best?.[0] ?? (group.join("-") || "general").slice(0, 64);
}
