// The `sage` profile of nf-core/configs, as it is now and in its classic edition.
import {
  capped,
  definePlugin,
  timeLimit,
  type Failure,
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
  memory: size,
  time: timeLimit,
  maxCpus: z.int().min(1),
  maxMemory: size,
  maxTime: timeLimit,
  retries: z.int().min(0),
};

const HOUR = 3_600_000;
const BASE = { cpus: 1, memory: 6 * GB, time: 24 * HOUR };
const LIMITS = { maxMemory: 128 * GB, maxTime: 240 * HOUR, retries: 5 };

// prettier-ignore
const TABLES: Record<'current' | 'classic', PolicyTable<z.output<z.ZodObject<typeof cells>>>> = {
  current: {
    default:             { ...BASE, ...LIMITS, maxCpus: 32 },
    process_single:      { cpus: 1,  memory: 6 * GB,   time: 24 * HOUR },
    process_low:         { cpus: 2,  memory: 12 * GB,  time: 24 * HOUR },
    process_medium:      { cpus: 8,  memory: 32 * GB,  time: 48 * HOUR },
    process_high:        { cpus: 16, memory: 64 * GB,  time: 96 * HOUR },
    process_long:        {                             time: 96 * HOUR },
    process_high_memory: {           memory: 128 * GB                  },
    memory_max:          {           memory: 128 * GB                  },
    cpus_max:            { cpus: 32                                    },
  },
  classic: {
    default:             { ...BASE, ...LIMITS, maxCpus: 16 },
    process_low:         { cpus: 4,  memory: 12 * GB,  time: 24 * HOUR  },
    process_medium:      { cpus: 12, memory: 36 * GB,  time: 48 * HOUR  },
    process_high:        { cpus: 24, memory: 72 * GB,  time: 96 * HOUR  },
    process_long:        {                             time: 192 * HOUR },
    process_high_memory: {           memory: 128 * GB                   },
  },
};

const SCALING_EXITS = new Set<number | undefined>([104, 134, 137, 139, 143, 247]);

function scales({ cause, exitCode }: Failure): boolean {
  return cause === 'out-of-memory' || cause === 'timeout' || SCALING_EXITS.has(exitCode);
}

/** Multiplies memory and time by the attempt's number, and cpus by half of it, up to caps. */
export default definePlugin({
  name: 'sage',
  amounts: 'stated',
  options: z.object({
    edition: z.enum(['current', 'classic']).default('current'),
    table: tableChanges(cells),
  }),
  labels: ({ edition, table }) => labelsOf(TABLES[edition], table),
  setup({ edition, table }) {
    const lookUp = policyTable(TABLES[edition], table);
    const classic = edition === 'classic';
    return {
      beforeSubmit(attempt) {
        const { number, declared, failures } = attempt;
        const { cells: row, rows } = lookUp(attempt);
        const factor = classic || failures.slice(-1).some(scales) ? number : 1;
        const cpuFactor = Math.ceil(factor / 2);
        const resources = {
          cpus: capped(row.cpus * cpuFactor, row.maxCpus, declared.cpus),
          memory: capped(row.memory * factor, row.maxMemory, declared.memory),
          time: capped(row.time * factor, row.maxTime, declared.time),
        };
        const why = (times: number): string => `${rows}, times ${times}`;
        const reason = { cpus: why(cpuFactor), memory: why(factor), time: why(factor) };
        return { resources, reason };
      },

      onFailure({ attempt, failure }) {
        const { retries } = lookUp(attempt).cells;
        if (classic && !scales(failure))
          return { action: 'finish', reason: 'more resources would not help' };
        return attempt.number <= retries
          ? { action: 'retry', reason: `retry ${attempt.number} of ${retries}` }
          : {
              action: classic ? 'terminate' : 'finish',
              reason: `no retry is left of ${retries}`,
            };
      },
    };
  },
});
