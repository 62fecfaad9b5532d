import { serveAtFront } from "./front.js";
import type { Lifecycle } from "./lifecycle.js";
import type { Environment, HibernatingSocket, ObjectState } from "./platform.js";
import type { AwakeServer } from "./wake.js";

/**
 * @reference format Cloudflare Worker
 * `npm run deploy --` takes `--model`, `--model-url`, `--notify`, `--limit`, `--retain-days`, `--log-level`,
 * `--public-directory`, `--public-url`, and the `--embeddings` flags with an address. Each stays until it is given
 * again, `--model ''` removes one, and a new `--limit` replaces all earlier ones. `--dry-run` changes nothing.
 * `--name` deploys a separate server, which becomes this computer's default. For your own domain, add it in the
 * dashboard and give it as `--public-url`. Without a browser, set `CLOUDFLARE_API_TOKEN`, and with several accounts
 * `CLOUDFLARE_ACCOUNT_ID`.
 *
 * The keys are the Worker's secrets `TERMINAL_KEY` and `GRAMMAR_VAULT_KEY`. A deploy from another computer leaves them
 * alone, and only `--rotate owner` or `--rotate vault` replaces one. `npm run cloudflare` also takes `--port` and
 * `--allow-private`, and without those variables makes keys in `cloudflare/local/` in the data folder.
 *
 * - There are no `file:` objects or local embedding models, and rows reach only public addresses.
 * - `D1_QUERY` refuses a query that could be slow, and the largest API descriptions need `grammar import`.
 * - `grammar stop`, `service` and `sandbox off` act on your computer, and never on the Worker.
 * - It sleeps when idle, which resets its metrics. Machines stay joined, and their silence is noticed at the next
 *   request. A running MCP server keeps it awake.
 * - Logs are in the dashboard's live log. Stored logs are off, since they would keep addresses that hold tokens.
 * - Pruned payloads and deleted secrets stay in Cloudflare's recovery history for 30 days.
 * - Costly work is refused past 5 million steps, and an article past 12 million is shown as its source. Oversized
 *   content from another host can be read, exported and shrunk.
 * - Upstreams' answers over 128 KB take turns in memory, and that wait counts towards a row's timeout.
 *
 * When the day's written rows are spent, only backups and reads without a receipt work. At `durable_object_bytes`,
 * signing in, revoking and pruning work too. On the paid plan, which holds 10 GB, raise that limit to 9900000000.
 *
 * | Limit | At most |
 * |---|---|
 * | `script_argument_bytes`, `script_result_bytes`, `object_bytes` | 4 MB |
 * | `request_bytes`, `upstream_bytes` | 8 MB |
 * | `body_bytes_in_flight` | 12 MB |
 * | `answer_bytes_in_flight`, `script_memory_bytes` | 32 MB |
 * | `json_containers` | 200,000 |
 */

/** The one Durable Object, which is the whole server. The platform makes a new one after each sleep. */
export class Server {
  private lifecycle?: Lifecycle;

  constructor(
    private readonly state: ObjectState,
    private readonly environment: Environment,
  ) {}

  fetch(request: Request): Promise<Response> {
    return this.load().then(
      (lifecycle) => lifecycle.fetch(request),
      async (error: unknown) => (await import("./wake.js")).failedStart(error),
    );
  }

  async alarm(): Promise<void> {
    await (await this.awake()).schedule.onAlarm();
  }

  async webSocketMessage(socket: HibernatingSocket, frame: string | ArrayBuffer): Promise<void> {
    const { sockets, schedule } = await this.awake();
    sockets.receive(socket, frame);
    schedule.noteEvent();
  }

  async webSocketClose(socket: HibernatingSocket): Promise<void> {
    const { sockets, schedule } = await this.awake();
    sockets.end(socket);
    schedule.noteEvent();
  }

  webSocketError(socket: HibernatingSocket): Promise<void> {
    return this.webSocketClose(socket);
  }

  private async awake(): Promise<AwakeServer> {
    return (await this.load()).open();
  }

  /** On first use: the front Worker then starts at once, and modules may draw random values as they load. */
  private async load(): Promise<Lifecycle> {
    const { Lifecycle } = await import("./lifecycle.js");
    this.lifecycle ??= new Lifecycle(this.state, this.environment);
    return this.lifecycle;
  }
}

export default { fetch: serveAtFront };
