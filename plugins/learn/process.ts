// What is known of the tasks of one name, and how far it holds for the next.
import { peakOf, type TraceRecord } from 'allot';
import { Experience } from './experience.ts';

/** So many variants are told apart in a run. More show that each task has its own, so the rest are taken as one. */
const MOST_VARIANTS = 8;
const THE_REST = '';

export class Process {
  /** By variant. Records that state none are under `undefined`, and stand for the first variant that comes. */
  readonly #variants = new Map<string | undefined, Experience>();
  readonly #ofThisRun = new Set<string | undefined>();
  #latest?: Experience;
  #largest = 0;
  #readsCpus?: boolean;
  #hasToyHistory = false;

  /** The largest peak of any variant, toy runs included. It is a hint: it may raise a guess, and lowers nothing. */
  get largest(): number {
    return this.#largest;
  }

  /** What its latest record says. */
  get readsCpus(): boolean | undefined {
    return this.#readsCpus;
  }

  /** Why its records do not count for a task that has no experience, if it has any. */
  get doubt(): string | undefined {
    if (this.#latest) return 'its history is of another variant';
    return this.#hasToyHistory
      ? 'its history is of brief tasks with no input size, as in a trial run'
      : undefined;
  }

  /** A task that states no variant is taken for the latest. */
  experienceOf(variant?: string): Experience | undefined {
    if (variant === undefined) return this.#latest;
    const variants = this.#variants;
    return variants.get(this.#keyOf(variant)) ?? variants.get(undefined);
  }

  /** The experience that a record adds to. */
  experienceFor(record: TraceRecord, isOld: boolean): Experience {
    this.#note(record);
    const variants = this.#variants;
    const key = this.#keyOf(record.variant);
    if (!isOld) this.#ofThisRun.add(key);
    let experience = variants.get(key);
    if (!experience) {
      experience = variants.get(undefined) ?? new Experience(isOld);
      variants.delete(undefined);
      variants.set(key, experience);
    }
    return (this.#latest = experience);
  }

  addToy(record: TraceRecord): void {
    this.#note(record);
    this.#hasToyHistory = true;
  }

  beginRun(): void {
    for (const experience of this.#variants.values()) experience.beginRun();
  }

  #note(record: TraceRecord): void {
    if (record.status === 'COMPLETED') this.#largest = Math.max(this.#largest, peakOf(record) ?? 0);
    this.#readsCpus = record.readsCpus;
  }

  #keyOf(variant?: string): string | undefined {
    const isFull = this.#ofThisRun.size >= MOST_VARIANTS;
    return isFull && !this.#variants.has(variant) ? THE_REST : variant;
  }
}
