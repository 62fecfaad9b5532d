import type { Call, Failure } from "../core/answer.js";
import { isJsonObject, type Json, type JsonObject, stringsIn } from "../core/json.js";
import { SHORT_SECRET } from "../core/redactor.js";
import type { CallInput } from "../ledger/ledger.js";
import { type CallTree, WITHHELD } from "./call-tree.js";
import { ALL_SECRET, NO_SECRETS, type Secrecy } from "./secrecy.js";
import {
  outlineOf,
  pastedCredentials,
  textsOfFields,
  withoutCredentials,
  withoutFields,
  withoutSkipped,
  withoutUnchecked,
} from "./withholding.js";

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
    if (isMisfit && secrecy.args.length > 0)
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
