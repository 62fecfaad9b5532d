import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Host } from "../../../kernel/host/host.js";
import type { Limits } from "../../../kernel/limits.js";
import { EFFECTS } from "../../../kernel/row.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { DRAFT_FIELDS } from "../../../kernel/rows/draft.js";
import { ownDestination } from "../merge.js";
import type { Conversion } from "../openapi/convert.js";
import { mergeDescriptions, requireAnyRow } from "../openapi/merge.js";
import { whyNoCopy, whyNotFetchable } from "../openapi/origin.js";
import { dry_run, MANAGING } from "./managing.js";
import { requireOrigin } from "./origins.js";

const IMPORTING = { ...MANAGING, effect: "destructive", reachesOutside: true, definesRows: true } as const;
const { key, tier, ontology } = DRAFT_FIELDS;

export function importCapabilities(directory: Directory, host: Host, limits: Limits) {
  return [
    /**
     * @reference row DIR_IMPORT_OPENAPI
     * Only the owner may call this or `DIR_IMPORT_CURL`. Their receipts omit `text`, `url`, `headers` and `command`,
     * which may hold a key. Use `grammar import openapi` for a description that refers to local files or exceeds
     * `request_bytes`; on Cloudflare, also past about 3 MB of YAML or the free plan's 50 files.
     */
    capability({
      ...IMPORTING,
      key: "DIR_IMPORT_OPENAPI",
      what: "Import an OpenAPI description: one row for each operation.",
      whenToUse: "the owner adds an HTTP API, or brings its rows up to date. Edits made here are kept.",
      args: {
        provider: z.string().describe("whose API it is; each key starts with this"),
        url: z
          .url({ protocol: /^https?$/, error: "give an http or https address" })
          .optional()
          .describe("where to fetch the description"),
        text: z.string().optional().describe("the description itself, in JSON or YAML"),
        base_url: z.string().optional().describe("replaces its server address, base path included"),
        auth: z.string().optional().describe("replaces its security schemes, as in bearer:VAR"),
        source: z.string().optional().describe("what a later import is merged with; by default its title"),
        tier,
        ontology,
        overwrite: z.boolean().default(false).describe("let the description win over edits made here"),
        dry_run,
        headers: z
          .array(z.string())
          .max(20)
          .optional()
          .describe("each as 'Name: value', sent only to fetch the description"),
      },
      example: "shop|https://shop.example/openapi.yaml",
      tests: [
        "the keys added, changed, unchanged, removed, kept and skipped, any warnings, and the secrets missing.",
        "expect type(added) == 'array'",
      ],
      // The URL is secret too, since its query may hold an API key.
      secret: ["text", "url", "headers"],
      timeoutMs: 600_000,
      routes: ["POST /api/directory/import/openapi"],
      largeBody: true,
      access: "owner",
      async run({ url, text, headers, base_url: baseUrl, overwrite, dry_run, ...options }, context) {
        const { convertOnServer } = await import("../openapi/reader.js");
        const conversion = await convertOnServer(
          { url, text, headers },
          { ...options, baseUrl },
          { host, maxBytes: limits.request_bytes, signal: context.signal },
        );
        const { report, missing, warnings } = await mergeDescriptions(
          ownDestination(context, directory),
          { overwrite, dryRun: dry_run },
          [{ ...conversion, location: url === undefined || headers?.length ? undefined : new URL(url) }],
        );
        return {
          ...report,
          provider: conversion.settings.provider,
          missing_secrets: missing,
          warnings,
          dry_run,
        };
      },
    }),
    capability({
      ...IMPORTING,
      key: "DIR_ORIGIN_SYNC",
      what: "Import an OpenAPI description again, from its URL or a new copy, as it was imported before.",
      whenToUse:
        "an API may have changed. The server reads no files, so for those give text or use `grammar sync`.",
      args: {
        source: z.string().describe("its source in DIR_ORIGINS"),
        text: z.string().optional().describe("a new copy, in place of fetching it"),
        accept: z
          .record(z.string(), z.enum(EFFECTS))
          .optional()
          .describe("the held effects to apply, by key"),
        dry_run,
      },
      example: "openapi:shop:Shop|||true",
      tests: [
        "the keys added, changed, unchanged, removed, kept and skipped.",
        "expect type(added) == 'array'",
      ],
      secret: ["text"],
      timeoutMs: 600_000,
      routes: ["POST /api/directory/-/origins/sync"],
      largeBody: true,
      access: "owner",
      async run({ source, text, accept, dry_run }, context) {
        const { convertOnServer } = await import("../openapi/reader.js");
        const origin = await requireOrigin(directory.store.db, source);
        const { provider, base_url: baseUrl, auth, tier, ontology, locations } = origin;
        const obstacle = text === undefined ? whyNotFetchable(origin) : whyNoCopy(origin);
        if (obstacle)
          throw new GrammarError(
            "invalid",
            obstacle,
            "Run `grammar sync` where its files are, or repeat its import.",
          );
        const conversions: Conversion[] = [];
        for (const url of text === undefined ? locations : [locations[0]]) {
          const conversion = await convertOnServer(
            text === undefined ? { url } : { text },
            { provider, baseUrl, auth, tier, ontology },
            { host, maxBytes: limits.request_bytes, signal: context.signal },
          );
          conversions.push({ ...conversion, source, location: url ? new URL(url) : undefined });
        }
        const { report, missing, warnings } = await mergeDescriptions(
          ownDestination(context, directory),
          { dryRun: dry_run, effects: accept },
          conversions,
        );
        requireAnyRow(report);
        return { ...report, provider, missing_secrets: missing, warnings, dry_run };
      },
    }),
    capability({
      ...IMPORTING,
      key: "DIR_IMPORT_CURL",
      what: "Make a row of a curl command, and move its credentials to the vault.",
      whenToUse: "the owner has one working request and no description. Nothing is run or sent.",
      args: {
        key,
        command: z.string().describe("the command, as it would be typed"),
        what: z.string().optional().describe("what the row does, which search goes by"),
        provider: DRAFT_FIELDS.provider,
        tier,
        ontology,
        overwrite: z
          .boolean()
          .default(false)
          .describe("replace a row with this key, and vault values with the same names"),
        dry_run,
      },
      example: "SHOP_ITEMS|curl https://shop.example/items",
      tests: ["the row, and what became of each secret.", "expect row.type == 'http'"],
      secret: ["command"],
      routes: ["POST /api/directory/import/curl"],
      largeBody: true,
      access: "owner",
      async run({ command, overwrite, dry_run, ...options }, context) {
        const { convertCurl, storeCurl } = await import("../curl/convert.js");
        const conversion = convertCurl(command, options);
        const stored = await storeCurl(
          ownDestination(context, directory),
          { overwrite, dryRun: dry_run },
          conversion,
        );
        return { key: options.key, row: conversion.row, ...stored, warnings: conversion.notes, dry_run };
      },
    }),
  ];
}
