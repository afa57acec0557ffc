// Writes dist/schemas/*.json from the zod schemas that allot itself reads files with.
import { mkdirSync, writeFileSync } from 'node:fs';
import { z } from 'zod';
import { configSchema } from '../dist/src/load/config.js';
import { BUNDLED_PLUGINS } from '../dist/src/load/bundled.js';
import { topSchema, vertexSchema } from '../dist/src/formats/description.js';
import { compspecSchema } from '../dist/src/formats/jobspec/compspec-schema.js';
import { listOf } from '../dist/src/model/schema.js';
import { ENGINE_METHODS, HOST_METHODS, NOTIFICATIONS } from '../dist/src/serve/protocol/table.js';
import { error } from '../dist/src/serve/protocol/values.js';

const vertex = vertexSchema.extend({ with: listOf(z.lazy(() => vertex)).optional() });
const cluster = topSchema.extend({ resources: listOf(vertex).optional() });

const options = new Map();
for (const name of BUNDLED_PLUGINS)
  options.set(name, (await import(`../dist/plugins/${name}.js`)).default.options);
const otherName = z.string().meta({ not: { enum: BUNDLED_PLUGINS } });
const plugin = z.union([
  z.enum(BUNDLED_PLUGINS),
  otherName,
  ...[...options].map(([name, schema]) =>
    z.strictObject({ name: z.literal(name), options: schema.optional() }),
  ),
  z.strictObject({ name: otherName, options: z.unknown().optional() }),
]);
const plugins = z.array(z.union([plugin, z.lazy(() => plugins), z.literal([false, null])]));
const foreignCluster = ['graph', 'execution'].map((key) =>
  z.looseObject({ [key]: z.looseObject({}) }),
);
const config = configSchema.extend({
  plugins: plugins.optional(),
  cluster: z.union([z.string(), cluster, ...foreignCluster]).optional(),
  executor: z
    .union([z.string(), z.strictObject({ name: z.string(), options: z.unknown().optional() })])
    .optional(),
  sched: options.get('sched').optional(),
});

const methodsIn = (table) =>
  z.object(Object.fromEntries(Object.entries(table).map(([name, one]) => [name, z.object(one)])));
const protocol = z.object({
  methods: methodsIn(HOST_METHODS),
  engineMethods: methodsIn(ENGINE_METHODS),
  notifications: z.object(NOTIFICATIONS),
  error,
});

/** zod cannot see the short form that `orShort` accepts, so that leaves a note of it. */
function withShortForms(_, value) {
  if (!value?.shortForm) return value;
  const { shortForm, ...long } = value;
  return { anyOf: [long, shortForm === 'item' ? (long.items ?? {}) : shortForm] };
}

mkdirSync('dist/schemas', { recursive: true });
for (const [name, schema] of Object.entries({
  config,
  cluster,
  jobspec: compspecSchema,
  protocol,
})) {
  const named = schema.extend({ $schema: z.string().optional() }).meta({ title: `allot ${name}` });
  const json = z.toJSONSchema(named, { io: 'input', unrepresentable: 'any', target: 'draft-7' });
  writeFileSync(`dist/schemas/${name}.json`, `${JSON.stringify(json, withShortForms, 2)}\n`);
}
