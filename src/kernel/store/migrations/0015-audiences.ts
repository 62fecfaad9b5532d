import type { Migration } from "./migration.js";

const namedIn = (table: string): string =>
  `select 1 from articles where ' ' || ${table}.audience || ' ' like '% ' || articles.slug || ' %'`;

const wordsIn = (text: string): string => `length(${text}) - length(replace(${text}, ' ', '')) + 1`;

const byVisitor = "receipt in (select id from receipts where actor = 'anonymous')";

export const audiences: Migration = ({ long }) => [
  `create table block_departures (
    block_id text not null,
    slug text not null,
    fate text not null,
    successor text,
    definitions text not null,
    public integer not null,
    revision ${long} not null,
    primary key (block_id, slug)
  )`,
  `create table block_origins (
    block_id text not null,
    origin_id text not null,
    revision ${long} not null,
    primary key (block_id, origin_id)
  )`,
  "alter table article_imports add column title text",
  "update article_imports set title = (select title from articles where articles.slug = article_imports.slug)",

  // A comment on a shared block did not say where it was made. Unless a visitor made it, or every
  // holder is public, it may have been in private.
  `update block_feedback set public = 0, audience = ''
    where audience like '% %' and type <> 'reply' and not ${byVisitor}
    and (public = 0 or ${wordsIn("audience")} >
      (select count(*) from (${namedIn("block_feedback")} and articles.public = 1) as named))`,
  "alter table block_feedback add column made_in_public integer not null default 0",
  `update block_feedback set made_in_public = 1 where public = 1 or (type = 'proposal' and ${byVisitor})`,
  `update block_feedback set made_in_public = 1 where reply_to in
    (select id from block_feedback where type = 'proposal' and made_in_public = 1)`,
  `update block_feedback set public = case when exists (${namedIn("block_feedback")} and articles.public = 1)
    then 1 else 0 end where made_in_public = 1`,

  // What was left by a deleted article must not pass to the next one with its slug.
  ...["block_feedback", "block_versions"].map(
    (table) => `update ${table} set audience = '' where not exists (${namedIn(table)})`,
  ),
  // An article that holds nothing as old as its invitation, after a deletion, may be such a next one.
  `update tokens set revoked_at = created_at where invitation is not null and revoked_at is null and (
    invitation not in (select slug from articles)
    or (
      exists (select 1 from receipts where key in ('ARTICLE_DELETE', 'OBJECT_DELETE')
        and state = 'ok' and receipts.at >= tokens.created_at)
      and not exists (select 1 from article_blocks
        join block_versions on block_versions.block_id = article_blocks.block_id
        where article_blocks.slug = tokens.invitation and block_versions.at <= tokens.created_at
        and ' ' || audience || ' ' like '% ' || tokens.invitation || ' %')
    )
  )`,
];
