import { html } from "hono/html";
import { card, tabs } from "../../../doors/web/parts.js";
import type { PageContext, Pages, Screen } from "../../../doors/web/screen.js";
import { CURL_FORM, importCurl } from "./curl.js";
import { importMcp, MCP_FORM } from "./mcp.js";
import { importOpenApi, OPENAPI_FORM } from "./openapi.js";
import { acceptHeld, upstreamScreen, upstreamsScreen } from "./upstreams.js";

const KINDS = [
  { from: "openapi", label: "OpenAPI description", title: "One row for each operation", form: OPENAPI_FORM },
  { from: "curl", label: "curl command", title: "One row from a request that works", form: CURL_FORM },
  { from: "mcp", label: "MCP server", title: "One row for each tool", form: MCP_FORM },
] as const;

async function importScreen(context: PageContext): Promise<Screen> {
  const chosen = KINDS.find(({ from }) => from === context.query("from")) ?? KINDS[0];
  const links = KINDS.map(({ from, label }) => ({
    label,
    address: context.link("import", { from }),
    current: from === chosen.from,
  }));
  return {
    title: "Import",
    lead: "Turn the tools that you already have into rows. A dry run shows what would change.",
    trail: [["Directory", context.link("directory")]],
    main: html`${tabs("What to import", links)}<div class="narrow">${card(chosen.title, chosen.form)}</div>`,
  };
}

export const pages: Pages = {
  section: "directory",
  screens: { "/import": importScreen, "/upstreams": upstreamsScreen, "/upstreams/:name": upstreamScreen },
  actions: {
    "import-openapi": importOpenApi,
    "import-curl": importCurl,
    "import-mcp": importMcp,
    "upstream-accept": acceptHeld,
  },
};
