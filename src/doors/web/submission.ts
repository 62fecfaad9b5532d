import type { Answer, Call } from "../../kernel/answer.js";
import type { CallOptions } from "../../kernel/context.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import { isJsonObject } from "../../kernel/json.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { refusal } from "./problems.js";

const REACHED =
  "What you sent before did reach the server, and only its answer was lost. Nothing was done a second time, so check the result before you send this.";
const SECRET_LOST =
  "What you sent before was done, but its answer was lost, and the secret in it cannot be shown again. Revoke what was made if you can, and send this again for a new one.";

/**
 * The calls of one request. A form keeps its `Idempotency-Key` until it has an answer, and each write of its action
 * gets a key made from that. So when the action runs again, the writes that were made are answered from their receipts.
 */
export class Submission {
  /** A row has changed something. */
  wrote = false;
  /** An earlier sending was carried out, and this one cannot be answered as it was. */
  private lost?: string;
  private writes = 0;

  constructor(
    private readonly parts: { dispatcher: Dispatcher; directory: Directory },
    private readonly options: CallOptions,
  ) {}

  async dispatch(call: Call, changes: Partial<CallOptions> = {}): Promise<Answer> {
    const { dispatcher, directory } = this.parts;
    const row =
      changes.plainRead || call.shape ? undefined : await directory.catalog.find(call.key.toUpperCase());
    const isDryRun = isJsonObject(call.args) && call.args.dry_run === true;
    if (!row || row.definition.effect === "read" || isDryRun)
      return dispatcher.dispatch(call, { ...this.options, ...changes, idempotency: undefined });
    if (this.lost) throw refusal(this.lost);
    const idempotency = this.keyOf(this.writes++);
    const answer = await dispatcher.dispatch(call, { ...this.options, ...changes, idempotency });
    const secrets = directory.functionOf(row)?.secret ?? [];
    if (!answer.ok && answer.idempotency_key_reused) this.lost = REACHED;
    if (answer.ok && answer.repeated && secrets.some((name) => Object.hasOwn(Object(answer.result), name)))
      this.lost = SECRET_LOST;
    if (this.lost) throw refusal(this.lost);
    this.wrote ||= answer.ok;
    return answer;
  }

  /** What to say in place of the action's own outcome. Having seen what its first run did, it may have called nothing. */
  async lostAnswer(): Promise<string | undefined> {
    const first = this.writes === 0 && this.keyOf(0);
    return first && (await this.parts.dispatcher.hasUsedKey(this.options.caller, first.key))
      ? REACHED
      : this.lost;
  }

  private keyOf(index: number): CallOptions["idempotency"] {
    const { idempotency } = this.options;
    return idempotency && { key: `${idempotency.key}\n${index}`, isRandom: true };
  }
}
