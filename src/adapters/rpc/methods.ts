// The methods of `allot serve`, and the names of their parameters. The host checks what is in those.
import { z } from 'zod';
import { VERSION } from '../../lib/version.ts';
import type {
  Allocation,
  Attempt,
  Cluster,
  Consumption,
  Failure,
  Host,
  NodesDescription,
  Outcome,
  TaskInput,
  Unit,
  Usage,
  Wanted,
} from '../../index.ts';
import { invalid } from '../../model/errors.ts';
import { STRATEGIES } from '../../model/placement.ts';
import { about, isMap, parse, word } from '../../model/schema.ts';
import { hostClosed, type Session } from './session.ts';

export type Method = (params: unknown) => unknown;

/** Grows when methods or parameters are added. None is ever taken away. */
const PROTOCOL = 2;

export function methodsOf(host: Host, cluster: Cluster, session: Session): Record<string, Method> {
  const attempt = mapOf<Attempt>({ id: word });
  const request = {
    consumes: z.custom<Consumption[]>().optional(),
    strategy: z.enum(STRATEGIES).optional(),
  };
  const allocations = new Map<string, Allocation>();
  let allocated = 0;
  const keep = (allocation?: Allocation): object | undefined => {
    if (!allocation) return undefined;
    const id = `${++allocated}`;
    allocations.set(id, allocation);
    return { id, nodes: allocation.nodes, units: allocation.units };
  };

  const methods: Record<string, Method> = {
    version: method({}, () => ({
      version: VERSION,
      protocol: PROTOCOL,
      methods: Object.keys(methods),
    })),
    prepare: method(
      { task: mapOf<TaskInput>(), failures: z.custom<Failure[]>().optional() },
      ({ task, failures }) => host.prepare(task, failures),
    ),
    acquire: method(
      { attempt, resize: z.boolean().optional(), held: z.custom<Unit[]>().optional() },
      ({ attempt, ...options }) => session.acquire(attempt, options),
    ),
    tryAcquire: method({ attempt }, ({ attempt }) => session.tryAcquire(attempt)),
    observe: method({ attempt, usage: mapOf<Usage>() }, ({ attempt, usage }) =>
      session.observe(attempt, usage),
    ),
    cancel: method({ attempt }, ({ attempt }) => session.cancel(attempt)),
    release: method(
      { attempt: attempt.optional(), allocation: mapOf<{ id: string }>({ id: word }).optional() },
      ({ attempt, allocation }) => {
        if (attempt && !allocation) return session.release(attempt);
        if (attempt || !allocation)
          throw invalid('give either an attempt, or an allocation.', { path: ['params'] });
        const held = allocations.get(allocation.id);
        allocations.delete(allocation.id);
        if (held) cluster.release(held);
        return undefined;
      },
    ),
    report: method({ attempt, outcome: mapOf<Outcome>() }, ({ attempt, outcome }) =>
      session.report(attempt, outcome),
    ),
    explain: method(
      {
        attempt: attempt.optional(),
        shape: z.custom<Wanted>().optional(),
        ...request,
      },
      ({ attempt, shape, consumes, strategy }) => {
        if (attempt && !shape && !consumes && !strategy) return host.explain(attempt);
        if (shape && !attempt) return cluster.explain(shape, { consumes, strategy });
        throw invalid('give either an attempt, or a shape and what it consumes.', {
          path: ['params'],
        });
      },
    ),
    snapshot: method({}, () => host.snapshot()),
    allocate: method({ shape: given<Wanted>(), ...request }, ({ shape, ...options }) =>
      keep(cluster.allocate(shape, options)),
    ),
    claim: method({ paths: z.array(word) }, ({ paths }) => keep(cluster.claim(paths))),
    usage: method({}, () => cluster.usage()),
    nodes: method({}, () => cluster.nodes()),
    add: method({ description: given<NodesDescription>() }, ({ description }) =>
      cluster.add(description),
    ),
    remove: method({ path: word }, ({ path }) => cluster.remove(path)),
    drain: method({ path: word }, ({ path }) => cluster.drain(path)),
    undrain: method({ path: word }, ({ path }) => cluster.undrain(path)),
    close: method(
      { status: z.enum(['completed', 'incomplete', 'failed', 'cancelled']).optional() },
      ({ status }) => session.close(status),
    ),
  };
  for (const [name, call] of Object.entries(methods)) {
    methods[name] = (params) => {
      if (session.closed) throw hostClosed();
      return call(params);
    };
  }
  return methods;
}

export function method<Fields extends z.ZodRawShape>(
  fields: Fields,
  call: (params: z.output<z.ZodObject<Fields, z.core.$strict>>) => unknown,
): Method {
  const schema = z.strictObject(fields);
  return (params) => call(parse(schema, withoutNulls(params ?? {}), about('params')));
}

function given<T>(): z.ZodType<T> {
  return z.custom<T>((value) => value !== undefined, 'is missing.');
}

function mapOf<T>(fields: z.ZodRawShape = {}): z.ZodType<T> {
  return z.preprocess(withoutNulls, z.looseObject(fields)) as z.ZodType<T>;
}

/** Many languages write null for what is not set. */
function withoutNulls(value: unknown): unknown {
  if (!isMap(value) || !Object.values(value).includes(null)) return value;
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
}
