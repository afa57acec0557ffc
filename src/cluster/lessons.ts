// What the strategy `tight` learns from: how often each shape was allocated, the recent ones counting most.
import type { Shape } from '../model/shape.ts';
import { type Core, MOST_KINDS } from './core.ts';
import type { CompiledRequest, Requests } from './requests.ts';

/** Past so many allocations, the counts are scaled down, so that old habits fade. */
const MEMORY = 4096;
const MOST_COUNTED = 2048;
const LEAST_PERIOD = 1024;

export class Lessons {
  readonly #requests: Requests;
  #core: Core;
  /** By the key of a request, which is its shape in JSON. */
  #counts = new Map<string, number>();
  #taught: readonly ShapeCount[] = [];
  #untilTeaching = 1;

  constructor(requests: Requests, core: Core) {
    this.#requests = requests;
    this.#core = core;
  }

  add({ key }: CompiledRequest): void {
    this.#counts.set(key, (this.#counts.get(key) ?? 0) + 1);
    if (this.#counts.size >= 2 * MOST_COUNTED)
      this.#counts = new Map(sample([...this.#counts], MOST_COUNTED));
    if (--this.#untilTeaching === 0) this.#review();
  }

  /** Call it after `Requests.reload`. */
  reload(core: Core): void {
    this.#core = core;
    this.#teach(this.#taught);
  }

  /** New lessons make the core score every node again, so they come ever less often. */
  #review(): void {
    const total = totalOf([...this.#counts]);
    if (total > MEMORY)
      for (const [key, count] of this.#counts) this.#counts.set(key, (count * MEMORY) / total);
    const nodes = this.#requests.topology.types.get('node')?.vertices.length ?? 0;
    this.#untilTeaching = Math.ceil(Math.min(total, Math.max(LEAST_PERIOD, nodes)));
    this.#teach(sample([...this.#counts], MOST_KINDS));
  }

  #teach(lessons: readonly ShapeCount[]): void {
    this.#taught = lessons;
    this.#core.forgetLessons();
    for (const [key, count] of lessons) {
      const request = this.#requests.compile(JSON.parse(key) as Shape);
      if (request.root) this.#core.addLesson(this.#requests.handleOf(request), count);
    }
  }
}

type ShapeCount = readonly [key: string, count: number];

function totalOf(counts: readonly ShapeCount[]): number {
  return counts.reduce((sum, [, count]) => sum + count, 0);
}

/**
 * At most so many counts, with the same total. The common keep their own. The rare are sorted, which
 * puts like shapes together, and one stands for each stretch of them.
 */
function sample(counts: ShapeCount[], most: number): ShapeCount[] {
  if (counts.length <= most) return counts;
  counts.sort((a, b) => b[1] - a[1]);
  let [kept, rest] = [0, totalOf(counts)];
  while (kept < most - 1 && counts[kept]![1] >= rest / (most - kept)) rest -= counts[kept++]![1];

  const stretch = rest / (most - kept);
  const chosen = counts.slice(0, kept);
  let passed = stretch / 2;
  for (const [key, count] of counts.slice(kept).sort((a, b) => (a[0] < b[0] ? -1 : 1))) {
    passed += count;
    if (passed < stretch) continue;
    passed -= stretch;
    chosen.push([key, stretch]);
  }
  return chosen;
}
