/** The first revision of MCP with no handshake and no sessions. */
export const NEW_REVISION = "2026-07-28";
