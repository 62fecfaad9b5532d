import type { Call, Failure } from "../answer.js";
import { CREDENTIAL } from "../host/observer.js";
import {
  isJsonObject,
  type Json,
  type JsonObject,
  knownTextOf,
  parseStored,
  stringifyJson,
  stringsIn,
} from "../json.js";
import type { CallInput } from "../ledger/ledger.js";
import { parseAuth } from "../syntax/auth.js";
import { SHORT_SECRET } from "../vault/redactor.js";
import { type CallTree, WITHHELD } from "./call-tree.js";
import { ALL_SECRET, type Fields, NO_SECRETS, type Secrecy } from "./secrecy.js";

/** Decides what one call's receipt holds of its arguments and outcome, and tells the call tree of its secrets. */
export class Payloads {
  private readonly given: Json;
  private bound?: JsonObject;
  /** Absent until the row is known, when nothing says yet which of the arguments are secret. */
  private secrecy?: Secrecy;
  private definesRows = false;
  private outcome?: "accepted" | "refused";
  private isOutputWithheld = false;
  /** The keys of the rows in a batch that were left out of it. */
  private skipped: Json[] = [];

  constructor(
    { args, body }: Call,
    private readonly receipt: string,
    private readonly tree: CallTree,
    /** It is, or runs beneath, a flow's step that handles a secret. */
    private readonly isConfidential: boolean,
  ) {
    this.given = args ?? body ?? null;
  }

  /** The call's texts, which a fault of the server's own may quote. */
  get texts(): string[] {
    return stringsIn([this.given, this.bound ?? null]);
  }

  noteRow(secrecy: Secrecy): void {
    const { definesRows = false } = secrecy;
    this.secrecy = secrecy;
    this.definesRows = typeof definesRows === "function" ? definesRows(this.given) : definesRows;
  }

  /** For a call that has been admitted. */
  async noteArguments(args: JsonObject): Promise<void> {
    const { secrecy = NO_SECRETS, tree, receipt } = this;
    this.bound = args;
    const secrets = textsOfFields(args, secrecy.args);
    if (secrets.length > 0)
      await (secrecy.takesCredential && !secrecy.isIndirect
        ? tree.hideEverywhere(secrets)
        : tree.hideUpwards(receipt, secrets));
    if (this.definesRows) await tree.hideUpwards(receipt, pastedCredentials(args));
  }

  /** For a call that failed, or was only previewed. */
  async noteRefusal(failure?: Failure): Promise<void> {
    const { secrecy = NO_SECRETS, bound, given } = this;
    this.outcome = "refused";
    // Arguments that do not fit may have put a secret, or part of one, under any name.
    const isMisfit = !bound || failure?.error === "bad_arguments";
    // So may a call to a misspelt key.
    if (isMisfit && (secrecy.args.length > 0 || !this.secrecy))
      await this.refuse(stringsIn(given).flatMap((text) => text.split("|")));
    else if (this.definesRows) await this.refuseRow(bound ?? given);
  }

  /** Keeps out of the record whatever in this row may be a credential. */
  private refuseRow(row: Json): Promise<void> {
    const omitted: Json[] = [];
    withoutUnchecked(row, (value) => omitted.push(value));
    return this.refuse(stringsIn(omitted).flatMap((text) => (text === row ? text.split("|") : text)));
  }

  /** The input as it may be recorded now. `forApproval` gives a row that waits whole, for its approver to read. */
  input(forApproval = false): CallInput {
    const given = this.bound ?? this.given;
    const args = this.redacted(this.declaredArguments(forApproval));
    return this.secrecy && args === given && !this.isOutputWithheld ? { args } : { args, withheld: true };
  }

  result(result: Json): Json {
    const fields = this.secrecy?.result ?? [];
    if (fields !== "all") this.tree.hideFromNowOn(textsOfFields(result, fields));
    this.outcome ??= "accepted";
    if (this.definesRows && isJsonObject(result) && Array.isArray(result.skipped)) {
      this.skipped = result.skipped.filter(isJsonObject).map(({ key = null }) => key);
      // The reason for which a row was skipped may quote it.
      const omitted: Json[] = [];
      withoutSkipped(this.bound ?? null, this.skipped, (value) => omitted.push(value));
      this.tree.hideInOutcomes(
        this.receipt,
        stringsIn(omitted).filter((text) => text.length >= SHORT_SECRET),
      );
    }
    // The preview of a call that hands on its arguments shows them, and no row has said which are secret.
    const isUnsorted = this.rules.forwards && this.outcome === "refused";
    const output = this.redacted(withoutFields(result, isUnsorted ? ["args"] : this.rules.result));
    this.isOutputWithheld = output !== result;
    return output;
  }

