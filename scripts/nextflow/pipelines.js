// Loads nf-core pipelines with all their includes, and compares the sizes of two attempts with
// those that conf/base.config plainly states, which are read here with regular expressions alone.
// Usage: node scripts/nextflow/pipelines.js CONFIGS PIPELINE…, where each is a checkout.
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createHost, GB, MB } from 'allot';
import nextflow from 'allot/plugins/nextflow';

const UNITS = { GB, MB, h: 3_600_000, '': 1 };
const BLOCK = /with(Label|Name):\s*'?(\w+)'?\s*\{\n(.*?)\n {4}\}/gs;
const PLAIN =
  /^\s*(cpus|memory|time)\s*=[\s{]*(check_max\()?\s*(\d+)\.?(GB|MB|h|)\s*(\* task\.attempt)?\s*(?:, '\w+'\s*\))?[\s}]*?$/gm;

const [configs, ...pipelines] = process.argv.slice(2);
for (const pipeline of pipelines) {
  const config = join(pipeline, 'nextflow.config');
  const read = (file) => readFileSync(join(pipeline, file), 'utf8');
  const capOf = (field) => {
    const [, count, unit] = new RegExp(`max_${field}\\s*=\\s*'?(\\d+)\\.?(\\w*)`).exec(
      read('nextflow.config'),
    );
    return count * UNITS[unit];
  };
  const params = { custom_config_base: resolve(configs) };
  const host = await createHost({ plugins: [nextflow({ config, params })] });

  let [compared, wrong] = [0, 0];
  for (const [, by, text, body] of read('conf/base.config').matchAll(BLOCK)) {
    const task = by === 'Label' ? { name: 'TASK', labels: [text] } : { name: `WF:${text}` };
    const first = await host.prepare(task, []);
    const second = await host.prepare(task, (await host.report(first, { exitCode: 137 })).failures);
    for (const [, field, isCapped, count, unit, grows] of body.matchAll(PLAIN)) {
      for (const { number, resources } of [first, second]) {
        const stated = Math.min(
          count * UNITS[unit] * (grows ? number : 1),
          isCapped ? capOf(field) : Infinity,
        );
        compared++;
        if (resources[field] === stated) continue;
        wrong++;
        console.log(`${text}, attempt ${number}: ${field} is ${resources[field]}, not ${stated}.`);
      }
    }
  }
  console.log(`${pipeline}: ${compared - wrong} of ${compared} sizes are as stated.`);
  if (wrong > 0 || compared === 0) process.exitCode = 1;
}
