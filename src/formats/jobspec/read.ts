import type { Jobspec } from '../../model/jobspec.ts';
import { isMap } from '../../model/schema.ts';
import { readDocument, type ReadOptions } from '../document.ts';
import { readCompspec } from './compspec.ts';
import type { Surroundings } from './own-outputs.ts';
import { readFlux } from './flux.ts';

/** Reads YAML or JSON in either dialect: compspec's next generation, or Flux's RFC 14 and 25. */
export function readJobspec(text: string, options?: ReadOptions): Jobspec {
  return readJobspecWith(text, options);
}

export function readJobspecWith(
  text: string,
  options?: ReadOptions,
  around?: Surroundings,
): Jobspec {
  const source = readDocument(text, options);
  return isFlux(source.value) ? readFlux(source) : readCompspec(source, around);
}

function isFlux(value: unknown): boolean {
  if (!isMap(value)) return false;
  const { resources, tasks } = value;
  return (
    Array.isArray(resources) || (Array.isArray(tasks) && isMap(tasks[0]) && 'slot' in tasks[0])
  );
}
