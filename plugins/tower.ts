// The `tower` profile of Sage Bionetworks' nf-artist pipeline, with the changes its review proposed.
import {
  capped,
  definePlugin,
  GB,
  labelsOf,
  policyTable,
  type PolicyTable,
  size,
  tableChanges,
} from 'allot';
import { z } from 'zod';

const cells = {
  cpus: z.int().min(1),
  maxCpus: z.int().min(1).optional(),
  memory: size,
  maxMemory: size.optional(),
  oomRetries: z.int().min(0),
  retries: z.int().min(0),
};

// prettier-ignore
const TABLE: PolicyTable<z.output<z.ZodObject<typeof cells>>> = {
  default:             { cpus: 2, maxCpus: 8,        memory: 4 * GB,  oomRetries: 3, retries: 2 },
  process_low:         { cpus: 1, maxCpus: Infinity, memory: 2 * GB,  oomRetries: 3, retries: 2 },
  process_medium:      { cpus: 4, maxCpus: 8,        memory: 8 * GB,  oomRetries: 3, retries: 2 },
  process_high:        { cpus: 8, maxCpus: 16,       memory: 16 * GB, oomRetries: 4, retries: 3 },
  process_high_memory: { cpus: 2, maxCpus: 4,        memory: 32 * GB, oomRetries: 4, retries: 2 },
};

const OUT_OF_MEMORY_EXITS = new Set<number | undefined>([125, 137, 139]);

/** After any failure, adds the base cpus and doubles memory. Ignores a task whose retries are spent. */
export default definePlugin({
  name: 'tower',
  amounts: 'stated',
  options: z.object({ table: tableChanges(cells) }),
  labels: ({ table }) => labelsOf(TABLE, table),
  setup({ table }) {
    const lookUp = policyTable(TABLE, table);
    return {
      beforeSubmit(attempt) {
        const { number, declared } = attempt;
        const { cells: row, rows } = lookUp(attempt);
        const cpus = capped(row.cpus * number, row.maxCpus, declared.cpus);
        const memory = capped(row.memory * 2 ** (number - 1), row.maxMemory, declared.memory);
        return { resources: { cpus, memory }, reason: `${rows}, attempt ${number}` };
      },

      onFailure({ attempt, failure }) {
        if (failure.cause === 'invalid')
          return { action: 'ignore', reason: 'no retry can cure it' };
        const { oomRetries, retries } = lookUp(attempt).cells;
        const oom = failure.cause === 'out-of-memory' || OUT_OF_MEMORY_EXITS.has(failure.exitCode);
        const budget = oom ? oomRetries : retries;
        return attempt.number <= budget
          ? { action: 'retry', reason: `retry ${attempt.number} of ${budget}` }
          : { action: 'ignore', reason: `no retry is left of ${budget}` };
      },
    };
  },
});
