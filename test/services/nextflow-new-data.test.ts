// What learn saves in a real Nextflow on samples that it has not seen. ALLOT_SAMPLES sets the size of the first batch.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { GB, MB } from 'allot';
import { expect, test } from 'vitest';
import { describeOnNextflow, ROOMY } from './nextflow.ts';

const SAMPLES = Number(process.env.ALLOT_SAMPLES ?? 24);
const AT_ONCE = SAMPLES > 50 ? 4 : 2;

/** Holds a MB for each byte of its input, `-k` times over. It dies as under a cgroup if that is more than it has. */
const TOOL = `#!/usr/bin/env python3
import mmap, os, sys, time
k, reads = int(sys.argv[2]), sys.argv[-1]
size = k * os.path.getsize(reads) << 20
if size > int(os.environ['LIMIT']): sys.exit(137)
held = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
held.madvise(mmap.MADV_HUGEPAGE)
for at in range(0, size, mmap.PAGESIZE): held[at] = 1
time.sleep(0.5)
print(reads, size)
`;

const MAIN = `process ASSEMBLE {
tag "\${meta.id}"
publishDir params.out, mode: 'copy'
input:
tuple val(meta), path(reads)
output:
path '*.result'
script:
"LIMIT=\${task.memory.bytes} assemble \${task.ext.args} \${reads} > \${meta.id}.result"
}
workflow { ASSEMBLE(channel.fromPath("\${params.batch}/*").map { reads -> [[id: reads.name], reads] }) }
`;

const CONFIG = `${ROOMY}executor.queueSize = ${AT_ONCE}
params.k = 1
process {
  memory = { 8.GB * task.attempt }
  errorStrategy = 'retry'
  ext.args = { "-k \${params.k} --sample \${meta.id}" }
}`;

const batchOf = (name, count, times) =>
  Array.from({ length: count }, (_, at) => [
    `${name}/${name}${at}`,
    'A'.repeat(times * (200 + ((at * 37) % 60))),
  ]);

/** In GB times milliseconds. Every attempt has one cpu, which costs as much as 8 GB. */
const held = (records, memoryOf, cpu = 0) =>
  records.reduce((sum, one) => sum + (cpu + memoryOf(one) / GB) * one.realtime, 0);
const shareOf = (records, cpu) =>
  held(records, ({ memory }) => memory, cpu) /
  held(
    records.filter(({ status }) => status === 'COMPLETED'),
    () => 8 * GB,
    cpu,
  );

describeOnNextflow((pipelineWith) => {
  test('a first run reserves under half, as replay foretells, and larger or changed runs cost no more', async ({
    annotate,
  }) => {
    const later = Math.max(3, Math.round(SAMPLES / 5));
    const { run, nextflow, allot, read, records, dir } = pipelineWith({
      'main.nf': MAIN,
      'nextflow.config': CONFIG,
      'bin/assemble': TOOL,
      ...Object.fromEntries([
        ...batchOf('first', SAMPLES, 1),
        ...batchOf('larger', later, 5),
        ...batchOf('changed', later, 1),
      ]),
    });
    const results = (out) => readdirSync(join(dir, out)).map((name) => read(out, name));
    const learn = async (batch, k = 1, ...args) => {
      const given = ['--batch', batch, '--out', `${batch}.out`, '--k', String(k), ...args];
      expect(await run(['--plugin', 'learn'], ...given)).toMatchObject({ code: 0 });
      const names = readdirSync(join(dir, batch));
      expect(results(`${batch}.out`).sort()).toEqual(
        names.map((name) => `${name} ${k * read(batch, name).length * MB}\n`).sort(),
      );
      return records();
    };

    const recorded = await run(['--no-remember'], '--batch', 'first', '--out', 'recorded');
    const [, recording] = /allot report (\S+)/.exec(recorded.output);
    const replay = JSON.parse(
      (await allot('replay', recording, '--plugin', 'learn', '--json')).stdout,
    );
    const { of, saved } = replay.policies[0].saving.memory;
    const foretold = 1 - saved / of;

    const first = await learn('first');
    expect(results('first.out')).toEqual(results('recorded'));
    const resumed = await nextflow('run main.nf --batch first --out again -resume'.split(' '));
    expect(resumed.output.match(/Cached process/g)).toHaveLength(SAMPLES);
    const larger = await learn('larger');
    const changed = await learn('changed', 6);

    const shares = {
      foretold,
      first: shareOf(first),
      larger: shareOf(larger, 8),
      changed: shareOf(changed, 8),
    };
    await annotate(JSON.stringify(shares));
    expect(shares.first).toBeLessThan(0.5);
    expect(Math.abs(foretold - shares.first)).toBeLessThan(0.1);
    expect(Math.max(shares.larger, shares.changed)).toBeLessThanOrEqual(1);

    const variantsOf = (...runs) => new Set(runs.flat().map(({ variant }) => variant)).size;
    expect([variantsOf(first, larger), variantsOf(first, changed)]).toEqual([1, 2]);
  }, 1_800_000);
});
