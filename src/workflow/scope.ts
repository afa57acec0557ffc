import type { Group } from '../host/api.ts';
import type { AllotError } from '../model/errors.ts';
import type { Inheritance } from './inherit.ts';

/** A task, or a group, that a workflow has begun and that has not ended. */
export class Activity {
  readonly controller = new AbortController();
  /** Whether it has had capacity. `finish` lets such a task go on to its end. */
  started: boolean;
  reason?: string;

  constructor(started: boolean) {
    this.started = started;
  }

  stop(reason: string): void {
    this.reason ??= reason;
    this.controller.abort();
  }
}

/** The whole workflow, or one group: what is active in it, and whether it takes new work. */
export class Scope {
  readonly outer?: Scope;
  group?: Group;
  inheritance?: Inheritance;
  /** Why its group was refused, which fails every task in it. */
  refusal?: AllotError;
  readonly #active = new Set<Activity>();
  #stopped?: string;
  #terminated?: string;

  constructor(outer?: Scope) {
    this.outer = outer;
    this.refusal = outer?.refusal;
  }

  /** Why nothing new may start here. */
  get stopped(): string | undefined {
    return this.#stopped ?? this.outer?.stopped;
  }

  /** Runs `work` as an activity that a stop reaches, even one that came before. */
  async during<Result>(activity: Activity, work: () => Promise<Result>): Promise<Result> {
    const scopes = this.#withOuter();
    for (const scope of scopes) {
      scope.#active.add(activity);
      if (scope.#terminated) activity.stop(scope.#terminated);
    }
    try {
      return await work();
    } finally {
      for (const scope of scopes) scope.#active.delete(activity);
    }
  }

  /** Starts nothing new. `terminate` also kills what has started. */
  stop(how: 'finish' | 'terminate', reason: string): void {
    this.#stopped ??= reason;
    if (how === 'terminate') this.#terminated ??= reason;
    for (const activity of this.#active) {
      if (how === 'terminate' || !activity.started) activity.stop(reason);
    }
  }

  #withOuter(): Scope[] {
    return this.outer ? [this, ...this.outer.#withOuter()] : [this];
  }
}
