// The methods of `allot serve`, and the names of their parameters. The host checks what is in those.
import { z } from 'zod';
import { VERSION } from '../lib/version.ts';
import type {
  Allocation,
  Attempt,
  Cluster,
  Consumption,
  Failure,
  Group,
  Host,
  NodesDescription,
  Outcome,
  TaskInput,
  Unit,
  Usage,
  Wanted,
} from '../index.ts';
import { invalid } from '../model/errors.ts';
import { STRATEGIES } from '../model/placement.ts';
import { about, isMap, parse, word } from '../model/schema.ts';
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
  const identified = mapOf<{ id: string }>({ id: word });
  const task = mapOf<TaskInput>();
  const failures = z.custom<Failure[]>().optional();
  const held = z.custom<Unit[]>().optional();

  const allocations = new Map<string, { allocation: Allocation; group?: Group }>();
  let allocated = 0;
  const keep = (allocation?: Allocation, group?: Group): object | undefined => {
    if (!allocation) return undefined;
    const id = `${++allocated}`;
    allocations.set(id, { allocation, group });
    return { id, nodes: allocation.nodes, units: allocation.units };
  };
  const group = mapOf<{ allocation: { id: string } }>({ allocation: identified }).optional();
  const groupOf = (given: z.output<typeof group>): Group | undefined => {
    const found = given && allocations.get(given.allocation.id)?.group;
    if (!given || found) return found;
    throw invalid('must come from acquireGroup, and not be released.', {
      path: ['params', 'group'],
    });
  };

  const methods: Record<string, Method> = {
    version: method({}, () => versionOf(methods)),
    prepare: method({ task, failures }, ({ task, failures }) => host.prepare(task, failures)),
    acquire: method({ attempt, resize: z.boolean().optional(), held }, ({ attempt, ...options }) =>
      session.acquire(attempt, options),
    ),
    tryAcquire: method({ attempt }, ({ attempt }) => session.tryAcquire(attempt)),
    execute: method({ attempt }, ({ attempt }) => session.execute(attempt)),
    observe: method({ attempt, usage: mapOf<Usage>() }, ({ attempt, usage }) =>
      session.observe(attempt, usage),
    ),
    cancel: method(
      { attempt: attempt.optional(), task: identified.optional() },
      ({ attempt, task }) => {
        if (attempt && !task) return session.cancel(attempt);
        if (task && !attempt) return session.cancelTask(task);
        throw invalid('give either an attempt, or a task.', { path: ['params'] });
      },
    ),
    release: method(
      { attempt: attempt.optional(), allocation: identified.optional() },
      ({ attempt, allocation }) => {
        if (attempt && !allocation) return session.release(attempt);
        if (attempt || !allocation)
          throw invalid('give either an attempt, or an allocation.', { path: ['params'] });
        const kept = allocations.get(allocation.id);
        allocations.delete(allocation.id);
        if (kept?.group) kept.group.release();
        else if (kept) cluster.release(kept.allocation);
        return undefined;
      },
    ),
    report: method({ attempt, outcome: mapOf<Outcome>() }, ({ attempt, outcome }) =>
      session.report(attempt, outcome),
    ),
    run: method(
      { task, failures, group, book: z.boolean().optional() },
      ({ task, group, ...options }) => session.run(task, { ...options, group: groupOf(group) }),
    ),
    acquireGroup: method({ task, group, held }, async ({ task, group: outer, held }) => {
      const group = await session.acquireGroup(task, { held, group: groupOf(outer) });
      const { allocation, shape, resources } = group;
      return { allocation: keep(allocation, group), shape, resources };
    }),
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

export function versionOf(methods: Record<string, Method>): object {
  return { version: VERSION, protocol: PROTOCOL, methods: Object.keys(methods) };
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
