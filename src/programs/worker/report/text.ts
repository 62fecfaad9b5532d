import { stripVTControlCharacters } from "node:util";
import { escapeControls } from "../../../doors/cli/output.js";
import { toLf } from "../../../util/lines.js";
import { numeral } from "../../../util/wording.js";

/** A report is often saved and shown later, so controls are taken out even when it goes to a pipe. */
const plain = (text: string): string => escapeControls(toLf(stripVTControlCharacters(text)));

export const oneLine = (text: string): string => plain(text).replace(/\s+/g, " ").trim();

/** Text for the middle of a Markdown line. An underscore within a word marks nothing. */
export const inline = (text: string): string =>
  oneLine(text).replace(/[\\`*[\]<>~#$|]|&(?=\w+;)|(?<![a-z\d])_|_(?![a-z\d])/gi, "\\$&");

function fenceFor(text: string, least: number): string {
  const runs = text.match(/`+/g) ?? [];
  return "`".repeat(runs.reduce((length, run) => Math.max(length, run.length + 1), least));
}

export function code(text: string): string {
  const line = plain(text).replaceAll("\n", " ");
  const fence = fenceFor(line, 1);
  return line.includes("`") ? `${fence} ${line} ${fence}` : fence + line + fence;
}

export function codeBlock(text: string): string {
  const lines = plain(text).trimEnd();
  const fence = fenceFor(lines, 3);
  return `${fence}text\n${lines}\n${fence}`;
}

export function listItem(marker: string, ...blocks: string[]): string {
  const body = blocks.filter(Boolean).join("\n\n");
  return `${marker} ${body.replace(/\n(?!\n)/g, `\n${" ".repeat(marker.length + 1)}`)}`;
}

export const secondsBetween = (from: string, to: string): number =>
  Math.max(0, Math.round((Date.parse(to) - Date.parse(from)) / 1000));

export const duration = (from: string, to: string): string => lengthOfTime(secondsBetween(from, to));

export function lengthOfTime(seconds: number): string {
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds}s`;
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export const tokenCount = (tokens: number): string => `${numeral(tokens)} tokens`;

export const dollars = (cost: number): string => `$${cost.toFixed(cost < 1 ? 4 : 2)}`;
