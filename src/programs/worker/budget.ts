import { setMaxListeners } from "node:events";
import { GrammarError } from "../../kernel/errors.js";
import { dollars, tokenCount } from "./report/text.js";

/** As the agent reports it. Tokens are all that were read, from a cache or not, and written. Cost is in US dollars. */
export type Usage = { tokens: number; cost?: number };

export type BudgetLimits = { maxTokens?: number; maxCost?: number };

/** An agent often passes a limit with its last answer, and then needs only a moment to end by itself. */
const GRACE_MS = 5000;

export function totalOf(usages: (Usage | undefined)[]): Usage | undefined {
  const known = usages.filter((usage) => usage !== undefined);
  if (known.length === 0) return undefined;
  const costs = known.flatMap(({ cost }) => cost ?? []);
  const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);
  return { tokens: sum(known.map(({ tokens }) => tokens)), cost: costs.length > 0 ? sum(costs) : undefined };
}

/** Holds a run to --max-tokens and --max-cost. */
export class Budget {
  /** Why no more attempts may start. */
  spent?: GrammarError;
  private readonly attempts = new Map<string, Usage>();
  private readonly reaching = new AbortController();
  private readonly pastGrace = new AbortController();
  /** Aborts when it is spent. */
  readonly signal = this.reaching.signal;
  /** Aborts a little later, to end the agents that are still working. */
  readonly deadline = this.pastGrace.signal;

  constructor(private readonly limits: BudgetLimits) {
    setMaxListeners(0, this.signal, this.deadline);
  }

  get used(): Usage | undefined {
    return totalOf([...this.attempts.values()]);
  }

  get costLeft(): number | undefined {
    const { maxCost } = this.limits;
    return maxCost && maxCost - (this.used?.cost ?? 0);
  }

  /** Takes all that an attempt has used so far. */
  update(attempt: string, usage: Usage): void {
    this.attempts.set(attempt, usage);
    const { maxTokens = Infinity, maxCost = Infinity } = this.limits;
    const { tokens = 0, cost = 0 } = this.used ?? {};
    const fix = "Unfinished work is kept. Start the run again to go on with it.";
    if (tokens >= maxTokens)
      this.end(`The run has used ${tokenCount(tokens)}, and reached --max-tokens.`, fix);
    if (cost >= maxCost) this.end(`The run has cost ${dollars(cost)}, and reached --max-cost.`, fix);
  }

  /** A limit cannot be kept once an agent has finished without saying what it used. */
  requireReported(usage: Usage | undefined): void {
    const { maxTokens, maxCost } = this.limits;
    if (maxTokens && !usage)
      this.end(
        "The agent reported no tokens, so --max-tokens cannot be kept.",
        "Leave out any argument that changes the agent's output format.",
      );
    if (maxCost && usage?.cost === undefined)
      this.end(
        "The agent reported no cost, so --max-cost cannot be kept.",
        "Choose a model whose price the agent knows, or use --max-tokens.",
      );
  }

  private end(message: string, fix: string): void {
    if (this.spent) return;
    this.spent = new GrammarError("unavailable", message, fix);
    this.reaching.abort();
    setTimeout(() => this.pastGrace.abort(), GRACE_MS).unref();
  }
}
