import { GrammarError, quoted } from "../errors.js";
import { KEY_PATTERN, type RowFacts } from "../row.js";

const MAX_TERMS = 500;
export const SLUG = /^[a-z0-9][a-z0-9-]*$/;

/** What one token reaches. Its terms add up. */
export class Scope {
  /** The terms in their stored spelling. */
  readonly terms: string[];
  /** The keys that it names exactly. */
  readonly named = new Set<string>();
  /** If there are any, its rights on blocks and articles hold only in these. */
  readonly articles = new Set<string>();
  private readonly prefixes: string[] = [];
  private readonly broad = new Set<string>();

  /** Takes a list, or a space-separated string. */
  constructor(written: string | string[]) {
    const terms =
      typeof written === "string" ? written.replace(/,\s+/g, ",").split(/\s+/).filter(Boolean) : written;
    if (terms.length === 0 || terms.length > MAX_TERMS)
      throw badScope(`A scope needs from 1 to ${MAX_TERMS} terms.`);
    this.terms = [...new Set(terms.map((term) => this.add(term.trim())))];
  }

  /** Only its exact name reaches a sensitive row, whatever else happens to match it. */
  reaches({ key, effect, provider, ontology, sensitive }: RowFacts): boolean {
    if (this.named.has(key)) return true;
    if (sensitive) return false;
    const { broad } = this;
    return (
      broad.has("act") ||
      (effect === "read" && broad.has("read")) ||
      broad.has(`provider:${provider}`) ||
      broad.has(`ontology:${ontology}`) ||
      this.prefixes.some((prefix) => key.startsWith(prefix))
    );
  }

  /** It reaches rows only by key or prefix. */
  get isSharp(): boolean {
    return this.broad.size === 0;
  }

  private add(term: string): string {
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
    if (form === "article" && SLUG.test(value)) {
      this.articles.add(value);
      return lower;
    }
    if (!keys.every((key) => KEY_PATTERN.test(key))) throw badScope(`${quoted(term)} is not a scope.`);
    if (form === "row" || form === "rows") for (const key of keys) this.named.add(key);
    else if (form === "pfx") this.prefixes.push(...keys);
    else throw badScope(`${quoted(term)} is not a scope.`);
    return `${form}:${keys.join(",")}`;
  }
}

const badScope = (message: string): GrammarError =>
  new GrammarError(
    "bad_arguments",
    message,
    "Use read, act, row:KEY, rows:A,B, pfx:PREFIX_, provider:name, ontology:name or article:slug.",
    { argument: "scope" },
  );
