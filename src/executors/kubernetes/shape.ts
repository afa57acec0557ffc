// A shape in Kubernetes' terms: one pod, on a node that meets some terms.
import { copiesOf } from '../../model/amounts.ts';
import { type AllotError, invalid } from '../../model/errors.ts';
import { childrenOf, isExclusive, type Shape } from '../../model/shape.ts';
import { asList, magnitude, type Term } from '../../model/terms.ts';
import { MB } from '../../model/units.ts';
import type { Settings } from './options.ts';

const TYPES = ['node', 'slot', 'core', 'memory', 'disk', 'gpu'];

function inexpressible(what: string): AllotError {
  return invalid(`Kubernetes cannot be asked for ${what}.`);
}

/** What the pod's node must meet. Throws if no one pod is the shape. */
export function nodeTermsOf(shape: Shape, settings: Settings): Term[] {
  if (copiesOf(shape) > 1)
    throw inexpressible('several nodes or replicas in one attempt, which is one pod');
  const termsIn = (vertex: Shape, inSlot: boolean): Term[] => {
    const { type, requires = [] } = vertex;
    if (type !== undefined && !TYPES.includes(type))
      throw inexpressible(`the type ${type}. It knows ${TYPES.join(', ')}`);
    if (type === 'node' && isExclusive(vertex, inSlot))
      throw inexpressible('a whole node. Ask for its cpus and memory');
    const beneathSlot = type === 'slot' ? isExclusive(vertex, inSlot) : inSlot;
    return [
      ...(type === 'gpu' ? requires.map((term) => ofGpu(term, settings)) : requires),
      ...childrenOf(vertex).flatMap((child) => termsIn(child, beneathSlot)),
    ];
  };
  return termsIn(shape, false);
}

/** A node's labels describe its GPUs. That of their memory is in MB. */
function ofGpu(term: Term, settings: Settings): Term {
  if (term.field === undefined) {
    const [and, or, not] = [term.and, term.or, term.not].map(
      (terms) => terms && asList(terms).map((one) => ofGpu(one, settings)),
    );
    return { and, or, not };
  }
  if (term.field === 'model') return { ...term, field: settings.gpuTypeLabel };
  if (term.field !== 'memory') return term;
  const [min, max] = [term.min, term.max].map((bound) =>
    bound === undefined ? undefined : magnitude('memory', bound)! / MB,
  );
  return { ...term, field: settings.gpuMemoryLabel, min, max };
}
