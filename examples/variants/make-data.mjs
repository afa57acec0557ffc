// Writes a made-up reference of three chromosomes into data/, and reads for each sample that is named.
// Sample N differs from the reference at position 100 × N of each chromosome.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';

const LENGTH = 1200;
const READ = 100;
const STEP = 5;

let state = 1;
const randomBase = () => 'ACGT'[(state = (state * 48_271) % 2_147_483_647) % 4];
const chromosomes = [1, 2, 3].map(() => Array.from({ length: LENGTH }, randomBase).join(''));

const data = new URL('data/', import.meta.url);
mkdirSync(data, { recursive: true });
const reference = new URL('ref.fa', data);
if (!existsSync(reference))
  writeFileSync(reference, chromosomes.map((bases, at) => `>chr${at + 1}\n${bases}\n`).join(''));

const named = process.argv.slice(2);
for (const sample of named.length > 0 ? named : ['S1', 'S2', 'S3', 'S4', 'S5', 'S6']) {
  const at = 100 * Number(sample.slice(1)) - 1;
  const reads = chromosomes.flatMap((bases, chromosome) => {
    const own = bases.slice(0, at) + (bases[at] === 'A' ? 'C' : 'A') + bases.slice(at + 1);
    return Array.from({ length: (LENGTH - READ) / STEP }, (_, index) => {
      const read = own.slice(index * STEP, index * STEP + READ);
      return `@${sample}.${chromosome}.${index}\n${read}\n+\n${'I'.repeat(READ)}\n`;
    });
  });
  writeFileSync(new URL(`${sample}.fq`, data), reads.join(''));
}
