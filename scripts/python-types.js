// The text of `allot/types.py`: a Python type for each named value in the protocol's JSON Schema.
import { readFileSync } from 'node:fs';

const HEADER = `"""The values of \`allot serve\`, as plain dictionaries under the protocol's own keys.

Sizes are bytes and times are milliseconds. A task may also give them as text, such as "4 GB".
\`npm run reference\` writes this file.
"""

# ruff: noqa: E501, UP013
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict
`;

const SCALARS = { string: 'str', number: 'float', integer: 'int', boolean: 'bool', null: 'None' };

/** The names of the maps that have none in the schema, by the first key that holds one. */
const INNER_NAMES = {
  accelerator: 'AcceleratorInput',
  count: 'CountRange',
  requires: 'Term',
  resources: 'ResourcesInput',
  with: 'InnerShape',
};

/** What callers write takes any sequence or mapping. What the server gives has lists and dictionaries. */
const WRITTEN = /^(Task|Vertex|Term|\w*Shape)$/;

export function pythonTypes() {
  const { definitions } = JSON.parse(readFileSync('dist/schemas/protocol.json', 'utf8'));
  const named = Object.entries(definitions).filter(([name]) => !name.startsWith('_'));
  const names = new Map(named.map(([name, schema]) => [JSON.stringify(schema), name]));

  const optionsOf = (schema, key, owner) => {
    const inner = (one) => optionsOf(one, key, owner);
    const union = (one) => [...new Set(inner(one))].join(' | ');
    if (schema.$ref) return inner(definitions[schema.$ref.split('/').at(-1)]);
    if (schema.anyOf ?? schema.allOf) return (schema.anyOf ?? schema.allOf).flatMap(inner);

    const text = JSON.stringify(schema);
    if (schema.properties && !names.has(text)) {
      if (!INNER_NAMES[key]) throw new Error(`Give the schema of ${owner}.${key} an id.`);
      names.set(text, INNER_NAMES[key]);
      named.push([INNER_NAMES[key], schema]);
    }
    if (names.has(text)) return [names.get(text)];
    if (schema.enum) return [literal(schema.enum, "'")];
    const [list, map] = WRITTEN.test(owner) ? ['Sequence', 'Mapping'] : ['list', 'dict'];
    if (schema.type === 'array') return [`${list}[${union(schema.items)}]`];
    if (schema.type === 'object')
      return [`${map}[str, ${union(schema.additionalProperties ?? {})}]`];
    return schema.type ? [schema.type].flat().map((type) => SCALARS[type]) : ['Any'];
  };

  const declarations = [];
  // The list grows as inner maps are found.
  for (const [name, { enum: words, properties, required = [] }] of named) {
    const fields = Object.entries(properties ?? {}).map(([key, schema]) => {
      const type = `"${[...new Set(optionsOf(schema, key, name))].join(' | ')}"`;
      return `    "${key}": ${required.includes(key) ? type : `NotRequired[${type}]`},\n`;
    });
    const type = words ? literal(words, '"') : `TypedDict("${name}", {\n${fields.join('')}})`;
    declarations.push(`${name} = ${type}\n`);
  }
  return [HEADER, ...declarations.sort()].join('\n');
}

function literal(words, quote) {
  return `Literal[${words.map((word) => quote + word + quote).join(', ')}]`;
}
