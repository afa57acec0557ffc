import { spend } from './groovy/limits.ts';
import { ConfigError } from './groovy/problems.ts';
import type { Node } from './groovy/syntax.ts';
import { entryOf, type Value, View } from './groovy/values.ts';
import { keysOf, merged } from './merge.ts';
import type { Timeline } from './timeline.ts';

/** One assignment. Neither its condition nor its value is evaluated until it is read. */
export interface Write {
  readonly moment: number;
  /** The moment at which its file began. A map merges with what stood before that. */
  readonly since: number;
  /** Whether every `if` around it lets it take place. */
  readonly holds: () => boolean;
  readonly value: () => Value;
  readonly node: Node;
  /** The selector block and the profile that it stands in. */
  readonly selector?: Node;
  readonly profile?: string;
}

/** A condition that cannot be evaluated is an error only when what it guards is read. */
export function mayHold({ holds }: Write): boolean {
  try {
    return holds();
  } catch (error) {
    if (error instanceof ConfigError) return true;
    throw error;
  }
}

interface Whole {
  readonly moment: number;
  readonly value: () => Value | undefined;
}

/** A key of the config, or a variable: all that is written to it, and the keys beneath it. */
export class Setting {
  readonly name: string;
  readonly parent?: Setting;
  readonly children: Map<string, Setting> = new Map();
  readonly writes: Write[] = [];
  /** The writes to every key beneath it. */
  readonly writesBelow: Write[] = [];
  /** A value from outside the config, which no write changes. */
  given?: Value;
  readonly #timeline: Timeline;

  constructor(timeline: Timeline, name: string, parent?: Setting) {
    this.#timeline = timeline;
    this.name = name;
    this.parent = parent;
  }

  child(name: string): Setting {
    if (!this.children.has(name)) this.children.set(name, new Setting(this.#timeline, name, this));
    return this.children.get(name)!;
  }

  write(write: Write): void {
    this.writes.push(write);
    for (let above = this.parent; above; above = above.parent) {
      spend(1);
      above.writesBelow.push(write);
    }
  }

  /** The last write to it or beneath it that takes place. */
  source(): Write | undefined {
    const own = this.#last(this.writes);
    return this.#last(this.writesBelow, own?.moment) ?? own;
  }

  /** Its value as of now, if it has one. `inherited` is its part of a map that was assigned above it. */
  read(inherited?: Whole): Value | undefined {
    if (this.given !== undefined) {
      const amended = (): View | undefined => this.writesBelow[0] && this.#view();
      return merged(this.given, amended, (read) => read());
    }
    const whole = this.#whole(inherited) ?? inherited;
    const [first, last] = [this.writesBelow[0], this.writesBelow.at(-1)];
    const isAmended =
      first &&
      first.moment < this.#timeline.now &&
      last!.moment > (whole?.moment ?? this.#timeline.floor);
    return isAmended ? this.#view(whole) : whole?.value();
  }

  /** As `read`, for a key that is a map even while nothing is written to it. */
  readAsMap(): View {
    return this.#view(this.#whole());
  }

  /** The last write that sets this key of its map. */
  sourceOf(key: string): Write | undefined {
    const part = this.children.get(key)?.source();
    const giving = this.writes.filter(({ moment }) => moment > (part?.moment ?? 0));
    const gives = ({ holds, value }: Write): boolean =>
      holds() && entryOf(value(), key) !== undefined;
    return giving.findLast(gives) ?? part;
  }

  #whole(inherited?: Whole): Whole | undefined {
    const write = this.#last(this.writes, inherited?.moment);
    if (!write) return undefined;
    const { moment, since, value } = write;
    // An include's maps merge with the including file's only as it ends.
    if (this.#timeline.isReadInside(since)) return { moment, value };
    const then = this.#timeline.asOf(since);
    const older = (): Value | undefined =>
      this.read(inherited && inherited.moment < since ? inherited : undefined);
    return { moment, value: () => merged(value(), older, then) };
  }

  #view(whole?: Whole): View {
    const get = (key: string): Value | undefined => {
      const part = whole && { moment: whole.moment, value: () => entryOf(whole.value(), key) };
      return this.children.has(key) ? this.children.get(key)!.read(part) : part?.value();
    };
    const keys = (): string[] => {
      const assigned = keysOf(whole?.value()) ?? [];
      spend(assigned.length + this.children.size);
      return [...new Set([...assigned, ...this.children.keys()])];
    };
    return new View(this.name, get, keys);
  }

  #last(writes: readonly Write[], after = 0): Write | undefined {
    const { now, floor } = this.#timeline;
    const from = Math.max(after, floor);
    return writes.findLast(
      ({ moment, holds }) => (spend(0.1), from < moment && moment < now && holds()),
    );
  }
}
