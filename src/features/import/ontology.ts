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

/** The job that the most weight of words points to. */
export function jobOf(evidence: [words: string[], weight: number][]): string | undefined {
  const scores = new Map<string, number>();
  for (const [words, weight] of evidence) {
    for (const job of new Set(words.flatMap((word) => JOB_BY_WORD.get(singular(word)) ?? []))) {
      scores.set(job, (scores.get(job) ?? 0) + weight);
    }
  }
  return [...scores].sort((first, second) => second[1] - first[1])[0]?.[0];
}
