// What an attempt requires of its nodes, as flags of `sbatch`.
import { testOf } from '../../cluster/requires.ts';
import type { Attempt } from '../../model/attempt.ts';
import { formatHostlist } from '../../model/hostlist.ts';
import { asList, describeTerm, type Term } from '../../model/terms.ts';
import { layoutOf } from './layout.ts';
import type { SlurmSite } from './site.ts';

export type Constraints = Partial<Record<'constraint' | 'exclude' | 'nodelist', string>>;

/**
 * Slurm is told of features. Any other term is met by excluding the nodes that fail it. `prefers` is not
 * sent: under `--prefer`, Slurm 22.05 holds up the job and its partition until the next backfill.
 */
export function constraintsOf(
  attempt: Pick<Attempt, 'shape'>,
  partitions: readonly string[],
  site: SlurmSite | undefined,
  onUnmet: (problem: string) => void,
): Constraints {
  const { terms, nodes } = layoutOf(attempt.shape);
  const isFeature = (term: Term): boolean => featuresIn(term, site).length > 0;
  const constraint = allOf(terms.map((term) => featuresIn(term, site).join('|')));
  const inPartitions: Term[] = partitions.length > 0 ? [{ field: 'queue', match: partitions }] : [];

  // The partitions have been chosen already, by their names and their time limits.
  const others = terms.filter((term) => !isFeature(term) && !isOfPartition(term));
  if (others.length === 0) return { constraint };
  if (!site) return { constraint, ...byName(others, nodes?.[0], onUnmet) };
  const namesOf = (vertices: number[]): Set<string> =>
    new Set(vertices.map((at) => String(site.fleet.topology.attribute(at, 'hostname'))));
  const fit = namesOf(nodesMeeting([...inPartitions, ...others], site));
  const unfit = [...namesOf(nodesMeeting(inPartitions, site))].filter((name) => !fit.has(name));
  return { constraint, exclude: formatHostlist(unfit) };
}

/** The vertices of the fleet. */
export function nodesMeeting(terms: readonly Term[], { fleet: { topology } }: SlurmSite): number[] {
  return Array.from(topology.types.get('node')?.vertices ?? []).filter(testOf(terms, topology));
}

/** Joins expressions of features, of which each may be a choice. */
export function allOf(expressions: readonly (string | undefined)[]): string {
  const given = [...new Set(expressions)].filter((one): one is string => Boolean(one));
  const isChoice = (one: string): boolean => one.includes('|') && !/[([]/.test(one);
  return given.map((one) => (given.length > 1 && isChoice(one) ? `(${one})` : one)).join('&');
}

function isOfPartition(term: Term): boolean {
  if (term.field !== undefined) return term.field === 'queue' || term.field === 'maxTime';
  return term.or?.every(isOfPartition) ?? false;
}

/** Where the site's nodes are not known, only names can be passed on. A job gets all of a `--nodelist`. */
function byName(
  terms: readonly Term[],
  nodes: number | undefined,
  onUnmet: (problem: string) => void,
): Constraints {
  const [wanted, unwanted]: [string[], string[]] = [[], []];
  for (const term of terms) {
    const isName = term.field === 'hostname';
    const match = isName ? asList(term.match ?? term.value).map(String) : [];
    if (isName && match.length === 0) unwanted.push(...asList(term.not).map(String));
    else if (isName && match.length === nodes) wanted.push(...match);
    else
      onUnmet(
        `the site's nodes are not known, so Slurm cannot be asked for ${describeTerm(term)}.`,
      );
  }
  return { nodelist: formatHostlist(wanted), exclude: formatHostlist(unwanted) };
}

/** The features of which a term wants any one, if that is all that it says. */
function featuresIn(term: Term, site?: SlurmSite): string[] {
  if (term.field === undefined || (term.not ?? term.min ?? term.max) !== undefined) return [];
  const match = asList(term.match ?? term.value).map(String);
  const isProperty = term.exists === true || match.join() === 'true';
  const named = term.field === 'feature' ? match : isProperty ? [term.field] : [];
  return named.filter((feature) => site?.features?.has(feature) ?? true);
}
