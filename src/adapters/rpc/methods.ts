// The methods of `allot serve`, and the names of their parameters. The host checks what is in those.
import { z } from 'zod';
import type {
  Attempt,
  Cluster,
  Consumption,
  Failure,
  Host,
  Outcome,
  TaskInput,
  Wanted,
} from '../../index.ts';
import { invalid } from '../../model/errors.ts';
import { about, isMap, parse, word } from '../../model/schema.ts';
import { hostClosed, type Session } from './session.ts';

export type Method = (params: unknown) => unknown;

export function methodsOf(host: Host, cluster: Cluster, session: Session): Record<string, Method> {
  const attempt = mapOf<Attempt>({ id: word });
  const methods: Record<string, Method> = {
    prepare: method(
      { task: mapOf<TaskInput>(), failures: z.custom<Failure[]>().optional() },
      ({ task, failures }) => host.prepare(task, failures),
    ),
    acquire: method({ attempt, resize: z.boolean().optional() }, ({ attempt, resize }) =>
      session.acquire(attempt, resize),
    ),
    tryAcquire: method({ attempt }, ({ attempt }) => session.tryAcquire(attempt)),
    cancel: method({ attempt }, ({ attempt }) => session.cancel(attempt)),
    release: method({ attempt }, ({ attempt }) => session.release(attempt)),
    report: method({ attempt, outcome: mapOf<Outcome>() }, ({ attempt, outcome }) =>
      session.report(attempt, outcome),
    ),
    explain: method(
      {
        attempt: attempt.optional(),
        shape: z.custom<Wanted>().optional(),
        consumes: z.custom<Consumption[]>().optional(),
      },
      ({ attempt, shape, consumes }) => {
        if (attempt && !shape && !consumes) return host.explain(attempt);
        if (shape && !attempt) return cluster.explain(shape, { consumes });
        throw invalid('give either an attempt, or a shape and what it consumes.', {
          path: ['params'],
        });
      },
    ),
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

function mapOf<T>(fields: z.ZodRawShape = {}): z.ZodType<T> {
  return z.preprocess(withoutNulls, z.looseObject(fields)) as z.ZodType<T>;
}

/** Many languages write null for what is not set. */
function withoutNulls(value: unknown): unknown {
  if (!isMap(value) || !Object.values(value).includes(null)) return value;
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
}
