// Joins a table of methods to the code that answers them.
import { z } from 'zod';
import { VERSION } from '../../lib/version.ts';
import type { Awaitable } from '../../plugin/events.ts';
import { about, isMap, parse } from '../../model/schema.ts';
import { PROTOCOL, type Signature } from './table.ts';

export type Methods = Readonly<Record<string, (params: unknown) => unknown>>;

/** JSON has no `undefined`, so that goes out as `null`. */
type Sent<Result> = Result extends null ? undefined | void : Result;

/** The code for each method of a table but `version`, which the table itself answers. */
export type Handlers<Table extends Record<string, Signature>> = {
  [Name in Exclude<keyof Table, 'version'>]: (
    params: z.output<Table[Name]['params']>,
  ) => Awaitable<Sent<z.input<Table[Name]['result']>>>;
};

/** A parameter whose schema is a key of `lighter` is checked by the value instead. */
export function bindMethods<Table extends Record<string, Signature>>(
  table: Table,
  handlers: Handlers<Table>,
  lighter: ReadonlyMap<z.ZodType, z.ZodType> = new Map(),
): Methods {
  const methods = Object.keys(table);
  const all = { ...handlers, version: () => ({ version: VERSION, protocol: PROTOCOL, methods }) };

  const checkFor = (schema: z.ZodType): z.ZodType => {
    if (schema instanceof z.ZodOptional) return checkFor(schema.unwrap() as z.ZodType).optional();
    const light = lighter.get(schema);
    return light instanceof z.ZodObject ? z.preprocess(withoutNulls, light) : (light ?? schema);
  };
  return Object.fromEntries(
    methods.map((name) => {
      const fields = Object.entries(table[name]!.params.shape as Record<string, z.ZodType>);
      const schema = z.strictObject(
        Object.fromEntries(fields.map(([key, field]) => [key, checkFor(field)])),
      );
      const handle = (all as Methods)[name]!;
      return [name, (params) => handle(parse(schema, withoutNulls(params ?? {}), about('params')))];
    }),
  );
}

/** Many languages write null for what is not set. */
function withoutNulls(value: unknown): unknown {
  if (!isMap(value) || !Object.values(value).includes(null)) return value;
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
}
