import type { EmbeddingSettings } from "../../../kernel/host/embeddings.js";
import type { Host } from "../../../kernel/host/host.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import type { Vault } from "../../../kernel/vault/vault.js";
import { remoteEmbed } from "./remote.js";
import { Meaning } from "./search.js";

export function openMeaning(
  settings: EmbeddingSettings,
  directory: Directory,
  vault: Vault,
  host: Host,
): Meaning {
  const embed =
    "url" in settings ? remoteEmbed(settings, vault, host.sendRequest) : host.localModel(settings.folder);
  return new Meaning(directory, settings.model, embed);
}
