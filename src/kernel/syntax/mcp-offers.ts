/** What an MCP server offers beside its tools. Each is one `mcp` row, whose target names it in place of a tool. */
export const OFFERS = ["resources", "prompts", "instructions"] as const;

export type Offer = (typeof OFFERS)[number];

export const targetOfOffer = (offer: Offer): string => `mcp:${offer}`;

export const OFFER_TARGETS = OFFERS.map(targetOfOffer);

export const offerOf = (target: string): Offer | undefined => OFFERS[OFFER_TARGETS.indexOf(target)];

/** The entry of a tool's `_meta` by which it tells a client to ask its user before every call. */
export const ASKS_USER = "anthropic/requiresUserInteraction";
