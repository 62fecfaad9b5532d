import { z } from "zod";
import { GrammarError } from "../errors.js";

export const machineAway = (machine: string): GrammarError =>
  new GrammarError(
    "unavailable",
    `The machine ${machine} is not connected, so nothing ran.`,
    "Call again once it is back. The owner connects it by running `grammar machine join` there.",
    { ran: false, machine, away: true },
  );

export const noSuchMachine = (machine: string): GrammarError =>
  new GrammarError(
    "unavailable",
    `There is no machine ${machine}, so nothing ran.`,
    `Ask the owner to run \`grammar machine add ${machine}\`, or to name another.`,
    { ran: false, machine, away: true },
  );

export const cutOff = (machine: string): GrammarError =>
  new GrammarError(
    "unavailable",
    `The link to the machine ${machine} was lost while the call ran.`,
    "Check whether it took effect before you make it afresh.",
    { ran: true, machine, state: "interrupted" },
  );

export const unreadable = (machine: string): GrammarError =>
  new GrammarError(
    "upstream_error",
    `The machine ${machine} sent something that this server cannot read.`,
    "Check whether the call took effect. The owner should run one version of grammar on both.",
    { ran: true, machine },
  );

/** Nobody knows how the call ended. */
export const isCutOff = ({ details }: GrammarError): boolean => details.state === "interrupted";

/** The link failed, which says nothing of what was to run there. */
export const isLinkFailure = (error: GrammarError): boolean => error.details.away === true || isCutOff(error);

const cut = z.string().transform((text) => text.slice(0, 4000).toWellFormed());

const MACHINE_ERRORS = [
  "bad_arguments",
  "disabled",
  "forbidden",
  "not_found",
  "too_large",
  "invalid",
  "unavailable",
  "timeout",
  "upstream_error",
] as const;

/** A machine's own failure. It cannot pass for the server's word on a credential, an approval or a receipt. */
export const reportedFailure = z.object({
  error: z.enum(MACHINE_ERRORS).catch("upstream_error"),
  message: cut,
  fix: cut,
  ran: z.boolean(),
  limit: cut.optional(),
  maximum: z.number().optional(),
  sandbox: cut.optional(),
  argument: z.literal("branch").optional().catch(undefined),
});

export const reportedBy = (
  machine: string,
  { error, message, fix, ...details }: z.output<typeof reportedFailure>,
): GrammarError =>
  new GrammarError(error, `On the machine ${machine}: ${message}`, fix, { ...details, machine });
