// What a page asks before a change reaches other articles, or makes private text public.

import { html } from "hono/html";
import { type Question, requireAgreement } from "../../../doors/web/agreement.js";
import type { Fields } from "../../../doors/web/page.js";
import { excerpt } from "../../../doors/web/wording.js";
import { GrammarError } from "../../../kernel/errors.js";
import { hashJson } from "../../../kernel/hash.js";
import type { Publication, Reached, RefusalDetails } from "../views.js";
import { accessBadge } from "./parts.js";

export type Reach = Omit<Question, "items">;

/** `holders` are the articles that the change touches, as they were just read. `slug` is the one on the page. */
type Reaching = Reach & { slug: string; holders: Reached[] };

type Consent = { expected_articles?: string[]; publish?: true };

/** Makes a call with the arguments that say what was agreed to, having asked for whatever was not. */
export async function withConsent<Result>(
  fields: Fields,
  reaching: Reaching | undefined,
  call: (consent: Consent) => Promise<Result>,
): Promise<Result> {
  const consent = reaching ? { expected_articles: requireReachAgreed(fields, reaching) } : {};
  try {
    return await call(consent);
  } catch (error) {
    const { reaches, would_publish }: RefusalDetails = error instanceof GrammarError ? error.details : {};
    if (reaches && reaching) return withConsent(fields, { ...reaching, holders: reaches }, call);
    if (!would_publish) throw error;
    requirePublicationAgreed(fields, would_publish);
    return call({ ...consent, publish: true });
  }
}

function requireReachAgreed(fields: Fields, { slug, holders, ...question }: Reaching): string[] {
  const others = new Map(holders.flatMap((holder) => (holder.slug === slug ? [] : [[holder.slug, holder]])));
  const items = [...others.values()].map((holder) => ({
    // One that has been published since is asked about again.
    id: `${holder.slug} ${holder.public}`,
    label: html`<bdi>${holder.title}</bdi> ${accessBadge(holder)}`,
  }));
  requireAgreement(fields, { ...question, items });
  return [slug, ...others.keys()];
}

function requirePublicationAgreed(fields: Fields, publication: Publication): void {
  const { content, definitions, images } = publication;
  const id = hashJson(publication);
  const texts = [content, definitions].filter(Boolean).map(excerpt);
  requireAgreement(fields, {
    question: "Publish private text?",
    detail: "This goes into a public article, where anyone can read all of it:",
    items: [...texts, ...images.map((path) => `The image ${path}`)].map((label) => ({ id, label })),
    agree: "Publish all of this",
  });
}
