export interface Match {
  key: string;
  score: number;
}

export const bestFirst = (a: Match, b: Match): number => b.score - a.score || (a.key < b.key ? -1 : 1);

/** Keeps the best few of many matches without sorting them all. */
export class Best {
  private kept: Match[] = [];
  private worst?: Match;

  constructor(private readonly limit: number) {}

  /** No lower score can be among the best. */
  get floor(): number {
    return this.worst?.score ?? 0;
  }

  add(match: Match): void {
    if (this.worst && bestFirst(match, this.worst) > 0) return;
    if (this.kept.push(match) < 2 * this.limit) return;
    this.kept = this.sorted();
    this.worst = this.kept.at(-1);
  }

  sorted(): Match[] {
    return this.kept.sort(bestFirst).slice(0, this.limit);
  }
}
