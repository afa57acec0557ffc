// compspec's user subsystems: JGF files that list installed software.
import { z } from 'zod';
import type { SoftwareChoice, SoftwareTerm } from '../model/jobspec.ts';
import { isMap, parse, word } from '../model/schema.ts';
import { readDocument, type ReadOptions } from './document.ts';

const vertexSchema = z.object({
  metadata: z.looseObject({ type: word, attributes: z.record(z.string(), z.unknown()).nullish() }),
});

const subsystemSchema = z.object({
  graph: z.object({
    // JGF's version 2 keys vertices by id, and version 1 lists them.
    nodes: z.preprocess(
      (nodes) => (isMap(nodes) ? Object.values(nodes) : nodes),
      z.array(vertexSchema).min(1),
    ),
  }),
});

export interface Subsystem {
  /** The type of its first vertex. */
  readonly name: string;
  readonly vertices: readonly z.output<typeof vertexSchema>['metadata'][];
}

export function readSubsystem(text: string, options?: ReadOptions): Subsystem {
  const { value, complain } = readDocument(text, options);
  const vertices = parse(subsystemSchema, value, complain).graph.nodes.map(
    ({ metadata }) => metadata,
  );
  return { name: vertices[0]!.type, vertices };
}

/** Says what software is `missing`, and which subsystems are `unknown`. Those count as met. */
export function checkSoftware(
  requires: readonly SoftwareChoice[],
  subsystems: readonly Subsystem[],
): { missing: string[]; unknown: string[] } {
  const unknown = new Set<string>();
  const isMet = (term: SoftwareTerm): boolean => {
    const named = subsystems.filter(({ name }) => name === term.name);
    if (named.length === 0) unknown.add(term.name);
    return (
      named.length === 0 || named.some(({ vertices }) => vertices.some((one) => meets(one, term)))
    );
  };

  const missing = requires.flatMap((choices) => {
    const unmet = choices.map(({ terms }) => terms.filter((term) => !isMet(term)));
    if (unmet.some((terms) => terms.length === 0)) return [];
    const names = choices.map(({ name }) => name).join('|');
    return `${names} is not satisfied: ${unmet.flat().map(describeLack).join('; ')}`;
  });
  return { missing, unknown: [...unknown] };
}

function meets(
  vertex: Subsystem['vertices'][number],
  { field, match, attribute, value }: SoftwareTerm,
): boolean {
  return (
    (field === undefined || String(vertex[field]) === match) &&
    (attribute === undefined || String(vertex.attributes?.[attribute]) === value)
  );
}

function describeLack({ name, field, match, attribute, value }: SoftwareTerm): string {
  const parts = [field && `${field} = ${match}`, attribute && `${attribute} = ${value}`];
  return `${name} has nothing with ${parts.filter(Boolean).join(' and ')}`;
}
