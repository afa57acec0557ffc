import type { Group } from '../host/site.ts';
import type { Inheritance } from './inherit.ts';

/** A task, or a group, that a workflow has begun and that has not ended. */
export class Activity {
  readonly controller = new AbortController();
  /** Whether it has had capacity. `finish` lets such a task go on to its end. */
  started = false;
  reason?: string;

  stop(reason: string): void {
    this.reason ??= reason;
    this.controller.abort();
  }
}

/** The whole workflow, or one group: what is active in it, and whether it takes new work. */
export class Scope {
  readonly outer?: Scope;
  readonly group?: Group;
  readonly inheritance?: Inheritance;
  readonly #active = new Set<Activity>();
  #stopped?: string;

  constructor(outer?: Scope, group?: Group, inheritance?: Inheritance) {
    this.outer = outer;
    this.group = group;
    this.inheritance = inheritance;
  }

  /** Why nothing new may start here. */
  get stopped(): string | undefined {
    return this.#stopped ?? this.outer?.stopped;
  }

  add(activity: Activity): void {
    this.#active.add(activity);
    this.outer?.add(activity);
  }

  delete(activity: Activity): void {
    this.#active.delete(activity);
    this.outer?.delete(activity);
  }

  /** Starts nothing new. `terminate` also kills what has started. */
  stop(how: 'finish' | 'terminate', reason: string): void {
    this.#stopped ??= reason;
    for (const activity of this.#active) {
      if (how === 'terminate' || !activity.started) activity.stop(reason);
    }
  }
}
