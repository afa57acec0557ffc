// Says why a request does not match, by counting the rejected vertices by reason.
import { counted } from '../lib/counted.ts';
import { WHOLE } from '../model/count.ts';
import { describeShape } from '../model/shape.ts';
import { suggest } from '../lib/suggest.ts';
import { describeTerm, type Term } from '../model/terms.ts';
import { formatSize } from '../model/units.ts';
import { leastOfStep, type Step } from './compile.ts';
import type { Core } from './core.ts';
import type { CompiledRequest, Requests } from './requests.ts';
import { testOf } from './requires.ts';
import { type Topology, toUnits } from './topology.ts';

/** What an explanation reads of a cluster. */
interface Explained {
  readonly topology: Topology;
  readonly hasTree: boolean;
  readonly core: Core;
  readonly requests: Requests;
  locate(vertex: number): [table: number, row: number];
  isDrained(vertex: number): boolean;
  isTaken(vertex: number): boolean;
  givesUpOn(request: CompiledRequest): boolean;
}

/** Why one vertex was turned down, and how near it came. */
interface Miss {
  verb: keyof typeof SINGULAR;
  rest: string;
  near?: { amount: number; text: string };
}

const SINGULAR = { lack: 'lacks', have: 'has', are: 'is', fit: 'fits' } as const;
const ROOT = 0;
const GAVE_UP =
  'The search stopped before it had tried every arrangement of the parts, so one may fit. Give each part a requires that keeps it off the nodes of the others';

export function whyNoMatch(request: CompiledRequest, cluster: Explained): string[] {
  if (cluster.topology.tables.length === 1 && cluster.hasTree) return ['The cluster has no nodes'];
  if (!request.root) return [request.problem!];
  const bound = cluster.givesUpOn(request) ? [GAVE_UP] : [];
  return [...new Explainer(cluster, request.root).reasons(), ...bound];
}

class Explainer {
  readonly #cluster: Explained;
  readonly #root: Step;
  readonly #handles = new Map<Step, number>();
  readonly #tests = new Map<Term, (vertex: number) => boolean>();

