import { sameSecret } from "../../kernel/authority/owner.js";
import { canonicalName } from "../shared/outbound/addresses.js";
import type { Storage } from "./platform.js";
import type { Settings } from "./settings.js";
import type { ObjectStore } from "./store/store.js";

const KEY = "origins";
/** A wildcard route has any number. */
const MOST_ORIGINS = 20;

/** A Worker is not told its names, and learns them from the requests that Cloudflare routes to it. */
export class OwnAddress {
  /** First comes the one at which the owner key was last used. */
  private origins: string[];

  constructor(
    private readonly storage: Storage,
    private readonly store: ObjectStore,
    private readonly settings: Settings,
  ) {
    this.origins = storage.kv.get<string[]>(KEY) ?? [];
  }

  /** For links that are made outside any request. */
  readonly url = (): string | undefined => this.settings.publicUrl ?? this.origins[0];

  readonly isOwnName = (hostname: string): boolean =>
    [this.url(), ...this.origins].some((url) => url && canonicalName(new URL(url).hostname) === hostname);

  async learnFrom({ url, headers }: Request): Promise<void> {
    const { origins, settings } = this;
    const asked = new URL(url);
    if (asked.origin === origins[0]) return;
    const isOwner = sameSecret(headers.get("x-terminal-key") ?? "", settings.ownerKey);
    // Cloudflare vouches for the name, but not for a port or a final dot.
    const origin = isOwner ? asked.origin : `https://${canonicalName(asked.hostname)}`;
    // Only Cloudflare's own requests are HTTPS. Locally, a caller can claim any name.
    const isNew = asked.protocol === "https:" && !origins.includes(origin) && origins.length < MOST_ORIGINS;
    if (!isOwner && !isNew) return;
    this.origins = [...new Set(isOwner ? [origin, ...origins] : [...origins, origin])].slice(0, MOST_ORIGINS);
    await this.store.whenFree(() => this.storage.kv.put(KEY, this.origins));
  }
}
