import type { Call } from "../answer.js";
import { type Caller, OWNER_ACTOR } from "../caller.js";
import type { Capability } from "../capability.js";
import { stringsIn } from "../json.js";
import type { Directory } from "../rows/directory.js";
import { type Row, SERVER } from "../rows/row.js";
import { type StepSecrets, secretsOfFlow } from "../syntax/flow/data-flow.js";
import { operandsOf } from "../syntax/flow/operands.js";
import { type Sequence, type Step, stepsOf } from "../syntax/flow/tree.js";

/** Named members of a call's arguments or result, or the whole of it. */
export type Fields = string[] | "all";

/** What is known to be secret in a row's calls, before one runs. */
export interface Secrecy extends Pick<Capability, "definesRows" | "forwards"> {
  args: Fields;
  result: Fields;
  /** Its secret arguments are credentials, so no receipt in the whole tree may hold them. */
  takesCredential?: boolean;
  /** It only passes its arguments to rows that it names, which hide their own secrets if they are reached. */
  isIndirect?: boolean;
  /** A failure may quote a secret whose value has not been seen yet, so only its outline is recorded. */
  hidesFailure?: boolean;
  /** The steps of a flow that handle a secret without declaring it. */
  steps?: Set<Step>;
}

export const NO_SECRETS: Secrecy = { args: [], result: [] };

/** For those steps, and all beneath them. */
export const ALL_SECRET: Secrecy = { args: "all", result: "all", hidesFailure: true };

const isAmong = (fields: Fields, name = ""): boolean => fields === "all" || fields.includes(name);

const secretArgumentsOf = ({ secret = [], args }: Capability): string[] =>
  secret.filter((name) => name in args);

const isGivenCredential = (declared: Capability): boolean =>
  declared.sensitive === true && secretArgumentsOf(declared).length > 0;

/** A function declares its secrets, and a flow takes its own from its steps'. */
export function secrecyOf(
  row: Row,
  directory: Directory,
  known?: Map<string, Secrecy>,
): Secrecy | Promise<Secrecy> {
  if (row.plan.kind === "flow") return secrecyOfFlow(row, row.plan.flow, directory, known ?? new Map());
  const declared = directory.functionOf(row);
  if (!declared) return NO_SECRETS;
  const { secret = [], definesRows, forwards } = declared;
  const args = secretArgumentsOf(declared);
  // A row that wraps the function may pass its secrets under any name.
  const isWrapper = row.author !== SERVER;
  const [first] = (forwards && row.plan.kind === "fn" && row.plan.args) || [];
  const [key] = first && "text" in first ? first.text : [];
  if (typeof key === "string") return secrecyOfForwarder(key.toUpperCase(), directory, known ?? new Map());
  return {
    args: isWrapper && args.length > 0 ? "all" : args,
    result: secret,
    takesCredential: isGivenCredential(declared),
    definesRows,
    forwards,
  };
}

/** A script can fail before the call that would show which of its values is a credential, so naming that row is enough. */
export async function secrecyOfScript(
  { plan }: Row,
  { args, body }: Call,
  caller: Caller,
  directory: Directory,
): Promise<Secrecy> {
  const written = plan.kind === "script" ? [plan.code] : stringsIn(args ?? body);
  const texts = written.map((text) => text.toUpperCase());
  for (const { key } of [...directory.functions.values()].filter(isGivenCredential)) {
    const row = texts.some((text) => text.includes(key)) && (await directory.catalog.find(key));
    // Any other caller could keep its code off the record by naming the row.
    if (row && caller.mayCall(row.definition))
      return { args: "all", result: [], takesCredential: true, isIndirect: true };
  }
  return NO_SECRETS;
}

async function secrecyOfKey(
  key: string,
  directory: Directory,
  known: Map<string, Secrecy>,
): Promise<Secrecy> {
  const called = await directory.catalog.find(key);
  if (called && !known.has(key)) {
    // Set first, since a row can reach itself through DISPATCH.
    known.set(key, NO_SECRETS);
    known.set(key, await secrecyOf(called, directory, known));
  }
  return known.get(key) ?? NO_SECRETS;
}

/** For a row that hands its arguments on to the row that its template names. */
async function secrecyOfForwarder(
  key: string,
  directory: Directory,
  known: Map<string, Secrecy>,
): Promise<Secrecy> {
  const { args, takesCredential } = await secrecyOfKey(key, directory, known);
  return {
    args: args.length > 0 ? "all" : [],
    result: [],
    takesCredential,
    isIndirect: true,
    forwards: true,
  };
}

async function secrecyOfFlow(
  row: Row,
  flow: Sequence,
  directory: Directory,
  known: Map<string, Secrecy>,
): Promise<Secrecy> {
  async function lookUp(key: string): Promise<{ order: string[]; secrecy: Secrecy }> {
    const called = await directory.catalog.find(key);
    return {
      order: called?.definition.input_schema["x-arg-order"] ?? [],
      secrecy: await secrecyOfKey(key, directory, known),
    };
  }

  const steps = new Map<Step, { order: string[]; secrecy: Secrecy }>();
  for (const step of stepsOf(flow)) {
    const { order, secrecy } = await lookUp(step.key);
    // A key that is picked at run time is left to the call tree.
    const [key] =
      secrecy.forwards && !secrecy.isIndirect ? (operandsOf(step, order.length)[0]?.template ?? []) : [];
    const onward = typeof key === "string" && (await lookUp(key.toUpperCase())).secrecy;
    steps.set(step, { order, secrecy: onward ? { ...onward, args: ["args"] } : secrecy });
  }
  if (![...steps.values()].some(({ secrecy }) => secrecy.takesCredential || secrecy.hidesFailure))
    return NO_SECRETS;

  const secrets = secretsOfFlow(flow, (step): StepSecrets => {
    const { order = [], secrecy = NO_SECRETS } = steps.get(step) ?? {};
    return {
      operands: operandsOf(step, order.length).map((operand, index) => ({
        operand,
        isSecret: secrecy.takesCredential === true && isAmong(secrecy.args, order[index]),
      })),
      isResultSecret: secrecy.result === "all",
    };
  });
  const args = row.definition.input_schema["x-arg-order"].filter((_, index) => secrets.args.includes(index));
  return {
    args,
    result: secrets.isResultSecret ? "all" : [],
    takesCredential: args.length > 0,
    isIndirect: true,
    hidesFailure: secrets.steps.size > 0,
    // A token could otherwise keep what it does off the record, by passing it near a secret.
    steps: row.author === OWNER_ACTOR ? secrets.steps : undefined,
  };
}
