import { closeSync, mkdirSync, openSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { createTraceFormatter, definePlugin, traceFields } from 'allot';
import { privateMode } from 'allot/node';
import { z } from 'zod';

/** Writes Nextflow's trace file, with a row as each attempt ends. */
export default definePlugin({
  name: 'trace-file',
  options: z.object({
    file: z.string().min(1).default('trace.txt'),
    format: z.enum(['table', 'jsonl']).optional(),
    fields: traceFields.optional(),
    raw: z.boolean().default(false),
    sep: z
      .enum(
        ['\t', ',', ';', '|'],
        'must be a tab, ",", ";" or "|", which are what allot reads back.',
      )
      .optional(),
    overwrite: z.boolean().default(false),
  }),
  setup({ file, overwrite, format: given, ...layout }, { simulated, resumed }) {
    if (simulated) return {};
    const format = given ?? (/\.(jsonl|ndjson)$/i.test(file) ? 'jsonl' : 'table');
    const { header } = createTraceFormatter({ ...layout, format });
    const isFile = statSync(file, { throwIfNoEntry: false })?.isFile();
    const earlier = resumed && isFile ? readFileSync(file, 'utf8') : undefined;
    const goesOn = earlier?.startsWith(header);
    const descriptor = goesOn ? openSync(file, 'a') : create(file, overwrite);
    if (!goesOn) writeFileSync(descriptor, header);
    // A crash may have torn the last row.
    else if (/.$/.test(earlier!.slice(-1))) writeFileSync(descriptor, '\n');
    const rowsBefore = goesOn ? earlier!.slice(header.length).match(/.+/g)?.length : 0;
    const formatter = createTraceFormatter({ ...layout, format, rowsBefore });
    return {
      onTrace: (record) => writeFileSync(descriptor, formatter.row(record)),
      onClose: () => closeSync(descriptor),
    };
  },
});

function create(file: string, overwrite: boolean): number {
  mkdirSync(dirname(file), { recursive: true });
  try {
    return openSync(file, overwrite ? 'w' : 'wx', privateMode(dirname(file)));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    throw new Error(`${file} already exists. Name another file, or set overwrite.`, {
      cause: error,
    });
  }
}
