import type { ErrorCode } from "../errors.js";
import type { RowType } from "../row.js";

/** From the least said to the most. */
export const LOG_LEVELS = ["off", "error", "warn", "info"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** A token or an owner key, wherever it stands in a text. */
export const CREDENTIAL = /(?:gt|tk)_[\w-]{43}(?![\w-])/g;

/** All that logs and metrics learn of a call. It holds no text of the caller's choosing. */
export interface CallReport {
  receipt?: string;
  parent?: string;
  /** These two are absent when no row was found. */
  key?: string;
  type?: RowType;
  actor: string;
  address?: string;
  trace_id?: string;
  state: "ok" | "failed" | "denied" | "pending" | "interrupted";
  preview?: true;
  error?: ErrorCode;
  ms: number;
}

export interface Observer {
  callBegan(): void;
  /** Without a report, the call was handed on to another, which stands for it. */
  callEnded(report: CallReport | undefined): void;
  /** A fault of the server's own during a call. The error may quote `given`, the call's texts. */
  callFaulted(error: unknown, report: CallReport, given: string[]): void;
  /** In Prometheus's text format. */
  metrics(upstreamSessions: number): Promise<string>;
}
