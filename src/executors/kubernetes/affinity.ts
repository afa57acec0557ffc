// Terms about a node, as Kubernetes' node affinity. A field is a label, and `hostname` is the node's name.
import type {
  V1NodeSelectorRequirement,
  V1NodeSelectorTerm,
  V1PreferredSchedulingTerm,
} from '@kubernetes/client-node';
import type { Preferences } from '../../model/placement.ts';
import { invalid } from '../../model/errors.ts';
import { asList, describeTerm, type FieldTerm, magnitude, type Term } from '../../model/terms.ts';

/** Any one of these will do. With none, no node will. One with no requirements is met by every node. */
type Choices = V1NodeSelectorTerm[];

const ALWAYS: Choices = [{}];
const MOST_CHOICES = 1000;
/** Kubernetes takes an empty term to match nothing, so these say "any" and "none". */
const [ANY, NONE] = ['NotIn', 'In'].map((operator) => named(operator, 'allot-no-such-node'));

/** Nodes that meet all the terms, and one of the choices that the user's own pod has. */
export function requiredFor(terms: readonly Term[], given: Choices = ALWAYS): Choices {
  const choices = allOf([given, ...terms.map((term) => choicesFor(term, true))]);
  return choices.length > 0 ? choices.map(stated) : [NONE!];
}

/** The scheduler adds up weights, so each is worth more than all that follow it. */
export function preferredFor(prefers: Preferences): V1PreferredSchedulingTerm[] {
  return prefers.flatMap((terms, rank) =>
    requiredFor(terms).map((preference) => ({
      weight: Math.max(1, Math.floor(100 / 2 ** rank)),
      preference,
    })),
  );
}

function stated(choice: V1NodeSelectorTerm): V1NodeSelectorTerm {
  return Object.keys(choice).length > 0 ? choice : ANY!;
}

function named(operator: string, name: string): V1NodeSelectorTerm {
  return { matchFields: [{ key: 'metadata.name', operator, values: [name] }] };
}

function allOf(parts: readonly Choices[]): Choices {
  const both = (a: V1NodeSelectorTerm, b: V1NodeSelectorTerm): V1NodeSelectorTerm => {
    const joined = structuredClone(a);
    for (const key of ['matchExpressions', 'matchFields'] as const)
      if (b[key]) joined[key] = [...(a[key] ?? []), ...b[key]];
    return joined;
  };
  return parts.reduce((sofar, part) => {
    if (sofar.length * part.length > MOST_CHOICES)
      throw invalid(
        `its terms make over ${MOST_CHOICES} alternatives of node affinity. Give the nodes a label, and require that.`,
      );
    return sofar.flatMap((a) => part.map((b) => both(a, b)));
  }, ALWAYS);
}

/** Where a term holds, or with `holds` false, where it does not. */
function choicesFor(term: Term, holds: boolean): Choices {
  const every = (parts: Choices[], wanted: boolean): Choices =>
    wanted ? allOf(parts) : parts.flat();
  if (term.field !== undefined) return every(testsOf(term, holds), holds);
  const each = (terms: readonly Term[], wanted: boolean): Choices[] =>
    terms.map((one) => choicesFor(one, wanted));
  const { and = [], or = [], not } = term;
  const parts = each(and, holds);
  if (or.length > 0) parts.push(every(each(or, holds), !holds));
  if (not) parts.push(every(each(asList(not), !holds), !holds));
  return every(parts, holds);
}

/** For each test in a term, where it comes out as `holds`. */
function testsOf(term: FieldTerm, holds: boolean): Choices[] {
  const { field: key, match = term.value, not, min, max, exists } = term;
  const label = (operator: string, values?: string[]): V1NodeSelectorRequirement => ({
    key,
    operator,
    ...(values && { values }),
  });
  const anyOf = (...tests: V1NodeSelectorRequirement[]): Choices =>
    tests.map((test) => ({ matchExpressions: [test] }));
  const among = (given: FieldTerm['match'], isIn: boolean): Choices => {
    const values = asList(given).map(String);
    if (key === 'hostname')
      return isIn
        ? values.map((name) => named('In', name))
        : allOf(values.map((name) => [named('NotIn', name)]));
    if (values.length === 0) return isIn ? [] : ALWAYS;
    return anyOf(label(isIn ? 'In' : 'NotIn', values));
  };
  const present = (isThere: boolean): Choices =>
    isThere
      ? allOf([anyOf(label('Exists')), among(false, false)])
      : anyOf(label('DoesNotExist'), label('In', ['false']));
  /** A label is a whole number that is not negative, and `Gt` and `Lt` leave out their bound. */
  const atLeast = (least: number): Choices =>
    anyOf(least > 0 ? label('Gt', [`${least - 1}`]) : label('Exists'));
  const atMost = (most: number): Choices => (most < 0 ? [] : anyOf(label('Lt', [`${most + 1}`])));
  const bounded = (within: Choices, outside: Choices): Choices =>
    holds ? within : [...anyOf(label('DoesNotExist')), ...outside];

  if (key === 'rank' || (key === 'hostname' && (min ?? max ?? exists) !== undefined))
    throw invalid(
      `Kubernetes cannot be asked for ${describeTerm(term)}. Name the nodes, or a label.`,
    );
  const tests: Choices[] = [];
  if (match !== undefined) tests.push(among(match, holds));
  if (not !== undefined) tests.push(among(not, !holds));
  if (exists !== undefined) tests.push(present(exists === holds));
  if (min !== undefined) {
    const least = Math.ceil(magnitude(key, min)!);
    tests.push(bounded(atLeast(least), atMost(least - 1)));
  }
  if (max !== undefined) {
    const most = Math.floor(magnitude(key, max)!);
    tests.push(bounded(atMost(most), atLeast(most + 1)));
  }
  return tests;
}
