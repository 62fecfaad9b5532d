import type { SignaturesOf } from "../kernel/capability.js";
import { articles } from "./articles/manifest.js";
import { directory } from "./directory/manifest.js";
import type { Feature } from "./feature.js";
import { grants } from "./grants/manifest.js";
import { home } from "./home/manifest.js";
import { importing } from "./import/manifest.js";
import { machines } from "./machines/manifest.js";
import { objects } from "./objects/manifest.js";
import { receipts } from "./receipts/manifest.js";
import { scripts } from "./scripts/manifest.js";
import { system } from "./system/manifest.js";
import { tokens } from "./tokens/manifest.js";
import { vault } from "./vault/manifest.js";
import { work } from "./work/manifest.js";

const MANIFESTS = [
  system,
  home,
  directory,
  scripts,
  importing,
  receipts,
  objects,
  articles,
  tokens,
  grants,
  vault,
  work,
  machines,
] as const;

export const FEATURES: readonly Feature[] = MANIFESTS;

type RowsOf<Manifest> = Manifest extends {
  server(): Promise<{ start(services: never): { rows: (infer Row)[] } }>;
}
  ? Row
  : never;

declare module "../kernel/capability.js" {
  interface Rows extends SignaturesOf<RowsOf<(typeof MANIFESTS)[number]>> {}
}
