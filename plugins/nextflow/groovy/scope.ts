import type { Value } from './values.ts';

/** Names that no config can write, under which a scope offers what the user supplied. */
export const OUTPUT_OF: string = '<output of>';
export const WHOLE_INPUT: string = '<whole input>';

/** Where names are found. */
export interface Scope {
  /** Undefined for a name that is not set. */
  get(name: string): Value | undefined;
  /** Changes a variable. False if none of that name is declared. */
  change(name: string, value: Value): boolean;
  /** A sentence on how to supply a name or a member of it, such as `params.a`, if the user can. */
  remedy(keys: readonly string[]): string | undefined;
}

/** The variables of one call, or of one block within it. */
export class Locals implements Scope {
  readonly #variables = new Map<string, Value>();
  readonly #outer: Scope;
  readonly #call: Locals;

  constructor(outer: Scope, call?: Locals) {
    this.#outer = outer;
    this.#call = call ?? this;
  }

  inner(): Locals {
    return new Locals(this, this.#call);
  }

  declare(name: string, value: Value): this {
    this.#variables.set(name, value);
    return this;
  }

  /** A variable that was never declared lasts as long as the call. */
  assign(name: string, value: Value): void {
    if (!this.change(name, value)) this.#call.declare(name, value);
  }

  get(name: string): Value | undefined {
    return this.#variables.has(name) ? this.#variables.get(name) : this.#outer.get(name);
  }

  remedy(keys: readonly string[]): string | undefined {
    return this.#variables.has(keys[0]!) ? undefined : this.#outer.remedy(keys);
  }

  change(name: string, value: Value): boolean {
    if (!this.#variables.has(name)) return this.#outer.change(name, value);
    this.#variables.set(name, value);
    return true;
  }
}
