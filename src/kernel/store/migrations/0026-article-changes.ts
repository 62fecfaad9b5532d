import type { Migration } from "./migration.js";

export const articleChanges: Migration = ({ long }) => [
  `create table article_changes (
    slug text not null,
    change ${long} not null,
    action text not null,
    excerpt text not null,
    undoes ${long},
    joints text not null,
    actor text not null,
    receipt text,
    at text not null,
    primary key (slug, change)
  )`,
  "create index article_changes_by_change on article_changes (change)",
  "alter table block_departures add column preceded_by text",
  "create index block_departures_by_article on block_departures (slug, revision)",
];
