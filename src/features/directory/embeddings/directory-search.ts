import { capability } from "../../../kernel/capability.js";
import type { Chore } from "../../../kernel/chores.js";
import type { EmbeddingSettings } from "../../../kernel/host/host.js";
import type { Summary } from "../../../kernel/rows/catalog.js";
import type { Services } from "../../../services.js";
import { remoteEmbed } from "./model.js";
import { HybridSearch, type ModelStatus } from "./search.js";

export type EmbeddingsStatus =
  /** `installable`: `grammar embeddings install` would turn it on. */
  | { state: "off"; installable: boolean }
  /** `installed`: that command gave the model, and no setting did. */
  | (ModelStatus & { installed: boolean });

/** Searches with the model that --embeddings names, or else the installed one, or else by words alone. */
export class DirectorySearch {
  private hybrid?: HybridSearch;
  private installedAt?: number;
  private isStopped = false;

  constructor(private readonly services: Services) {}

  search(query: string, limit: number, accept: (summary: Summary) => boolean): Promise<Summary[]> {
    return (this.current() ?? this.services.directory.catalog).search(query, limit, accept);
  }

  async status(): Promise<EmbeddingsStatus> {
    const status = await this.current()?.status();
    return status
      ? { ...status, installed: this.usesInstalled }
      : { state: "off", installable: this.usesInstalled };
  }

  chores(): Chore[] {
    if (!this.usesInstalled) return [this.current()?.chore() ?? []].flat();
    return [{ everyMs: 250, run: async () => this.current()?.keepUp() }];
  }

  stop(): void {
    this.isStopped = true;
    this.hybrid?.stop();
  }

  private get usesInstalled(): boolean {
    return !this.services.embeddings && this.services.host.installedModel !== undefined;
  }

  /** Looks each time, since the model may be installed, replaced or removed while the server runs. */
  private current(): HybridSearch | undefined {
    const { embeddings, host } = this.services;
    if (embeddings === "off" || this.isStopped) return undefined;
    const installed = embeddings ? undefined : host.installedModel?.();
    if (installed?.installedAt !== this.installedAt) {
      this.hybrid?.stop();
      this.hybrid = undefined;
      this.installedAt = installed?.installedAt;
    }
    const chosen = embeddings ?? installed;
    this.hybrid ??= chosen && this.open(chosen);
    return this.hybrid;
  }

  private open(chosen: EmbeddingSettings): HybridSearch {
    const { directory, vault, host, isCommand = false } = this.services;
    const embedder = (stopped: AbortSignal) =>
      "url" in chosen
        ? remoteEmbed(chosen, vault, host.sendRequest)
        : host.localModel(chosen.folder, stopped);
    return new HybridSearch(directory, chosen.model, embedder, isCommand);
  }
}

export const embeddingsStatus = (search: DirectorySearch) =>
  capability({
    key: "DIR_EMBEDDINGS",
    what: "Say whether this server's embeddings model works, and how many rows have a vector.",
    whenToUse: "you want to know if search by meaning is on, and has caught up.",
    args: {},
    example: "",
    tests: ["its state: off, catching_up, ready or failing.", "expect state != null"],
    effect: "read",
    ontology: "directory",
    sensitive: true,
    routes: ["GET /api/directory/search/embeddings"],
    run: () => search.status(),
  });
