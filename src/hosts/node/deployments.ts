import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { announcedServers } from "./announcements.js";
import { DataFolder } from "./data-folder.js";
import { defaultDataFolder } from "./settings.js";

const RECORD = "worker.json";

/** A Worker's addresses and keys. Cloudflare never shows a secret again, and the sandbox hides the data folder. */
export class Deployment extends DataFolder {
  constructor(data: string, name: string) {
    super(join(data, "cloudflare", name));
  }

  static all(data: string): Deployment[] {
    return [...new Set([data, defaultDataFolder()])]
      .filter((folder) => existsSync(join(folder, "cloudflare")))
      .flatMap((folder) =>
        readdirSync(join(folder, "cloudflare"), { withFileTypes: true })
          .filter((entry) => entry.isDirectory())
          .map(({ name }) => new Deployment(folder, name)),
      );
  }

  /** The one at this address. Its owner key goes to no other. */
  static at(url: string, data: string): Deployment | undefined {
    return Deployment.all(data).find((each) =>
      [
        ...Object.values(each.addresses()),
        ...announcedServers(each.path).map((server) => server.url),
      ].includes(url),
    );
  }

  /** The former ones too, which earlier backups are sealed under. */
  vaultKeyFiles(): string[] {
    return readdirSync(this.path).flatMap((name) =>
      name.startsWith("vault.key") ? join(this.path, name) : [],
    );
  }

  addresses(): { workersDev?: string; publicUrl?: string } {
    return this.record(RECORD) ?? {};
  }

  keepAddresses(addresses: ReturnType<Deployment["addresses"]>): void {
    this.keepRecord(RECORD, addresses);
  }

  /** Undefined if the Worker was deployed from another computer. */
  savedKey(name: "owner" | "vault"): string | undefined {
    return existsSync(this.keyFile(name)) ? this.readKey(this.keyFile(name)) : undefined;
  }
}
