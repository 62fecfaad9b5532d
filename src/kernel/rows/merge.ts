import { hashJson, sha256 } from "../hash.js";
import type { Json } from "../json.js";
import { DEFINITION_FIELDS, EFFECTS, type Effect, type RowDefinition } from "../row.js";
import { type DocBlock, formatDocBlock, LABELS, parseDocBlock } from "../syntax/doc-block.js";
import type { Draft, OutputSchema } from "./draft.js";
import { isDerived } from "./input-schema.js";

/** A hash for each part of a row that can be edited by itself. */
type PartHashes = Record<string, string>;

/**
 * What an import remembers of a row. One from an API description also has its `route`, and its `series`: an id
 * shared by the imports of one description, which tells it from another that has the same title.
 * `output` is the hash of the output schema that it brought.
 */
export type Base = PartHashes & { route?: string; series?: string; output?: string };

/** The method and path of an `http` target, whatever its host. */
export const routeOf = ({ target }: RowDefinition): string => target.replace(/\w+:\/\/[^/?#]*/, "");

/** Whether two rows call the same thing, so that what describes one's result describes the other's. */
export const callSame = (first: RowDefinition, second: RowDefinition): boolean =>
  first.type === second.type && pathOf(first) === pathOf(second);

const pathOf = (row: RowDefinition): string => routeOf(row).replace(/\?.*/s, "");

const WHOLE_FIELDS = DEFINITION_FIELDS.filter((field) => field !== "content");

/** The block's labels are parts of their own, so a mended WHEN_TO_USE does not hold back new ARGS. */
function partsOf(definition: RowDefinition): Record<string, Json | undefined> {
  const { labels, rest } = parseDocBlock(definition.content);
  return {
    ...Object.fromEntries(WHOLE_FIELDS.map((field) => [field, definition[field]])),
    ...Object.fromEntries(LABELS.map((label) => [label, labels[label] ?? null])),
    input_schema: isDerived(definition.input_schema, definition.content) ? null : definition.input_schema,
    template: rest,
  };
}

const hashOfPart = (part: Json): string => hashJson(part).slice(0, 16);

export const effectIn = (base: PartHashes): Effect | undefined =>
  EFFECTS.find((effect) => hashOfPart(effect) === base.effect);

export const outputHashOf = (schema: OutputSchema): { output?: string } =>
  schema ? { output: sha256(schema).slice(0, 16) } : {};

export const isOutputEdited = (base: Base | undefined, stored: string | null): boolean =>
  stored !== null && outputHashOf(stored).output !== base?.output;

export const withEffect = (base: Base, effect: Effect): Base => ({ ...base, effect: hashOfPart(effect) });

export function withMachine({ machine: _, ...base }: Base, machine: string | undefined): Base {
  return machine ? { ...base, machine: hashOfPart(machine) } : base;
}

/** A row with no machine has no hash for one, as in what earlier imports remembered. */
export function partHashesOf(definition: RowDefinition): PartHashes {
  return Object.fromEntries(
    Object.entries(partsOf(definition)).flatMap(([name, part]) =>
      part === undefined ? [] : [[name, hashOfPart(part)]],
    ),
  );
}

export function editedParts(base: PartHashes, current: RowDefinition): string[] {
  const hashes = partHashesOf(current);
  return Object.keys({ ...hashes, machine: "" }).filter((name) => hashes[name] !== base[name]);
}

/** A three-way merge in which the local edit wins. `kept` names the parts where it differs from the import. */
export function mergeRow(
  base: PartHashes,
  current: RowDefinition,
  incoming: RowDefinition,
): { draft: Draft; kept: string[] } {
  const incomingHashes = partHashesOf(incoming);
  const differing = editedParts(incomingHashes, current);
  const kept = editedParts(base, current).filter((name) => differing.includes(name));
  const currentParts = partsOf(current);
  const parts = {
    ...partsOf(incoming),
    ...Object.fromEntries(kept.map((name) => [name, currentParts[name]])),
  };

  const inContent = (name: string): boolean => !WHOLE_FIELDS.some((field) => field === name);
  const labels: DocBlock["labels"] = Object.fromEntries(
    LABELS.map((label) => [label, parts[label] ?? undefined]),
  );
  // The text is rebuilt only when both sides changed it, so that otherwise its layout stays.
  let content = [formatDocBlock(labels), parts.template].filter(Boolean).join("\n");
  if (!kept.some(inContent)) content = incoming.content;
  else if (differing.filter(inContent).every((name) => kept.includes(name))) content = current.content;
  const fields = Object.fromEntries(WHOLE_FIELDS.map((field) => [field, parts[field]]));
  return { draft: { ...fields, content } as Draft, kept };
}
