import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

const limit = Number(process.argv[2]);

// Entry i stands for the odd number 2i + 1.
const isPrime = new Uint8Array(limit / 2).fill(1);
isPrime[0] = 0;
for (let prime = 3; prime * prime < limit; prime += 2) {
  if (!isPrime[prime >> 1]) continue;
  for (let i = (prime * prime) >> 1; i < isPrime.length; i += prime) isPrime[i] = 0;
}

let count = 1;
for (let i = 0; i < isPrime.length; i++) count += isPrime[i];

const file = join(process.env.ALLOT_RUN_DIR, `primes-${process.argv[2]}.txt`);
writeFileSync(file, `There are ${count} primes below ${limit}.\n`);
