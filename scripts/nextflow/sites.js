// Loads each config of nf-core/configs on its own, and sizes a task through three failures.
// Usage: node scripts/nextflow/sites.js CONFIGS, where that is a checkout of nf-core/configs.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createHost } from 'allot';
import nextflow from 'allot/plugins/nextflow';

const TASK = { name: 'TASK', labels: ['process_medium'] };
const LEAST_SHARE = 0.9;

async function size(config) {
  const host = await createHost({ plugins: [nextflow({ config })], warn() {} });
  let failures = [];
  while (failures.length < 3) {
    const verdict = await host.report(await host.prepare(TASK, failures), { exitCode: 137 });
    if (verdict.error) throw verdict.error;
    failures = verdict.failures;
  }
  await host.prepare(TASK, failures);
}

const conf = join(process.argv[2], 'conf');
const files = readdirSync(conf, { recursive: true }).filter((name) => name.endsWith('.config'));
let passed = 0;
for (const file of files.sort()) {
  try {
    await size(join(conf, file));
    passed++;
  } catch (error) {
    console.log(`${file}: ${error.message}`);
  }
}
console.log(`${passed} of ${files.length} load and size a task.`);
process.exitCode = passed / files.length >= LEAST_SHARE ? 0 : 1;
