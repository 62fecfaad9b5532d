import type { Viewer } from "../../../doors/web/layout.js";

export const articlePath = ({ root }: Viewer, slug: string): string =>
  `${root}/a/${encodeURIComponent(slug)}`;

export const blockPath = (viewer: Viewer, slug: string, blockId: string): string =>
  `${articlePath(viewer, slug)}/blocks/${blockId}`;

export const placeInArticle = (viewer: Viewer, slug: string, blockId: string): string =>
  `${articlePath(viewer, slug)}#${blockId}`;
