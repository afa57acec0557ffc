// Reads a plugin's options, and finds those that its schema would drop without a word.
import { z } from 'zod';
import { suggest } from '../lib/suggest.ts';
import { invalid } from '../model/errors.ts';
import { about, isMap, parse, type Path } from '../model/schema.ts';

/** What allot needs of a [Standard Schema](https://standardschema.dev), such as one of Valibot or ArkType. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly '~standard': {
    readonly validate: (value: unknown) => Validated<Output> | Promise<Validated<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

type Validated<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | {
      readonly issues: readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
      }[];
    };

/** An option that was given and not used, with those that could have been. */
interface Dropped {
  readonly path: Path;
  readonly known: readonly string[];
}

export function checkedSchema(given: StandardSchema, plugin: string): StandardSchema {
  if (typeof given?.['~standard']?.validate !== 'function')
    throw invalid('options must be a Standard Schema, as z.object({ … }) of zod is.', { plugin });
  // A misspelt option must not vanish, as it would from a plain z.object.
  return given instanceof z.ZodObject && !given.def.catchall ? given.strict() : given;
}

export function readOptions(
  schema: StandardSchema,
  input: unknown,
  plugin: string,
): { options: unknown; warnings: string[] } {
  const isZod = schema instanceof z.core.$ZodType;
  const options = isZod
    ? parse(schema as z.ZodType, input, about('options', { plugin }))
    : validated(schema, input, plugin);
  const [unknown] = isZod ? droppedBy(schema, input, []) : [];
  if (unknown) throw about('options', { plugin })(`is unknown. ${fixFor(unknown)}`, unknown.path);
  // Another library's schema may have renamed the key, so this is only a doubt.
  const warnings = (isZod ? [] : droppedFrom(input, options, [])).map(
    (one) =>
      `${z.core.toDotPath(['options', ...one.path])} is unknown, and has no effect. ${fixFor(one)}`,
  );
  return { options, warnings };
}

function fixFor({ path, known }: Dropped): string {
  return suggest(String(path.at(-1)), known);
}

function validated(schema: StandardSchema, input: unknown, plugin: string): unknown {
  const result = schema['~standard'].validate(input);
  if (result instanceof Promise) {
    result.catch(() => {});
    throw invalid('the schema of its options must be synchronous.', { plugin });
  }
  if (!result.issues) return result.value;
  const { message, path = [] } = result.issues[0]!;
  const keys = path.map((part) => (typeof part === 'object' ? part.key : part));
  throw about('options', { plugin })(message, keys);
}

/** The keys of a valid value that no object of a zod schema names. */
function droppedBy(schema: z.core.$ZodType, value: unknown, path: Path): Dropped[] {
  if (typeof value !== 'object' || value === null) return [];
  const { def } = (schema as z.core.$ZodTypes)._zod;
  const inParts = (schemaOf: (key: string) => z.core.$ZodType | null | undefined): Dropped[] =>
    Object.entries(value).flatMap(([key, part]) => {
      const inner = schemaOf(key);
      return inner ? droppedBy(inner, part, [...path, Array.isArray(value) ? +key : key]) : [];
    });

  switch (def.type) {
    case 'object': {
      const known = Object.keys(def.shape);
      const unknown = Object.keys(value).filter((key) => !def.catchall && !known.includes(key));
      return [
        ...unknown.map((key) => ({ path: [...path, key], known })),
        ...inParts((key) => (known.includes(key) ? def.shape[key] : def.catchall)),
      ];
    }
    case 'array':
      return Array.isArray(value)
        ? inParts(() => def.element)
        : droppedBy(def.element, value, path);
    case 'tuple':
      return inParts((key) => def.items[+key] ?? def.rest);
    case 'record':
      return inParts(() => def.valueType);
    case 'union': {
      const chosen = def.options.find((one) => z.core.safeParse(one, value).success);
      return chosen ? droppedBy(chosen, value, path) : [];
    }
    case 'intersection': {
      const others = droppedBy(def.right, value, path).map((one) => one.path.join());
      return droppedBy(def.left, value, path).filter((one) => others.includes(one.path.join()));
    }
    case 'pipe': {
      const before = (def.in as z.core.$ZodTypes)._zod.def;
      if (before.type !== 'transform') return droppedBy(def.in, value, path);
      return droppedBy(def.out, z.core.safeParse(def.in, value).data, path);
    }
    case 'lazy':
      return droppedBy(def.getter(), value, path);
    default:
      return 'innerType' in def ? droppedBy(def.innerType, value, path) : [];
  }
}

/** Another library's schema cannot be looked into. So a key counts as dropped if the output lacks it. */
function droppedFrom(input: unknown, output: unknown, path: Path): Dropped[] {
  if (Array.isArray(input) && Array.isArray(output) && input.length === output.length)
    return input.flatMap((item, at) => droppedFrom(item, output[at], [...path, at]));
  if (!isMap(input) || !isMap(output) || input === output) return [];
  return Object.entries(input).flatMap(([key, part]) => {
    if (key in output) return droppedFrom(part, output[key], [...path, key]);
    return part === undefined ? [] : { path: [...path, key], known: Object.keys(output) };
  });
}
