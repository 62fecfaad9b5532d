import type { WorkLimit } from "../../features/import/work-limit.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import type { ConvertDescription } from "../../kernel/host/host.js";
import { stringifyJson } from "../../kernel/json.js";
import { OVER_BUDGET, stepsLeft, within } from "../../kernel/metering/meter.js";
import { Semaphore } from "../../util/concurrency.js";
import { pacer } from "../../util/time.js";
import { TOO_MANY_REQUESTS } from "./outbound.js";

/** About 60 MB while they are parsed. OpenAI's description, 3 MB of YAML, counts as 550,000. */
const MOST_TOKENS = 600_000;
const MOST_STEPS = { atOnce: 5_000_000, inAll: 50_000_000 };

/** Converts on the serving thread, and one description at a time, since one can take half of the memory. */
export function createConvertDescription(): ConvertDescription {
  const slot = new Semaphore(1);
  return (description, read, signal) => slot.run(signal, () => convert(description, read, signal));
}

const convert: ConvertDescription = async ({ location, options }, read, signal) => {
  const { convertOpenApi } = await import("../../features/import/openapi/convert.js");
  const limit = new SharedThread(signal);
  const readOrRefuse = (url: URL, isOptional?: boolean): Promise<Uint8Array> =>
    read(url, isOptional).catch((error: unknown) => {
      if (!isOptional && messageOf(error).includes(TOO_MANY_REQUESTS)) limit.refuse("has too many files");
      throw error;
    });
  try {
    const { rows, ...rest } = await convertOpenApi(new URL(location), {
      ...(options as { provider: string }),
      read: readOrRefuse,
      limit,
    });
    return { rows: rows.map((row) => stringifyJson(row)), rest: stringifyJson(rest) };
  } finally {
    limit.check();
  }
};

class SharedThread implements WorkLimit {
  private readonly pace = pacer();
  private tokens = 0;
  private steps = 0;
  /** It is kept, since a conversion goes on past a file that it cannot read. */
  private refusal?: GrammarError;

  constructor(private readonly signal: AbortSignal) {}

  hold(tokens: number): Promise<void> | undefined {
    this.tokens += tokens;
    if (this.tokens > MOST_TOKENS) this.refuse("needs too much memory");
    this.check();
    return this.pace();
  }

  async run<Result>(work: () => Result): Promise<Result> {
    await this.pace();
    this.check();
    const steps = Math.min(MOST_STEPS.atOnce, MOST_STEPS.inAll - this.steps);
    const result = within({ steps, countsRisks: true }, () => {
      const done = work();
      this.steps += steps - stepsLeft();
      return done;
    });
    return result === OVER_BUDGET ? this.refuse("takes too much work") : result;
  }

  check(): void {
    this.signal.throwIfAborted();
    if (this.refusal) throw this.refusal;
  }

  refuse(problem: string): never {
    this.refusal ??= new GrammarError(
      "too_large",
      `The description ${problem} to be converted on Cloudflare.`,
      "Import it with `grammar import openapi`, which converts it on your computer and sends the rows to GRAMMAR_URL.",
      { rule: "too_complex" },
    );
    throw this.refusal;
  }
}
