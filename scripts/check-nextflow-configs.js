// Loads each config of nf-core/configs on its own, and sizes a task through three failures.
// Usage: node scripts/check-nextflow-configs.js <checkout of nf-core/configs>
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createHost } from 'allot';
import nextflow from 'allot/plugins/nextflow';

const conf = join(process.argv[2], 'conf');
const files = readdirSync(conf, { recursive: true }).filter((name) => name.endsWith('.config')).sort();

async function size(config, task) {
  const host = await createHost({ plugins: [nextflow({ config })], warn() {} });
  let failures = [];
  for (let failed = 0; failed < 3; failed++) {
    const verdict = await host.report(await host.prepare(task, failures), { exitCode: 137 });
    if (verdict.error) throw verdict.error;
    failures = verdict.failures;
  }
  await host.prepare(task, failures);
}
for (const resources of [undefined, {cpus: 6, memory: '36 GB', time: '8h'}]) {
let passed = 0;
for (const file of files) {
  try {
    await size(join(conf, file), { name: 'TASK', labels: ['process_medium'], resources });
    passed++;
  } catch (error) {
    console.log(`${file}: ${error.message}`);
  }
}
console.log(`${passed} of ${files.length}`);
}
