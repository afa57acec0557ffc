// Simulates a small pipeline whose requests are too large, and prints its trace:
//   TZ=UTC node examples/trace/make.mjs > examples/trace/trace.txt
import { createTraceFormatter, GB } from 'allot';
import retry from 'allot/plugins/retry';
import scale from 'allot/plugins/scale';
import { simulate } from 'allot/testing';

const MINUTE = 60_000;
const SAMPLES = 16;
const FIELDS =
  'task_id name status exit attempt cpus memory time submit start complete realtime %cpu peak_rss';

// prettier-ignore
const STEPS = [
  { name: 'TRIM',  cpus: 4, memory: '16 GB', gigabytes: 1.2, minutes: 12, busy: 1.7 },
  { name: 'ALIGN', cpus: 8, memory: '64 GB', gigabytes: 21,  minutes: 70, busy: 7.1 },
  { name: 'CALL',  cpus: 2, memory: '8 GB',  gigabytes: 7.4, minutes: 35, busy: 1.1 },
];

const tasks = STEPS.flatMap(({ name, cpus, memory, gigabytes, minutes, busy }, step) =>
  Array.from({ length: SAMPLES }, (_, sample) => {
    const size = 1 + 0.1 * Math.sin(2.4 * sample + 2);
    const time = Math.round(minutes * size * MINUTE);
    return {
      name,
      tag: `sample${sample + 1}`,
      resources: { cpus, memory, time: '8h' },
      at: (30 * sample + 80 * step) * MINUTE,
      needs: { memory: gigabytes * size * GB, time },
      outcomes: [{ usage: { cpuTime: busy * time } }],
    };
  }),
);

const results = await simulate(tasks, { plugins: [retry(), scale()], start: Date.UTC(2026, 0, 5) });
const records = results.flatMap(({ attempts }) => attempts).sort((a, b) => a.complete - b.complete);
const formatter = createTraceFormatter({ fields: FIELDS.split(' ') });
process.stdout.write(formatter.header + records.map((record) => formatter.row(record)).join(''));
