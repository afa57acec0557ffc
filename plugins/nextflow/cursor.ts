import { evaluate } from './groovy/evaluate.ts';
import { within } from './groovy/problems.ts';
import { Locals } from './groovy/scope.ts';
import type { Node } from './groovy/syntax.ts';
import { shared, type Value } from './groovy/values.ts';
import type { Names } from './names.ts';
import { Setting } from './setting.ts';
import type { Timeline } from './timeline.ts';

interface Position {
  readonly timeline: Timeline;
  readonly names: Names;
  /** Whether what stands here takes place. */
  readonly holds: () => boolean;
  /** The moment at which the file began. */
  readonly since: number;
  readonly selector?: Node;
  readonly profile?: string;
  /** What `return` and `break` write to, so that what follows them does not take place. */
  readonly exits: { readonly return?: Setting; readonly break?: Setting };
}

/** A place in a config that is being loaded, and the conditions that lead there. */
export class Cursor {
  readonly here: Position;

  constructor(position: Position) {
    this.here = position;
  }

  with(changes: Partial<Position>): Cursor {
    return new Cursor({ ...this.here, ...changes });
  }

  /** The cursor of a block whose statements take place only if this is true. */
  when(condition: () => boolean): Cursor {
    const { names, holds } = this.here;
    return this.with({ names: names.inner(), holds: () => holds() && condition() });
  }

  /** The cursor of a block that this kind of jump leaves. */
  until(how: 'return' | 'break'): Cursor {
    const exit = this.variable(how);
    return this.when(() => !exit.read()).with({ exits: { ...this.here.exits, [how]: exit } });
  }

  variable(name: string): Setting {
    return new Setting(this.here.timeline, name);
  }

  /** Puts off a computation over the names that are known here. */
  defer<Result>(node: Node, compute: (scope: Locals) => Result): () => Result {
    const { timeline, names } = this.here;
    const deferred = timeline.defer(() => compute(new Locals(names)));
    return () => within(node, deferred);
  }

  later(node: Node): () => Value {
    return this.defer(node, (scope) => shared(evaluate(node, scope)));
  }

  write(setting: Setting, node: Node, value: () => Value): void {
    const { timeline, since, selector, profile } = this.here;
    const holds = this.defer(node, this.here.holds);
    setting.write({ holds, value, node, since, selector, profile, moment: timeline.next() });
  }
}
