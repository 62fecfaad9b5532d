import { GrammarError, quoted } from "../errors.js";
import { KEY_PATTERN, type RowFacts } from "../row.js";
import { expandPresets } from "./presets.js";

/**
 * @reference format Scope terms
 * A scope is a list of up to 500 terms, or one string with spaces between them. The terms add up.
 *
 * | Term | Reaches |
 * |---|---|
 * | `row:KEY`, `rows:A,B` | Those rows. No other term reaches a sensitive row |
 * | `read` | Rows whose effect is `read` |
 * | `act` | All rows |
 * | `pfx:SLACK_` | Rows whose key has that prefix |
 * | `provider:x`, `ontology:x` | Rows with that provider or job |
 * | `except:TERM` | Removes what `TERM` matches, also as a flow's step and from a worker's leases |
 * | `decide:TERM` | No row. Its holder may [decide](rows.md#receipt_approve) others' held calls that `TERM` matches |
 * | `article:slug` | No row. It narrows rights on articles to those named, for child tokens too |
 * | `viewer`, `member`, `approver` | A [ready-made scope](../guides/run-it-for-a-team.md). The token stores its terms, which `grammar token list --json` shows, so no upgrade widens it |
 *
 * Every token may also search and read the directory, use `DISPATCH` and `DISPATCH_READ`, run scripts, read and replay
 * its own receipts, and manage the tokens beneath it. `except:` and `approve` match these rows only by `row:`, `rows:`
 * or `pfx:`. They count only against the allowance, and `SCRIPT_RUN` against `rate` too.
 *
 * `approve` takes the terms that match rows, and also `write` (writes and destructive calls) and `destructive`. It
 * holds flows that call a matching row too.
 */

export const MAX_TERMS = 500;
export const SLUG = /^[a-z0-9][a-z0-9-]*$/;

const EXCEPT = /^except:/i;
const DECIDE = /^decide:/i;

/** Takes a list, or a space-separated string. */
export const termsIn = (written: string | string[]): string[] =>
  typeof written === "string"
    ? written.replace(/,\s+/g, ",").split(/\s+/).filter(Boolean)
    : written.map((term) => term.trim());

/** The rows that some terms match between them. */
class RowSet {
  /** The keys that it names exactly. */
  readonly named = new Set<string>();
  readonly broad = new Set<string>();
  private readonly prefixes: string[] = [];

  has(row: RowFacts): boolean {
    const { broad } = this;
    return (
      this.hasKey(row.key) ||
      broad.has("act") ||
      (row.effect === "read" && broad.has("read")) ||
      broad.has(`provider:${row.provider}`) ||
      broad.has(`ontology:${row.ontology}`)
    );
  }

  /** Only its exact name reaches a sensitive row, whatever else happens to match it. */
  reaches(row: RowFacts): boolean {
    return row.sensitive ? this.named.has(row.key) : this.has(row);
  }

  hasKey(key: string): boolean {
    return this.named.has(key) || this.prefixes.some((prefix) => key.startsWith(prefix));
  }

  /** Gives the term's stored spelling, or undefined if it is not one that matches rows. */
  add(term: string): string | undefined {
    const [, written = term, value = ""] = /^([^:]*):(.*)$/s.exec(term) ?? [];
    const form = written.toLowerCase();
    const keys = value.toUpperCase().split(",");
    const lower = term.toLowerCase().toWellFormed();
    if (
      lower === "read" ||
      lower === "act" ||
      (["provider", "ontology"].includes(form) && /^.{1,64}$/.test(value))
    ) {
      this.broad.add(lower);
      return lower;
    }
    if (!keys.every((key) => KEY_PATTERN.test(key))) return undefined;
    if (form === "row" || form === "rows") for (const key of keys) this.named.add(key);
    else if (form === "pfx") this.prefixes.push(...keys);
    else return undefined;
    return `${form}:${keys.join(",")}`;
  }
}

/** Terms that add up, less those under `except:`, in whatever order they were written. */
export class Terms {
  /** In their stored spelling. */
  readonly terms: string[];
  readonly included = new RowSet();
  readonly excepted = new RowSet();

  /** `ownTerm` gives the stored spelling of the further terms that this kind of list has. */
  constructor(
    written: string | string[],
    ownTerm: (term: string) => string | false | undefined,
    refuse: (message: string) => GrammarError,
  ) {
    const terms = termsIn(written);
    if (terms.length === 0 || terms.length > MAX_TERMS)
      throw refuse(`A scope needs from 1 to ${MAX_TERMS} terms.`);
    const stored = terms.map((term) => {
      const own = ownTerm(term);
      if (own) return own;
      const isException = EXCEPT.test(term);
      const spelling = (isException ? this.excepted : this.included).add(term.replace(EXCEPT, ""));
      if (spelling === undefined) throw refuse(`${quoted(term)} is not a scope.`);
      return isException ? `except:${spelling}` : spelling;
    });
    if (stored.every((term) => EXCEPT.test(term)))
      throw refuse("except: only takes rows away, so it needs another term beside it, such as act.");
    this.terms = [...new Set(stored)];
  }
}

const articleIn = (term: string): string | undefined => /^article:(.*)$/is.exec(term)?.[1];

/** What one token reaches. */
export class Scope extends Terms {
  readonly named = this.included.named;
  /** If there are any, its rights on blocks and articles hold only in these. */
  readonly articles = new Set(this.terms.flatMap((term) => articleIn(term) ?? []));

  private readonly decided: RowSet;

  constructor(written: string | string[]) {
    const decided = new RowSet();
    const ownTerm = (term: string): string | false | undefined => {
      if (!DECIDE.test(term)) return SLUG.test(articleIn(term) ?? "") && term.toLowerCase();
      const spelling = decided.add(term.replace(DECIDE, ""));
      return spelling && `decide:${spelling}`;
    };
    super(expandPresets(termsIn(written)), ownTerm, badScope);
    this.decided = decided;
  }

  reaches(row: RowFacts): boolean {
    return this.included.reaches(row) && !this.excepted.has(row);
  }

  decides(row: RowFacts): boolean {
    return this.decided.reaches(row) && !this.excepted.has(row);
  }

  /** It reaches rows by more than their keys and prefixes. */
  get isBroad(): boolean {
    return this.included.broad.size > 0;
  }
}

const badScope = (message: string): GrammarError =>
  new GrammarError(
    "bad_arguments",
    message,
    "Use viewer, member, approver, read, act, row:KEY, rows:A,B, pfx:PREFIX_, provider:name, ontology:name or article:slug. Before a term that matches rows, except: takes them away, and decide: gives only the say on their held calls.",
    { argument: "scope" },
  );
