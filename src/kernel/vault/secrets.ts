import { GrammarError } from "../errors.js";
import type { Json } from "../json.js";
import { ifQuick, OVER_BUDGET } from "../metering/meter.js";
import type { Offload } from "../metering/offload.js";
import { hostFlag, hostMatches } from "./hosts.js";
import { partsOf, Redactor } from "./redactor.js";

/**
 * Passwords that software ships with, and those that stand beside a key which is sent as the user name. They
 * keep nobody out, and cutting them from results would spoil every one that holds the word.
 */
const COMMON_WORD =
  /^(?:postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|redis|neo4j|oracle|elastic|clickhouse|rabbitmq|grafana|minio(?:admin)?|root|admin(?:istrator)?|guest|user|default|pass(?:word)?|secret|changeme|example|demo|test(?:ing)?|dev(?:elopment)?|local(?:host)?|docker|x|x-oauth-basic|api(?:[_-]?(?:key|token))?|token)$/i;
/** A setting that is kept in the vault, such as a version or a switch. It is guessed at once, and is in most results. */
const SETTING = /^(?:.{1,2}|true|false|null)$/i;
export const SHORTEST_KEY = 16;

export interface Secret {
  name: string;
  value: string;
  hosts: string[];
  /** Its name in the vault, where the caller's token maps the row's name to another. */
  storedAs?: string;
  /** The OAuth login whose access token it is. */
  login?: string;
  /** Its other recent tokens. On a shared session, a request may have left with another call's. */
  otherValues?(): string[];
  /** Gives a token in place of this one. Absent where there can be none. */
  renew?(): Promise<string>;
}

type Named = Pick<Secret, "name" | "value">;

/** The vault values that one call uses, with the two rules about them: where they go, and that none comes back. */
export class Secrets {
  static readonly NONE = new Secrets([]);

  private readonly hidden: Named[];
  private readonly userNames = new Set<string>();
  private redactor?: Redactor;

  /** `others` are not for the call to use. They are only kept out of what it gets back. */
  constructor(
    private readonly secrets: Secret[],
    private readonly others: Named[] = [],
  ) {
    this.hidden = secrets.flatMap(({ name, value }) => partsOf(value).map((part) => ({ name, value: part })));
  }

  valueOf(name: string): string | undefined {
    return this.secrets.find((secret) => secret.name === name)?.value;
  }

  /** Tells one account's credentials from another's, so that they never share an upstream session. */
  get account(): string {
    return this.secrets.map(({ name, storedAs = name }) => storedAs).join(" ");
  }

  /** The OAuth login that the call uses, if it uses one. */
  get login(): string | undefined {
    return this.secrets.find(({ login }) => login)?.login;
  }

  /** Replaces the tokens of logins, after a 401. False when there is nothing to renew. */
  async renew(): Promise<boolean> {
    let renewed = false;
    for (const secret of this.secrets) {
      const value = await secret.renew?.();
      if (value === undefined) continue;
      secret.value = value;
      this.hideToo(secret.name, value);
      renewed = true;
    }
    return renewed;
  }

  /** Also redacts a text that was made from secrets, such as a Basic credential. */
  hideToo(name: string, value: string): void {
    this.hidden.push({ name, value });
    this.redactor = undefined;
  }

  /** Redacts a Basic credential whole. Its user name is no secret, unless it is a key with no real password beside it. */
  hideBasic(name: string, pair: string): void {
    const [, user = "", password = ""] = /^([^:]*):(.*)$/s.exec(pair) ?? [];
    const isKey = password === "" || (COMMON_WORD.test(password) && user.length >= SHORTEST_KEY);
    if (!isKey && user !== password) this.userNames.add(user);
    this.hideToo(name, pair);
  }

  /** The name of a secret that may not be sent to this address, if there is one. */
  barredFrom(url: URL): string | undefined {
    const barred = this.secrets.find(({ hosts }) => !hosts.some((host) => hostMatches(host, url)));
    return barred?.login ?? barred?.storedAs ?? barred?.name;
  }

  requireAllowedAt(destination: URL): void {
    const barred = this.barredFrom(destination);
    if (barred) {
      const command = this.secrets.some(({ login }) => login === barred) ? "login" : "vault set";
      throw new GrammarError(
        "scope_mismatch",
        `The secret ${barred} may not be sent to ${destination.host}.`,
        `If it should be, ask the owner to run this, with a --host for each other host that it should keep: grammar ${command} ${barred} ${hostFlag(destination.host)}`,
      );
    }
  }

  /** Whether a text holds one of the call's secrets, even one that is too common a word to be redacted. */
  appearIn(text: string): boolean {
    return this.hidden.length > 0 && redactorOf(this.hidden).appearIn(text);
  }

  redact(value: Json): Json {
    return this.isEmpty ? value : this.currentRedactor().json(value);
  }

  /** For what an upstream sent, which may be large. */
  async redactResult(value: Json, offload: Offload): Promise<Json> {
    if (this.isEmpty) return value;
    const redactor = this.currentRedactor();
    const quick = ifQuick(() => redactor.json(value));
    if (quick !== OVER_BUDGET) return quick;
    const found = await offload("redact", redactor.redactions, value).catch((error: unknown) => {
      throw error instanceof GrammarError ? error.withDetails({ ran: true }) : error;
    });
    return found ? found.redacted : value;
  }

  /** For an error that may hold an upstream's whole answer. */
  async redactFailure(error: unknown, offload: Offload): Promise<unknown> {
    const quick = ifQuick(() => this.redactError(error));
    if (quick !== OVER_BUDGET) return quick;
    if (!(error instanceof GrammarError)) return this.redactError(error);
    const names = Object.keys(error.details).filter((name) => error.details[name] !== undefined);
    const parts = [error.message, error.fix, ...names.map((name) => error.details[name] ?? null)];
    const [message, fix, ...details] = (await this.redactResult(parts, offload)) as [
      string,
      string,
      ...Json[],
    ];
    return new GrammarError(
      error.code,
      message,
      fix,
      Object.fromEntries(names.map((name, at) => [name, details[at]])),
    );
  }

  /** An unexpected error is redacted too, since it goes to the log. */
  redactError(error: unknown): unknown {
    if (this.isEmpty) return error;
    if (!(error instanceof GrammarError)) {
      return new Error(
        this.redactText(error instanceof Error ? (error.stack ?? error.message) : String(error)),
      );
    }
    const details = Object.entries(error.details).map(([name, item]) => [name, item && this.redact(item)]);
    return new GrammarError(
      error.code,
      this.redactText(error.message),
      this.redactText(error.fix),
      Object.fromEntries(details),
    );
  }

  private get isEmpty(): boolean {
    return this.hidden.length === 0 && this.others.length === 0;
  }

  private redactText(text: string): string {
    return this.currentRedactor().text(text);
  }

  private currentRedactor(): Redactor {
    for (const { name, otherValues } of this.secrets) {
      for (const other of otherValues?.() ?? [])
        if (!this.hidden.some(({ value }) => value === other)) this.hideToo(name, other);
    }
    this.redactor ??= redactorOf(
      [...this.hidden, ...this.others].filter(
        ({ value }) => !COMMON_WORD.test(value) && !SETTING.test(value) && !this.userNames.has(value),
      ),
    );
    return this.redactor;
  }
}

const redactorOf = (values: Named[]): Redactor =>
  new Redactor(values.map(({ name, value }) => ({ value, placeholder: `[secret:${name}]` })));