  failure(failure: Failure): Json {
    return this.rules.hidesFailure ? outlineOf(failure) : this.redacted(failure);
  }

  headers(headers: JsonObject | undefined): Json | undefined {
    return headers && this.rules.result !== "all" ? this.redacted(headers) : undefined;
  }

  redacted(value: Json): Json {
    return withoutCredentials(this.tree.redact(this.receipt, value));
  }

  private get rules(): Secrecy {
    return this.isConfidential ? ALL_SECRET : (this.secrecy ?? NO_SECRETS);
  }

  private declaredArguments(forApproval: boolean): Json {
    const { bound, given, outcome, rules } = this;
    if (!this.secrecy) return null;
    const fields = rules.forwards && rules.args !== "all" ? ["args"] : rules.args;
    const args = withoutFields(bound ?? given, fields);
    if (fields.length > 0 && (!bound || (outcome === "refused" && args !== bound))) return WITHHELD;
    if (!this.definesRows || forApproval) return args;
    return outcome === "accepted" ? withoutSkipped(args, this.skipped) : withoutUnchecked(args);
  }

  private refuse(texts: string[]): Promise<void> {
    return this.tree.hideUpwards(
      this.receipt,
      texts.map((text) => text.trim()).filter((text) => text.length >= SHORT_SECRET),
    );
  }
}

// What a receipt may hold of a value. Each function gives back the very same value if it leaves nothing out.

/** The fields of a row or an import in which nobody would paste a key. */
const PLAIN_FIELD =
  /^(?:key|keys|type|name|path|provider|source|ontology|tier|effect|expected_hash|current_hash)$/;

function withoutFields(value: Json, fields: Fields): Json {
  if (fields === "all") return WITHHELD;
  if (!isJsonObject(value)) return value;
  const present = fields.filter((name) => value[name] !== undefined);
  return present.length === 0
    ? value
    : { ...value, ...Object.fromEntries(present.map((name) => [name, WITHHELD])) };
}

const textsOfFields = (value: Json, fields: Fields): string[] =>
  fields === "all"
    ? stringsIn(value)
    : fields.flatMap((name) => (isJsonObject(value) && typeof value[name] === "string" ? value[name] : []));

/** A token or owner key that is passed where none belongs must not be kept either. */
function withoutCredentials(value: Json): Json {
  if (knownTextOf(value)?.search(CREDENTIAL) === -1) return value;
  if (!stringsIn(value).some((text) => text.search(CREDENTIAL) !== -1)) return value;
  return parseStored(stringifyJson(value).replace(CREDENTIAL, WITHHELD));
}

/** Of a row that has not been accepted, only the fields that cannot hold a credential. `omit` gets the others. */
function withoutUnchecked(given: Json, omit?: (value: Json) => void): Json {
  const omitted = (value: Json): Json => {
    omit?.(value);
    return WITHHELD;
  };
  if (!isJsonObject(given)) return omitted(given);
  const fields = Object.entries(given).map(([name, value = null]) => {
    if (name === "rows" && Array.isArray(value))
      return [name, value.map((row) => withoutUnchecked(row, omit))];
    return [name, PLAIN_FIELD.test(name) || stringsIn(value).length === 0 ? value : omitted(value)];
  });
  return Object.fromEntries(fields);
}

/** A batch is accepted though some of its rows are not. */
function withoutSkipped(args: Json, keys: Json[], omit?: (value: Json) => void): Json {
  if (keys.length === 0 || !isJsonObject(args) || !Array.isArray(args.rows)) return args;
  const isAccepted = (row: Json): boolean =>
    isJsonObject(row) && typeof row.key === "string" && !keys.includes(row.key);
  return { ...args, rows: args.rows.map((row) => (isAccepted(row) ? row : withoutUnchecked(row, omit))) };
}

/** What can be seen to be a credential among a row's or an import's fields, whether or not they are accepted. */
function pastedCredentials({ auth, url, rows }: JsonObject): string[] {
  return [
    ...(typeof auth === "string" && !isAuthForm(auth) ? [auth] : []),
    ...(typeof url === "string" && /\?.*=|^\w+:\/\/[^/]*@/.test(url) ? [url] : []),
    ...(Array.isArray(rows) ? rows.filter(isJsonObject).flatMap(pastedCredentials) : []),
  ];
}

function isAuthForm(auth: string): boolean {
  try {
    parseAuth(auth);
    return true;
  } catch {
    return false;
  }
}

/** That a call failed and where, with none of the texts that may quote what it was given. */
function outlineOf({ ok, ran, error, status, step, line, column, step_receipt }: Failure): Failure {
  const fix = "Only the caller was told the cause, since it may hold a secret.";
  return { ok, ran, error, message: WITHHELD, fix, status, step, line, column, step_receipt };
}
