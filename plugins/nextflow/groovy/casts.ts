// `as` and `instanceof`.
import { Problem, simpleName, unsupported } from './problems.ts';
import { type Kind, Quantity } from './quantity.ts';
import { isTrue, kindOf, mapOf, show, type Value } from './values.ts';

interface Type {
  readonly names: readonly string[];
  readonly holds: (value: Value) => boolean;
  /** Undefined if there is no such cast. */
  readonly from: (value: NonNullable<Value>) => Value | undefined;
}

const WHOLE = /^[-+]?\d+$/;
const DECIMAL = /^[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?$/;

const TYPES: readonly Type[] = [
  {
    names: ['int', 'long', 'Integer', 'Long', 'BigInteger'],
    holds: Number.isInteger,
    from: (value) => (typeof value === 'number' ? Math.trunc(value) : numberIn(value, WHOLE)),
  },
  {
    names: ['float', 'double', 'Float', 'Double', 'BigDecimal', 'Number'],
    holds: (value) => typeof value === 'number',
    from: (value) => (typeof value === 'number' ? value : numberIn(value, DECIMAL)),
  },
  { names: ['boolean', 'Boolean'], holds: (value) => typeof value === 'boolean', from: isTrue },
  { names: ['String', 'CharSequence'], holds: (value) => typeof value === 'string', from: show },
  {
    names: ['List', 'Collection'],
    holds: Array.isArray,
    from: (value) => (Array.isArray(value) ? value : undefined),
  },
  { names: ['Map'], holds: (value) => mapOf(value) !== undefined, from: mapOf },
  quantityType('MemoryUnit', 'memory'),
  quantityType('Duration', 'duration'),
];

function quantityType(name: string, kind: Kind): Type {
  const holds = (value: Value): boolean => value instanceof Quantity && value.kind === kind;
  return {
    names: [name],
    holds,
    from(value) {
      if (typeof value === 'string') return Quantity.parse(kind, value);
      if (typeof value === 'number') return new Quantity(kind, value);
      return holds(value) ? value : undefined;
    },
  };
}

function numberIn(value: Value, form: RegExp): number | undefined {
  if (typeof value !== 'string') return undefined;
  if (form.test(value.trim())) return Number(value);
  const wanted = form === WHOLE ? 'a whole number' : 'a number';
  throw new Problem(`"${value}" is not ${wanted}.`, 'NumberFormatException');
}

function typeOf(name: string): Type {
  const type = TYPES.find(({ names }) => names.includes(simpleName(name)));
  if (!type) throw unsupported(`the class ${name}`);
  return type;
}

export function cast(value: Value, to: string): Value {
  const { from } = typeOf(to);
  if (value === null && to === 'boolean') return false;
  if (value === null && /^[a-z]+$/.test(to))
    throw new Problem(`null is no ${to}.`, 'GroovyCastException');
  const result = value === null ? null : from(value);
  if (result === undefined) throw unsupported(`${kindOf(value)} as ${to}`);
  return result;
}

export function isInstance(value: Value, of: string): boolean {
  return typeOf(of).holds(value);
}
