import { asList, type FieldTerm, magnitude, type Term } from '../model/terms.ts';
import { BLOCK_ROWS } from './core.ts';
import type { Topology, VertexType } from './topology.ts';

type Test = (vertex: number) => boolean;

/**
 * Whether a vertex meets all the terms. What is unknown refuses nothing: a vertex may name, under the
 * attribute `unknown`, fields that could have any value, or say `true` of all that it does not state.
 */
export function testOf(terms: readonly Term[], topology: Topology, ifUnknown = true): Test {
  const tests = terms.map((term): Test => {
    if (term.field !== undefined) return fieldTest(term, topology, ifUnknown);
    const all = testOf(term.and ?? [], topology, ifUnknown);
    const any = term.or?.map((one) => testOf([one], topology, ifUnknown)) ?? [];
    const negated = term.not && testOf(asList(term.not), topology, !ifUnknown);
    // As in Flux's RFC 31, an empty `or` holds.
    return (vertex) =>
      all(vertex) && (any.length === 0 || any.some((test) => test(vertex))) && !negated?.(vertex);
  });
  return (vertex) => tests.every((test) => test(vertex));
}

function fieldTest(term: FieldTerm, topology: Topology, ifUnknown: boolean): Test {
  const { field, match = term.value, not, min, max, exists } = term;
  const wanted = match === undefined ? undefined : new Set(asList(match).map(String));
  const unwanted = new Set(asList(not).map(String));
  const bounded = min !== undefined || max !== undefined;
  const least = magnitude(field, min ?? -Infinity)!;
  const most = magnitude(field, max ?? Infinity)!;
  const mayBeUnknown = topology.values.has('unknown');
  const isUnknown = (vertex: number): boolean =>
    asList(topology.attribute(vertex, 'unknown')).some((one) => one === true || one === field);

  return (vertex) => {
    const values = asList(topology.attribute(vertex, field));
    if (mayBeUnknown && values.length === 0 && isUnknown(vertex)) return ifUnknown;
    if (exists !== undefined && exists !== values.some((value) => value !== false)) return false;
    if (wanted && !values.some((value) => wanted.has(String(value)))) return false;
    if (values.some((value) => unwanted.has(String(value)))) return false;
    const amounts = values.map((value) => (bounded ? (magnitude(field, value) ?? NaN) : 0));
    return !bounded || amounts.some((amount) => amount >= least && amount <= most);
  };
}

/** One bit for each row of a type that meets the terms. */
export function maskOf(terms: readonly Term[], type: VertexType, topology: Topology): Uint32Array {
  const meets = testOf(terms, topology);
  const mask = new Uint32Array(Math.ceil(type.vertices.length / BLOCK_ROWS));
  type.vertices.forEach((vertex, row) => {
    if (meets(vertex)) mask[Math.floor(row / BLOCK_ROWS)]! |= 1 << (row % BLOCK_ROWS);
  });
  return mask;
}