  constructor(cluster: Explained, root: Step) {
    this.#cluster = cluster;
    this.#root = root;
    cluster.requests.load(root, this.#handles);
  }

  reasons(): string[] {
    const hints = [...this.#handles.keys()].flatMap((step) => this.#hints(step));
    return [...this.#explain(this.#root), ...new Set(hints)];
  }

  /** Explains a step over the whole cluster, at the level of nodes if the trouble lies there. */
  #explain(step: Step): string[] {
    const isAboveNodes =
      step.kind === 'copies' || !(step.type.name === 'node' || step.type.underNode);
    const culprits = isAboveNodes
      ? step.children.filter((child) => child.kind !== 'amount' || step.kind === 'copies')
      : [];
    const failing = culprits.filter((child) => this.#reach(child, ROOT) < leastOfStep(child));
    if (failing.length > 0) return failing.flatMap((child) => this.#explain(child));
    if (step.kind === 'distinct' || step.kind === 'replicas') return [this.#tally(step)];
    if (step === this.#root) return ['Each part of the request fits alone, but not all together'];
    return [`The cluster ${phrase(this.#shortfall(step, ROOT)!, 1)}`];
  }

  #tally(step: Step): string {
    const tallies = new Map<string, Miss & { count: number }>();
    const vertices = this.#distinct(step);
    for (const vertex of vertices) {
      const miss = this.#missAt(step, vertex) ?? { verb: 'fit', rest: '' };
      const tally = tallies.get(miss.verb + miss.rest) ?? { ...miss, count: 0 };
      tallies.set(miss.verb + miss.rest, tally);
      tally.count++;
      if (miss.near && miss.near.amount > tally.near!.amount) tally.near = miss.near;
    }

    const { name } = step.type;
    const parts = [...tallies.values()]
      .sort((a, b) => Number(a.verb === 'fit') - Number(b.verb === 'fit') || b.count - a.count)
      .map((tally) => `${tally.count} ${phrase(tally, tally.count)}`);
    const room = step.kind === 'replicas' ? `, with room for ${this.#reach(step, ROOT)}` : '';
    const shortOf = tallies.has('fit') ? `${room}, but ${leastOfStep(step)} are needed` : '';
    return `Of ${counted(vertices.length, name)}: ${parts.join('; ')}${shortOf}`;
  }

  /** A node may stand in a fleet once for each of its queues. It counts once, in a queue that was asked for. */
  #distinct({ type, terms }: Step): readonly number[] {
    const { topology } = this.#cluster;
    const vertices = Array.from(type.vertices);
    if (type.name !== 'node' || !topology.values.has('hostname') || !topology.values.has('queue'))
      return vertices;
    const queues = terms.filter(({ field }) => field === 'queue');
    const byName = new Map<unknown, number>();
    for (const vertex of vertices) {
      const name = topology.attribute(vertex, 'hostname');
      if (!byName.has(name) || queues.every((term) => this.#meets(term, vertex)))
        byName.set(name, vertex);
    }
    return [...byName.values()];
  }

  #missAt(step: Step, vertex: number): Miss | undefined {
    const cluster = this.#cluster;
    const [table, row] = cluster.locate(vertex);
    const unmet = step.terms.find((term) => !this.#meets(term, vertex));
    if (unmet) return { verb: 'lack', rest: describeTerm(unmet) };
    if (cluster.isDrained(vertex)) return { verb: 'are', rest: 'drained' };
    if (step.exclusive ? cluster.isTaken(vertex) : cluster.core.isHeld(table, row)) {
      return { verb: 'are', rest: 'in use' };
    }
    if (cluster.core.holds(this.#handles.get(step)!, row)) return undefined;
    const together: Miss = { verb: 'have', rest: 'room for each part, but not for all together' };
    return this.#firstShortfall(step.children, vertex) ?? together;
  }

  /** A requirement that nothing meets comes first, since no release can cure it. */
  #firstShortfall(steps: readonly Step[], vertex: number): Miss | undefined {
    const misses = steps.flatMap((step) => this.#shortfall(step, vertex) ?? []);
    return misses.find(({ verb }) => verb === 'lack') ?? misses[0];
  }

  /** How what lies beneath a vertex falls short of a step, if it does. */
  #shortfall(step: Step, vertex: number): Miss | undefined {
    const got = this.#reach(step, vertex);
    const least = leastOfStep(step);
    if (got >= least) return undefined;

    const { kind, type, unit, terms, shape } = step;
    if (kind !== 'copies') {
      const beneath = this.#cluster.topology.within(vertex, type).filter((at) => at !== vertex);
      const unmet = terms.find((term) => !beneath.some((at) => this.#meets(term, at)));
      if (unmet) return { verb: 'lack', rest: describeTerm(unmet) };
      if (beneath.length === 0) return { verb: 'have', rest: `no ${type.name}` };
    }
    if (kind === 'amount') return this.#tooLittle(step, vertex, Math.round(got * unit));
    const deeper = got === 0 ? this.#firstShortfall(step.children, vertex) : undefined;
    const near = least > 1 ? { amount: got, text: `${got}` } : undefined;
    return deeper ?? { verb: 'have', rest: `no room for ${describeShape(shape)}`, near };
  }

  /** `got` is how much of a leaf type there is for a step, in the core's amounts and leaving out shared leaves. */
  #tooLittle(step: Step, vertex: number, got: number): Miss {
    const { type } = step;
    const wanted = leastOfStep(step) * step.unit;
    const show = (amount: number): string =>
      type.inBytes ? formatSize(toUnits(amount, type)) : `${toUnits(amount, type)}`;
    const pieces = this.#pieces(step, vertex);
    const share = type.isCounted ? wanted % WHOLE : 0;
    if (share > 0 && got === wanted - share) {
      const amount = pieces.reduce((most, piece) => Math.max(most, piece), 0);
      const rest = `no ${got > 0 ? 'further ' : ''}${type.name} with ${show(share)} free`;
      return { verb: 'have', rest, near: { amount, text: show(amount) } };
    }

    const noun = pieces.length > 0 ? `whole ${type.name}` : type.name;
    if (wanted - share === (type.isCounted ? WHOLE : 1))
      return { verb: 'have', rest: `no ${noun} free` };
    const size = show(wanted) + (type.name === 'memory' ? '' : ` ${noun}`);
    const needed = type.isSized ? size : counted(toUnits(wanted - share, type), noun);
    return { verb: 'have', rest: `under ${needed} free`, near: { amount: got, text: show(got) } };
  }

  /** What is left of each leaf beneath a vertex that a step could use, where a part of it is taken. */
  #pieces({ type, terms }: Step, vertex: number): number[] {
    const cluster = this.#cluster;
    return (type.isCounted ? cluster.topology.within(vertex, type) : [])
      .filter((leaf) => terms.every((term) => this.#meets(term, leaf)))
      .map((leaf) => cluster.core.leftOf(...cluster.locate(leaf)))
      .filter((left) => left > 0 && left < WHOLE);
  }

  /** For a term that nothing meets: the field that may have been meant, or the values there are. */
  #hints({ type, terms }: Step): string[] {
    const { values } = this.#cluster.topology;
    return terms.flatMap((term) => {
      const { field } = term;
      if (field === undefined || field === 'hostname' || field === 'rank') return [];
      if (type.vertices.some((vertex) => this.#meets(term, vertex))) return [];
      const known = values.get(field);
      if (!known) return [`Nothing has the attribute "${field}". ${suggest(field, values.keys())}`];
      if (type.vertices.every((at) => this.#cluster.topology.attribute(at, field) === undefined)) {
        return [`No ${type.name} has ${field}. Move the term to the level that has it`];
      }
      return [`This cluster has ${field} = ${[...known].slice(0, 8).join(', ')}`];
    });
  }

  #reach(step: Step, vertex: number): number {
    return this.#cluster.core.reach(this.#handles.get(step)!, ...this.#cluster.locate(vertex));
  }

  #meets(term: Term, vertex: number): boolean {
    if (!this.#tests.has(term)) this.#tests.set(term, testOf([term], this.#cluster.topology));
    return this.#tests.get(term)!(vertex);
  }
}

function phrase({ verb, rest, near }: Miss, count: number): string {
  const words = [count === 1 ? SINGULAR[verb] : verb, rest, near && `(most: ${near.text})`];
  return words.filter(Boolean).join(' ');
}
